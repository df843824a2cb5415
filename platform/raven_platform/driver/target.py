"""Run a study on this machine. `cluster.target` does the same on a cluster."""

from collections.abc import Sequence
from contextlib import ExitStack

import joblib
import torch

from raven_platform.driver.estimate import Estimate, estimate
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
from raven_platform.study.study import Study
from raven_platform.tracking.process import MirrorProcess
from raven_platform.workspace.workspace import DEFAULT_WORKSPACE, Workspace
from raven_reports.store import Folder, is_uri


class Target(ExitStack):
    """Places, estimates and runs studies on this machine."""

    on_cluster = False
    after_interruption: str | None = None  # what goes on if the caller stops waiting

    def __init__(
        self, workspace: str | None, executor: ExecutorName | None, device: Device | None, name: str
    ) -> None:
        super().__init__()
        self.name, self._executor, self._asked_device = name, executor, device
        # The workspace as the driver names it, and as this process reads it.
        self.location = self.here = workspace or DEFAULT_WORKSPACE
        # Unlike os.cpu_count, joblib knows the limits of a container.
        self.nodes = [Nodes("this machine", joblib.cpu_count(), torch.cuda.device_count())]

    @property
    def device(self) -> Device:
        return choose_device(self._asked_device)

    def place(self, study: Study, nodes: Sequence[Nodes] | None = None) -> Placement:
        # TPE learns nothing from trials that run together, so a sweep's first wave is random.
        wave = None if study.ablate else study.setup.search.random_trials
        nodes = self.nodes if nodes is None else nodes
        resources = study.setup.resources
        return place(resources, nodes, self.device, self._executor, self.on_cluster, wave)

    def estimate(self, study: Study) -> Estimate | None:
        """Return what the study still needs, or None if its data cannot be read from here."""
        if any(map(is_uri, study.folders)):  # a check would download it
            return None
        return estimate(study, Workspace(Folder.at(self.here)), self.place(study))

    def run(self, study: Study, on_event: OnEvent) -> Finished:
        placement, plan = self.place(study), prepare_plan(study, on_event)
        workspace = Workspace.create(self.location)
        if placement.executor == "inline":  # which needs no MLflow; `platform ui` catches it up
            return run_plan(plan, workspace, placement, on_event)
        with MirrorProcess(workspace, on_event) as mirror:
            mirror.update(plan.study_id)
            return run_in_child(Launch(study, placement, self.location, plan), mirror.on_event)
