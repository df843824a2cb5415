"""Find the cluster to use. Flags decide, then RAY_ADDRESS, then what this user has launched."""

import os
from dataclasses import dataclass
from pathlib import Path

from raven_platform.cluster.config import TO_FILL_IN, ClusterFile, read_cluster_file, read_yaml
from raven_platform.cluster.launches import find_head, forget, lab_head, launches, remember
from raven_platform.cluster.ssh import Ssh
from raven_platform.environment import bypass_proxies
from raven_platform.errors import InputError

DASHBOARD_PORT = 8265
SLURM_VARIABLE = "RAVEN_PLATFORM_SLURM_JOB"  # set if RAY_ADDRESS is that of a job's own Ray


@dataclass(frozen=True, kw_only=True)
class Cluster:
    """Describes a cluster. One that is up has an address, or a head to tunnel to."""

    file: ClusterFile | None = None
    path: Path | None = None
    head: Ssh | None = None
    address: str | None = None
    slurm_job: str | None = None  # with which the cluster ends

    @property
    def is_up(self) -> bool:
        return bool(self.head or self.address)

    @property
    def files_host(self) -> Ssh | None:
        """The host that serves us the shared folder. A lab's head does so after `ray down` too."""
        if self.file and not self.is_up and self.file.provider.type == "local":
            return lab_head(self.file)
        return self.head

    def __str__(self) -> str:
        if self.slurm_job:
            return f"the nodes of Slurm job {self.slurm_job}"
        return (
            f"cluster {self.file.cluster_name}" if self.file else f"the cluster at {self.address}"
        )


def find_clusters(file: str | None, local: bool) -> list[Cluster]:
    """Return the one cluster to use or, if none is up, those of this folder that are down."""
    if file is not None and local:
        raise InputError("--cluster and --local contradict each other; give one")
    # Ray's clients let these override the address that they are given.
    addresses = [os.environ.pop(name, "") for name in ("RAY_API_SERVER_ADDRESS", "RAY_ADDRESS")]
    address = next(filter(None, addresses), None)
    if file is not None:
        path = Path(os.path.expanduser(file))
        return [_looked_up(path, read_cluster_file(path))]
    if local or address == "local":
        return []
    if address and (job := os.environ.get(SLURM_VARIABLE)):
        return [Cluster(address=address, slurm_job=job)]
    if own := _own_cluster():
        bypass_proxies(own.hosts)
        return [Cluster(file=own, address=address or f"http://127.0.0.1:{DASHBOARD_PORT}")]
    if address:
        return [Cluster(address=address)]
    clusters = _launched_here()
    up = [cluster for cluster in clusters if cluster.is_up]
    if len(up) > 1:
        choices = " or ".join(f"--cluster {each.path or f'<the file of {each}>'}" for each in up)
        raise InputError(f"several clusters are up; choose with {choices}")
    return up or clusters


def _own_cluster() -> ClusterFile | None:
    """Return the file that `ray up` leaves on a head, if this machine is one."""
    path = Path.home() / "ray_bootstrap_config.yaml"
    return read_cluster_file(path) if path.exists() and read_yaml(path) else None


def _launched_here() -> list[Cluster]:
    """Look up the clusters of which `ray up` has left a trace. Nobody is asked about others."""
    launched = {tuple(each.identity): each for each in reversed(list(launches()))}
    paths = sorted(Path().glob("cluster*.y*ml")) if launched else []
    # A study may be called cluster-size.yaml.
    files = {
        path: read_cluster_file(path) for path in paths if b"cluster_name" in path.read_bytes()
    }
    here = [
        _looked_up(path, each) for path, each in files.items() if tuple(each.identity) in launched
    ]
    if any(cluster.is_up for cluster in here):
        return here
    # Launched from another file or folder. Only ours name a workspace.
    asked = [each.identity for each in files.values()]
    others = (each for each in launched.values() if each.identity not in asked)
    elsewhere = (_looked_up(None, each) for each in others if each.provider.workspace)
    return here + [cluster for cluster in elsewhere if cluster.is_up]


def _looked_up(path: Path | None, file: ClusterFile) -> Cluster:
    if TO_FILL_IN in file.model_dump_json():
        raise InputError(f"{path} still has {TO_FILL_IN} marks; see docs/cluster.md")
    bypass_proxies(file.hosts)  # one of them may also serve MLflow or the workspace
    head = find_head(file)
    if head:
        remember(file, head)
    else:
        forget(file)
    return Cluster(file=file, path=path, head=head)
