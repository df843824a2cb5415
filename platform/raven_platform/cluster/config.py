"""Read the parts of a Ray cluster file that we need.

Some keys under `provider` are our own, and Ray ignores them: `workspace`, `prices`, `ask_above`,
`gpu_speed`, and `worker_resources` for a lab's machines, where Ray takes no node types.
"""

from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import BaseModel, Field, ValidationError

from raven_platform.errors import InputError, shortened
from raven_platform.execution.resources import Nodes
from raven_platform.study.values import reason
from raven_platform.study.yaml_reader import MAX_BYTES, check_limits

TO_FILL_IN = "FILL-IN"

_Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class _Resources(BaseModel):
    cpus: int = Field(0, alias="CPU")
    gpus: int = Field(0, alias="GPU")


class _Machine(BaseModel):
    kind: str = Field("", alias="InstanceType")


class _NodeType(BaseModel):
    node_config: _Machine = _Machine.model_validate({})
    resources: _Resources = _Resources.model_validate({})
    max_workers: int | None = None


class Provider(BaseModel):
    type: str
    workspace: str | None = None
    region: str | None = None
    use_internal_ips: bool = False
    head_ip: str | None = None
    external_head_ip: str | None = None
    worker_ips: list[str] = []
    worker_resources: _Resources = _Resources.model_validate({})
    prices: dict[str, _Dollars] = {}  # for an hour, by instance type
    ask_above: _Dollars = 100
    gpu_speed: float | None = Field(None, gt=0, allow_inf_nan=False)  # as a share of an H100's


class Auth(BaseModel):
    ssh_user: str
    ssh_private_key: str | None = None
    ssh_proxy_command: str | None = None


class ClusterFile(BaseModel):
    cluster_name: str = Field(pattern=r"^\w[\w.-]*$")
    provider: Provider
    auth: Auth
    max_workers: int | None = None
    head_node_type: str | None = None
    available_node_types: dict[str, _NodeType] = {}

    @property
    def identity(self) -> list[str | None]:
        """The facts that tell this cluster from others, whatever else is edited."""
        provider = self.provider
        return [self.cluster_name, provider.type, provider.region, provider.head_ip]

    @property
    def hosts(self) -> list[str]:
        """The machines that the file names. Only a lab's file names any."""
        provider = self.provider
        named = (provider.head_ip, provider.external_head_ip, *provider.worker_ips)
        return [host for host in named if host]

    def nodes(self) -> list[Nodes]:
        """Return the nodes that may take trials, as many as the file allows."""
        if self.provider.type == "local":
            each, count = self.provider.worker_resources, len(self.provider.worker_ips)
            return [Nodes("provider.worker_resources", each.cpus, each.gpus, count)]
        most = 2 if self.max_workers is None else self.max_workers  # Ray's default
        nodes = []
        for name, kind in self.available_node_types.items():
            if name == self.head_node_type:
                count = 1 + (kind.max_workers or 0)
            else:
                count = most if kind.max_workers is None else min(most, kind.max_workers)
            if count and kind.resources.cpus:
                nodes.append(Nodes(name, kind.resources.cpus, kind.resources.gpus, count))
        return nodes


def read_yaml(path: Path) -> Any:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: a cluster file may hold at most {MAX_BYTES // 2**20} MiB")
        content = path.read_bytes()
        if root := yaml.compose(content, yaml.SafeLoader):
            check_limits(root, str(path))
        return yaml.safe_load(content)
    except (OSError, yaml.YAMLError, RecursionError) as error:
        cause = shortened(str(error), 600)
        raise InputError(f"cannot read the cluster file {path}: {cause}") from error


def read_cluster_file(path: Path) -> ClusterFile:
    try:
        return ClusterFile.model_validate(read_yaml(path))
    except ValidationError as error:
        key = ".".join(map(str, error.errors()[0]["loc"])) or "not a Ray cluster file"
        raise InputError(f"{path}: {shortened(key)}: {reason(error)}") from error
