"""A study that has passed every check, in the form in which it travels to a cluster."""

import base64
import pickle
import zlib
from dataclasses import dataclass

from raven_data.cache.dataset import Dataset
from raven_platform.ablation.grid import Grid
from raven_platform.execution.placement import Placement
from raven_platform.study.ablation import Ablation
from raven_platform.study.study import Study
from raven_solvers.training.spec import content_name


@dataclass(frozen=True)
class StudyOnData:
    """For a sweep what `Grid` is for an ablation."""

    study: Study
    dataset: Dataset

    @property
    def datasets(self) -> list[Dataset]:
        return [self.dataset]

    @property
    def study_id(self) -> str:
        return self.study.identify(self.dataset)


Ready = StudyOnData | Grid


@dataclass(frozen=True)
class Plan:
    study: Study | Ablation
    placement: Placement
    workspace: str
    uploaded: Ready | None = None  # with data that the head cannot read itself

    @property
    def key(self) -> str:
        """The same for a repeated command, however many nodes are up by then."""
        data = self.uploaded and [each.name for each in self.uploaded.datasets]
        return content_name(repr((self.study, self.workspace, data)))

    def packed(self) -> str:
        """A pickle, never stored: it is read once, by the code that is shipped with it."""
        return base64.b64encode(zlib.compress(pickle.dumps(self))).decode()

    @staticmethod
    def unpacked(text: str) -> "Plan":
        plan: Plan = pickle.loads(zlib.decompress(base64.b64decode(text)))
        return plan
