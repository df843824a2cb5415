"""Run a study on a cluster: upload its data, submit or find its job, and follow that."""

import os
import shlex
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from raven_data.families.folders import archive_around
from raven_platform import machine
from raven_platform.cluster.billing import billing_of, tariff_of
from raven_platform.cluster.discovery import Cluster
from raven_platform.cluster.jobs import Jobs, connected
from raven_platform.cluster.storage import Storage
from raven_platform.driver.estimate import Estimate
from raven_platform.driver.plan import prepare_plan
from raven_platform.driver.process import Launch, read_events
from raven_platform.driver.run import Finished
from raven_platform.driver.target import Target
from raven_platform.errors import InputError, WorkError
from raven_platform.events import Notice, OnEvent
from raven_platform.execution.resources import Device, ExecutorName
from raven_platform.study.study import Study
from raven_platform.tracking.process import MirrorProcess
from raven_platform.workspace.workspace import Workspace
from raven_reports.store import Folder, is_uri

_SECONDS_BETWEEN_COPIES = 30


class ClusterTarget(Target):
    """Places, estimates and runs studies on a cluster. It connects only once it has to."""

    on_cluster = True

    def __init__(
        self,
        cluster: Cluster,
        workspace: str | None,
        executor: ExecutorName | None,
        device: Device | None,
    ) -> None:
        super().__init__(workspace, executor, device, str(cluster))
        self._cluster, self._storage = cluster, Storage.of(cluster, workspace)
        self.location, self.here = self._storage.location, self._storage.here
        self.nodes = cluster.file.nodes() if cluster.file else self._jobs.live_nodes()
        if cluster.slurm_job:  # which grants every node the memory that it grants this one
            self.nodes = [replace(each, memory=machine.memory()) for each in self.nodes]
        self.tariff = tariff_of(cluster.file, on_gpus=self.device == "cuda")
        self.ask_above = cluster.file.provider.ask_above if cluster.file else None
        self.billing = billing_of(cluster)

    @cached_property
    def _jobs(self) -> Jobs:
        return self.enter_context(connected(self._cluster))

    @property
    def device(self) -> Device:
        return self._asked_device or ("cuda" if any(kind.gpus for kind in self.nodes) else "cpu")

    def estimate(self, study: Study) -> Estimate:
        if self._cluster.is_up:
            with suppress(WorkError):  # there may be no results yet
                self._storage.refresh()
        return super().estimate(study)

    def _can_read(self, study: Study) -> bool:
        if not self._cluster.is_up and self._absent(study):  # nobody can be asked for them
            return False
        return (self._has_data_here(study) or not study.folders) and super()._can_read(study)

    def is_running(self, study: Study) -> bool:
        return study.name in self._jobs.running().values()

    def run(self, study: Study, on_event: OnEvent) -> Finished:
        placement, plan = self.place(study), None
        self._check_nodes(study)
        is_uploaded = self._has_data_here(study)
        self._storage.check()
        if is_uploaded:
            plan = prepare_plan(study, on_event)
            on_event(Notice("Uploading the prepared data."))
            for dataset in plan.datasets:
                self._storage.upload(dataset)
        launch = Launch(study, placement, self.location, plan)
        if job := self._jobs.find(launch):
            on_event(Notice(f"\nAttached to job {job}."))
        else:
            job = self._jobs.submit(launch)
            lasts = "" if self._cluster.slurm_job else " It goes on if you close this."
            on_event(Notice(f"\nStarted job {job}.{lasts}"))
        flags = ["--cluster", str(self._cluster.path)] if self._cluster.path else []
        stop = shlex.join(["platform", "stop", *flags])
        self.after_interruption = (
            "Submit the same command again to go on from the last checkpoints."
            if self._cluster.slurm_job
            else f"The job goes on. Repeat the command to follow it, or end it with `{stop}`."
        )
        # MLflow lives on this side, so its mirror is fed from here.
        with MirrorProcess(Workspace(Folder.at(self.here)), on_event) as mirror:
            finished = read_events(self._output(job, study), mirror.on_event)
            self._storage.refresh()
            mirror.update(finished.study_id)
        return finished

    def _output(self, job: str, study: Study) -> Iterator[str]:
        """Yield the job's lines. Meanwhile copy its results, and look out for its workers."""
        copied = time.monotonic()
        try:
            for lines in self._jobs.follow(job):
                yield from lines
                if time.monotonic() - copied > _SECONDS_BETWEEN_COPIES:
                    with suppress(WorkError):  # there may be no results yet
                        self._storage.refresh()
                    self._check_nodes(study)
                    copied = time.monotonic()
        except InputError:
            self._jobs.stop(job)
            raise
        except WorkError:
            raise
        except (OSError, RuntimeError) as error:
            broken = f"the connection to the cluster broke ({error})."
            raise WorkError(f"{broken}\n{self.after_interruption}") from error

    def _check_nodes(self, study: Study) -> None:
        """Refuse the study if all the nodes are up, and have less than the file declares."""
        live = self._jobs.live_nodes()
        if len(live) >= sum(kind.count for kind in self.nodes):
            self.place(study, live)

    def _absent(self, study: Study) -> list[str]:
        """Return the absolute paths that this machine lacks, which may be meant for the head."""
        paths = (each for each in study.folders if each.startswith(("/", "~")))
        local = {each: Path(os.path.expanduser(each)) for each in paths}
        return [each for each, path in local.items() if not (path.exists() or archive_around(path))]

    def _has_data_here(self, study: Study) -> bool:
        """Return whether this machine prepares the data. Ask the head for folders that it lacks."""
        folders, absent = [each for each in study.folders if not is_uri(each)], self._absent(study)
        for folder in absent:
            if not self._jobs.has_folder(folder):
                raise InputError(f"{folder} is not a folder, here or on the head of {self.name}")
        if absent and absent != folders:
            raise InputError(
                f"{absent[0]} is only on the head of {self.name}, and the study's other folders "
                "are on this machine; put them all in one of the two places"
            )
        return absent != folders
