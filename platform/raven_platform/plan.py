"""A sweep that has passed every check, in the form in which it travels to a cluster."""

import base64
import pickle
import zlib
from dataclasses import dataclass

from raven_data.prepared import Dataset
from raven_platform.execution.placement import Placement
from raven_platform.study.study import Study
from raven_solvers.training.spec import content_name


@dataclass(frozen=True)
class Plan:
    study: Study
    placement: Placement
    workspace: str
    uploaded: Dataset | None = None  # data that the head cannot read itself

    @property
    def key(self) -> str:
        """The same for a repeated command, however many nodes are up by then."""
        return content_name(
            repr((self.study, self.workspace, self.uploaded and self.uploaded.name))
        )

    def packed(self) -> str:
        """A pickle, never stored: it is read once, by the code that is shipped with it."""
        return base64.b64encode(zlib.compress(pickle.dumps(self))).decode()

    @staticmethod
    def unpacked(text: str) -> "Plan":
        plan: Plan = pickle.loads(zlib.decompress(base64.b64decode(text)))
        return plan
