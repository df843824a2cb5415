"""A model that needs to define nothing but its scores."""

from torch.nn import functional as F

from raven_solvers.model import Batch, Model, Moment, Scalar


class PlainModel(Model):
    """Trained on the cross-entropy over the eight options."""

    def losses(self, batch: Batch, moment: Moment) -> dict[str, Scalar]:
        return {"total": F.cross_entropy(self(batch.panels), batch.targets)}
