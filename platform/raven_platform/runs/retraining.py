"""Guard a run's stored scores while its lost weights are trained again."""

import math
import shlex
from dataclasses import dataclass

from raven_platform.errors import WorkError
from raven_platform.runs.failures import NOT_REPRODUCED
from raven_platform.workspace.workspace import Workspace
from raven_solvers.training import checkpoints
from raven_solvers.training.checkpoints import RunState


def has_scores(workspace: Workspace, run_id: str) -> bool:
    run = workspace.results.run(run_id)
    return bool(run and run.status == "complete") or workspace.results.is_scored(run_id)


@dataclass(frozen=True)
class GuardedCheckpoints:
    """Stores checkpoints in the workspace, but a final one only if it gives the stored scores."""

    workspace: Workspace
    run_id: str

    def read(self, name: str) -> bytes | None:
        return self.workspace.checkpoints.read(name)

    def delete(self, name: str) -> None:
        self.workspace.checkpoints.delete(name)

    def write(self, name: str, content: bytes) -> None:
        is_final = name == checkpoints.final_name(self.run_id)
        if not is_final and name != checkpoints.latest_name(self.run_id):
            return  # a first stage that may prove wrong must not be there for other runs to take
        if is_final and not self._gives_stored_scores(checkpoints.parse(content)):
            self.delete(checkpoints.latest_name(self.run_id))  # another machine may do better
            remove = "platform", "remove", self.run_id, "--workspace", str(self.workspace.folder)
            raise WorkError(
                f"the weights of run {self.run_id} are missing or damaged, and training it again "
                f"{NOT_REPRODUCED}. Restore {self.workspace.checkpoints}/{name}, or give the old "
                f"scores up: run `{shlex.join(remove)}`, and repeat the command that trained it"
            )
        self.workspace.checkpoints.write(name, content)

    def _gives_stored_scores(self, state: RunState) -> bool:
        """Compare with every validation score that is left. At least one must be."""
        if not (best := state.best):
            return False
        results, agreements = self.workspace.results, []
        if (run := results.run(self.run_id)) and run.status == "complete":
            stored = run.best_step, run.val_accuracy
            agreements.append(stored == (best["step"], best["metrics"]["val/accuracy"]))
        for row in results.validation(self.run_id):
            agreements.append((row.n, row.correct) == best["counts"].get(row.layout))
        # Other weights can get as many problems right, but hardly with the same loss.
        for step, loss in results.curve(self.run_id, "val/loss"):
            if step == best["step"]:
                agreements.append(math.isclose(loss, best["metrics"]["val/loss"], rel_tol=1e-6))
        return bool(agreements) and all(agreements)

    def __str__(self) -> str:
        return str(self.workspace.checkpoints)
