"""A scoring that a study owes, and makes only once."""

from dataclasses import dataclass

import torch

from raven_data.prepared import Dataset
from raven_data.problem import Split
from raven_platform.evaluation import evaluate
from raven_platform.workspace import Workspace
from raven_reports.schema import Row
from raven_solvers.training.spec import RunSpec


@dataclass(frozen=True)
class Exam:
    spec: RunSpec  # which brings a plug-in's code to the node that scores
    dataset: Dataset
    split: Split = "test"

    def recorded(self, workspace: Workspace) -> list[Row]:
        """The rows of the first such scoring, if there has been one."""
        key = f"{self.spec.run_id}-{self.dataset.fingerprint}-{self.split}"
        rows = workspace.results.rows("evaluations", key)
        first = min((row["time"] for row in rows), default=None)
        return [row for row in rows if row["time"] == first]

    def sit(self, workspace: Workspace, device: torch.device) -> list[Row]:
        (run,) = workspace.results.get("runs", self.spec.run_id)
        return self.recorded(workspace) or evaluate(
            workspace, run, self.dataset, self.split, device
        )
