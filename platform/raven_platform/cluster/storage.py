"""A cluster's workspace, as seen from the machine on which the command was typed."""

import os
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from raven_data.cache.dataset import Dataset
from raven_platform.cluster.ssh import Ssh
from raven_platform.cluster.target import Cluster
from raven_platform.errors import InputError
from raven_platform.sharing import publish, shared_name
from raven_platform.workspace import DEFAULT_WORKSPACE, Workspace
from raven_reports.store.folder import is_uri


@dataclass(frozen=True)
class Storage:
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

    @property
    def is_copy(self) -> bool:
        return self.here != self.location

    def check(self) -> None:
        """Make the workspace from here, where that can be done. The job does it otherwise."""
        if not self.is_copy:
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
