"""Tell from local files which clusters this user has launched, and find their heads."""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from raven_data.cache.location import cache_folder
from raven_platform.cluster.config import ClusterFile
from raven_platform.cluster.ssh import Ssh
from raven_platform.errors import InputError, WorkError
from raven_reports.store import Folder
from raven_solvers.training.spec import content_name

_NO_CREDENTIALS = (
    ". Run `aws login`, or for an instance's role set AWS_EC2_METADATA_DISABLED=false."
)


def launches() -> Iterator[ClusterFile]:
    """Yield the files that `ray up` has resolved, newest first. `ray down` leaves them there."""
    paths = [*Path(tempfile.gettempdir()).glob("ray-config-*"), *_records().glob("*.json")]
    own = [path for path in paths if path.lstat().st_uid == os.getuid()]
    for path in sorted(own, key=lambda each: -each.lstat().st_mtime):
        with suppress(OSError, ValueError, KeyError):  # of another release of Ray, or half written
            yield ClusterFile.model_validate(json.loads(path.read_bytes())["config"])


def _records() -> Path:
    """Return the folder of our own copies, which outlive the temporary folder's."""
    return cache_folder() / "clusters"


def remember(file: ClusterFile, head: Ssh) -> None:
    config = file.model_copy(update={"auth": head.auth}).model_dump(by_alias=True)
    content = json.dumps({"config": config}).encode()
    Folder.at(str(_records())).write(f"{content_name(file.identity)}.json", content)


def forget(file: ClusterFile) -> None:
    Folder.at(str(_records())).delete(f"{content_name(file.identity)}.json")


def find_head(file: ClusterFile) -> Ssh | None:
    """Return the way to the cluster's head, or None if the cluster is known to be down."""
    if file.provider.type == "local":
        return None if _lab_is_down(file) else lab_head(file)
    if file.provider.type == "aws":
        return _aws_head(file)
    raise InputError(
        f"provider {file.provider.type} is not aws or local; run `ray dashboard FILE`, "
        "and set RAY_ADDRESS=http://127.0.0.1:8265"
    )


def lab_head(file: ClusterFile) -> Ssh:
    host = file.provider.external_head_ip or file.provider.head_ip
    if not host:
        raise InputError(f"the file of cluster {file.cluster_name} needs provider.head_ip")
    return Ssh(host, file.auth)


def _lab_is_down(file: ClusterFile) -> bool:
    """Read Ray's state file. Ray's own query would create a missing one, which says down."""
    default = os.environ.get("TMPDIR", "/tmp") if sys.platform == "linux" else "/tmp"
    path = Path(os.environ.get("RAY_TMPDIR", default), f"ray/cluster-{file.cluster_name}.state")
    try:
        return bool(json.loads(path.read_bytes())[file.provider.head_ip]["state"] == "terminated")
    except (OSError, ValueError, KeyError):
        return False


def _aws_head(file: ClusterFile) -> Ssh | None:
    """Ask EC2 for the head. Ray's helpers are avoided, as they may create roles and keys."""
    os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
    import boto3
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

    filters = {
        "tag:ray-cluster-name": [file.cluster_name],
        "tag:ray-node-type": ["head"],
        "instance-state-name": ["pending", "running"],
    }
    patience = Config(connect_timeout=5, read_timeout=15, retries={"total_max_attempts": 2})
    try:
        found = boto3.client("ec2", file.provider.region, config=patience).describe_instances(
            Filters=[{"Name": name, "Values": values} for name, values in filters.items()]
        )
    except (BotoCoreError, ClientError) as error:
        hint = _NO_CREDENTIALS if isinstance(error, NoCredentialsError) else ""
        raise WorkError(
            f"cannot ask EC2 whether cluster {file.cluster_name} is up: {error}{hint}\n"
            "Mend that, or use --local."
        ) from error
    heads = [each for reservation in found["Reservations"] for each in reservation["Instances"]]
    if not heads:
        return None
    host = heads[0].get("PrivateIpAddress" if file.provider.use_internal_ips else "PublicIpAddress")
    if not host:
        raise WorkError(f"the head of cluster {file.cluster_name} has no address yet")
    # `ray up` makes a key when the file names none.
    alike = (each for each in launches() if each.identity == file.identity)
    keys = (each.auth.ssh_private_key for each in (file, *alike))
    auth = file.auth.model_copy(update={"ssh_private_key": next(filter(None, keys), None)})
    return Ssh(host, auth, alias=heads[0]["InstanceId"])
