"""Run a study on this machine. `cluster.target` does the same on a cluster."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from raven_data.families.layouts import LAYOUTS
from raven_platform.driver.cost import Tariff, in_use
from raven_platform.driver.estimate import Estimate, estimate, with_stand_ins
from raven_platform.driver.plan import prepare_plan
from raven_platform.driver.process import Launch, run_in_child
from raven_platform.driver.run import Finished, run_plan
from raven_platform.events import OnEvent
from raven_platform.execution.resources import (
    Device,
    ExecutorName,
    Nodes,
    Placement,
    choose_device,
    place,
)
from raven_platform.study.settings import MAX_TRIALS
from raven_platform.study.study import Study
from raven_platform.tracking.process import MirrorProcess
from raven_platform.workspace.workspace import DEFAULT_WORKSPACE, Workspace
from raven_reports.store import Folder, is_uri


class Target(ExitStack):
    """Places, estimates and runs studies on this machine."""

    on_cluster = False
    after_interruption: str | None = None  # what goes on if the caller stops waiting
    tariff: Tariff | None = None
    ask_above: float | None = None  # dollars
    billing: str | None = None  # what goes on costing money after a study

    def __init__(
        self, workspace: str | None, executor: ExecutorName | None, device: Device | None, name: str
    ) -> None:
        super().__init__()
        self.name, self._executor, self._asked_device = name, executor, device
        # The workspace as the driver names it, and as this process reads it.
        self.location = self.here = workspace or DEFAULT_WORKSPACE
        self.nodes = [Nodes.of_this_machine()]

    @property
    def device(self) -> Device:
        return choose_device(self._asked_device)

    def place(self, study: Study, nodes: Sequence[Nodes] | None = None) -> Placement:
        searches = [x.setup for x in study.cells if x.setup.space.parameters or not study.ablate]
        # TPE learns nothing from trials that run together, so a search's first wave is random.
        waves = [x.search.random_trials for x in searches if x.search.sampler in ("tpe", "gp")]
        per_cell = len(LAYOUTS) if study.ablate and study.ablate.per_layout else 1
        n_runs = [len(study.cells) * per_cell * len(study.seeds)]
        n_runs += [max(x.n_trials or MAX_TRIALS, x.confirm.n_runs) for x in searches]
        return place(
            study.setup.resources,
            self.nodes if nodes is None else nodes,
            self.device,
            self._executor,
            self.on_cluster,
            min(waves, default=None),
            max(n_runs),
        )

    def estimate(self, study: Study) -> Estimate:
        """Return what the study still needs, by stand-ins if its data cannot be read from here."""
        is_readable = self._can_read(study)
        workspace, placement = Workspace(Folder.at(self.here)), self.place(study)
        found = estimate(
            study if is_readable else with_stand_ins(study), workspace, placement, self.tariff
        )
        return found if is_readable else replace(found, unread=True, by_stand_ins=True)

    def price(self, placement: Placement, seconds: float, n_trials: float) -> float | None:
        """Return the dollars for running so many trials at once for so long, if they are known."""
        held = seconds * in_use(placement, n_trials)
        return self.tariff.dollars(seconds, held) if self.tariff else None

    def _can_read(self, study: Study) -> bool:
        return not any(map(is_uri, study.folders))  # a check would download it

    def is_running(self, study: Study) -> bool:
        """Return whether `run` would probably only follow a job that is under way."""
        return False

    def run(self, study: Study, on_event: OnEvent) -> Finished:
        placement, plan = self.place(study), prepare_plan(study, on_event)
        workspace = Workspace.create(self.location)
        if placement.executor == "inline":  # which needs no MLflow; `platform ui` catches it up
            return run_plan(plan, workspace, placement, on_event)
        with MirrorProcess(workspace, on_event) as mirror:
            mirror.update(plan.study_id)
            return run_in_child(Launch(study, placement, self.location, plan), mirror.on_event)
