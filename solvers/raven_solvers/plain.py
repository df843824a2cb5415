"""Provide a base class for models that define nothing but their scores."""

from torch.nn import functional as F

from raven_solvers.model import Batch, Model, Moment, Scalar


class PlainModel(Model):
    """Trains on the cross-entropy over the eight options."""

    def losses(self, batch: Batch, moment: Moment) -> dict[str, Scalar]:
        return {"total": F.cross_entropy(self(batch.panels), batch.targets)}
