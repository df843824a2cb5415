"""The workspace that `status`, `report` and `ui` read: the one that a sweep would write."""

from pathlib import Path

from raven_platform.cli.options import Where
from raven_platform.cli.output import errors
from raven_platform.cluster.storage import Storage
from raven_platform.cluster.target import Cluster, find_clusters
from raven_platform.errors import WorkError
from raven_platform.workspace import DEFAULT_WORKSPACE, Workspace
from raven_reports.store.folder import is_uri


def locate(where: Where) -> Workspace:
    cluster = _cluster(where)
    if cluster is None:
        return Workspace.existing(where.workspace or DEFAULT_WORKSPACE)
    storage = Storage.of(cluster, where.workspace)
    errors.print(f"Results of {cluster}, in {storage.location}")
    try:
        storage.refresh()
    except WorkError as error:
        if cluster.is_up:
            raise
        errors.print(f"This is the last copy. {str(error).splitlines()[0]}")
    return Workspace.existing(storage.here)


def _cluster(where: Where) -> Cluster | None:
    asked = where.workspace
    if where.cluster is None and asked and (is_uri(asked) or not _may_be_remote(asked)):
        return None
    clusters = find_clusters(where.cluster, where.local)
    if not clusters:
        return None
    if clusters[0].is_up or where.cluster:
        return clusters[0]
    # Results outlive their cluster, but give way to those of this machine.
    if len(clusters) == 1 and not Path(DEFAULT_WORKSPACE, "results").exists():
        return clusters[0]
    for cluster in clusters:
        errors.print(f"For the results of {cluster}, which is down, add --cluster {cluster.path}")
    return None


def _may_be_remote(path: str) -> bool:
    return path.startswith("/") and not Path(path).exists()
