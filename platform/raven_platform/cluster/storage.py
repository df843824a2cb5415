"""Reach a cluster's workspace from this machine, and choose the workspace that a command reads."""

import os
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from raven_data.cache.dataset import Dataset
from raven_platform.cluster.discovery import Cluster, find_clusters
from raven_platform.cluster.ssh import Ssh
from raven_platform.datasets.remote import publish, shared_name
from raven_platform.errors import InputError, WorkError
from raven_platform.events import Notice, OnEvent
from raven_platform.workspace.workspace import DEFAULT_WORKSPACE, Workspace
from raven_reports.store import is_uri


@dataclass(frozen=True)
class Storage:
    """Says where a cluster's workspace lies, and moves data to it and results from it."""

    location: str  # as the cluster's nodes name it
    here: str  # the same; or, for a folder that only they see, our copy of its results
    host: Ssh | None = None

    @classmethod
    def of(cls, cluster: Cluster, asked: str | None) -> "Storage":
        location = asked or (cluster.file and cluster.file.provider.workspace)
        if location and is_uri(location):
            return cls(location, location)
        if cluster.address or not cluster.file:  # this machine is to share the folder too
            location = str(Path(os.path.expanduser(location or DEFAULT_WORKSPACE)).absolute())
            return cls(location, location)
        if not location or not location.startswith("/"):
            raise InputError(
                f"on {cluster}, the workspace must be a URI or the absolute path of a shared "
                f"folder, got {location!r}; set provider.workspace or --workspace, or use --local"
            )
        folder = PurePosixPath(location)
        if ".." in folder.parts:
            raise InputError(f"write the workspace {location} without `..`")
        copy = Path(DEFAULT_WORKSPACE, "clusters", cluster.file.cluster_name, *folder.parts[1:])
        return cls(location, str(copy), cluster.files_host)

    def check(self) -> None:
        """Make the workspace from here, where that can be done. The job does it otherwise."""
        if self.here == self.location:
            Workspace.create(self.location)

    def upload(self, dataset: Dataset) -> None:
        if not self.host:
            publish(dataset, Workspace.existing(self.location))
            return
        for part in dataset.stored_parts:
            self.host.push(part.path, f"{self.location}/data", shared_name(part))

    def refresh(self) -> None:
        if self.host:
            self.host.pull(self.location, "results", Path(self.here, "results").absolute())


def workspace_to_read(
    asked: str | None, file: str | None, local: bool, on_event: OnEvent
) -> Workspace:
    """Open the workspace that a sweep with these flags would write, or our copy of it."""
    cluster = _cluster(asked, file, local, on_event)
    if cluster is None:
        return Workspace.existing(asked or DEFAULT_WORKSPACE)
    storage = Storage.of(cluster, asked)
    on_event(Notice(f"Results of {cluster}, in {storage.location}"))
    try:
        storage.refresh()
    except WorkError as error:
        if cluster.is_up:
            raise
        on_event(Notice(f"This is the last copy. {str(error).splitlines()[0]}"))
    return Workspace.existing(storage.here)


def _cluster(asked: str | None, file: str | None, local: bool, on_event: OnEvent) -> Cluster | None:
    if file is None and asked and (is_uri(asked) or not _may_be_remote(asked)):
        return None
    clusters = find_clusters(file, local)
    if not clusters:
        return None
    if clusters[0].is_up or file:
        return clusters[0]
    # Results outlive their cluster, but give way to those of this machine.
    if len(clusters) == 1 and not Path(DEFAULT_WORKSPACE, "results").exists():
        return clusters[0]
    for cluster in clusters:
        on_event(
            Notice(f"For the results of {cluster}, which is down, add --cluster {cluster.path}")
        )
    return None


def _may_be_remote(path: str) -> bool:
    return path.startswith("/") and not Path(path).exists()
