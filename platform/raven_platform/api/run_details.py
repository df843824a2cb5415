"""Gather all that a workspace holds about one run."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from raven_platform.workspace.workspace import Workspace
from raven_reports.analysis.dependents import Dependents
from raven_reports.store import SCHEMAS, Evaluation, Metric, Run, Trial

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True, kw_only=True)
class RunDetails:
    """Holds a run's row, scores, curves and log, and the trials that use it."""

    run: Run  # whose `error` has the traceback
    trials: list[Trial] = field(repr=False)
    log: str = field(repr=False)
    evaluations: list[Evaluation] = field(repr=False)
    metrics: list[Metric] = field(repr=False)

    @classmethod
    def of(cls, workspace: Workspace, prefix: str) -> "RunDetails":
        run, found = workspace.run(prefix), Dependents(workspace.results)
        log = workspace.checkpoints.read(f"{run.run_id}/output.log") or b""
        return cls(
            run=run,
            trials=[trial for _, trials in found.uses(run.run_id) for trial in trials],
            log=log.decode(errors="replace"),
            evaluations=found.results.evaluations([run.run_id])[run.run_id],
            metrics=found.results.metrics(run.run_id),
        )

    @property
    def settings(self) -> dict[str, Any]:
        return self.run.config.settings

    @property
    def scores(self) -> "DataFrame":
        """The run's rows of `evaluations`, oldest first, each with its `accuracy`."""
        import pandas as pd

        scores = pd.DataFrame(map(vars, self.evaluations), columns=SCHEMAS["evaluations"].names)
        return scores.assign(accuracy=scores.correct / scores.n)

    @property
    def curves(self) -> "DataFrame":
        """A row for each step that was logged, and a column for each metric."""
        import pandas as pd

        points = pd.DataFrame(map(vars, self.metrics), columns=["step", "name", "value"])
        return points.pivot(index="step", columns="name", values="value")
