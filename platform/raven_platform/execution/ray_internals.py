"""Start a private Ray, and clean up after Ray Train. Every call to Ray's internals is here."""

import json
import logging
import os
import secrets
import signal
import site
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ray
from ray._common.utils import get_default_system_temp_dir
from ray._private import ray_constants, services
from ray._private.node import Node
from ray._private.state import state
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]
from ray.core.generated import gcs_pb2
from ray.experimental.internal_kv import _internal_kv_get
from ray.util.placement_group import PlacementGroup

from raven_platform.execution.resources import Placement
from raven_platform.workspace.scratch import note_session

OBJECT_STORE_BYTES = 128 * 2**20  # only small handles pass through it
_MOST_LOG_BYTES = 2**18
# A socket's path may have 103 bytes, of which Ray's session and the longest name take 75.
_LONGEST_TEMP_DIR = 28


def start_local_ray(placement: Placement, scratch: Path) -> None:
    """Start a Ray that keeps to loopback, asks nothing of the outside, and ends with us."""
    if ray_constants.ENABLE_RAY_CLUSTER:
        raise RuntimeError(
            "Ray was imported before configure_environment(), and would not keep to loopback"
        )
    start_head(
        scratch,
        num_cpus=placement.cpus * placement.workers * placement.parallel,
        num_gpus=None if placement.gpus else 0,
        # Ray Train needs the dashboard to free the workers of a stopped trial.
        include_dashboard=placement.executor == "train",
    )


def start_head(scratch: Path, **options: Any) -> Any:
    """Start a Ray that asks nothing of the outside, and ends with us. Return its context."""
    # A token of this launch's own keeps other users of the machine out, and ~/.ray untouched.
    os.environ.update(RAY_AUTH_MODE="token")
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    AuthenticationTokenLoader.instance().reset_cache()  # this process may have read another
    on_sigterm = signal.getsignal(signal.SIGTERM)
    with _no_metadata_requests(scratch), _noted_session(scratch):
        context = _init(
            scratch,
            address="local",
            object_store_memory=OBJECT_STORE_BYTES,
            dashboard_host="127.0.0.1",
            _temp_dir=f"{_fit_for_sockets(get_default_system_temp_dir())}/ray",
            **options,
        )
    # Ray's own handler ends its processes under the running search, and the driver then aborts.
    signal.signal(signal.SIGTERM, on_sigterm)
    return context


def _fit_for_sockets(temporary: str) -> str:
    return temporary if len(os.fsencode(temporary)) <= _LONGEST_TEMP_DIR else "/tmp"


def join_cluster(scratch: Path) -> None:
    _init(scratch, address="auto")


def _init(scratch: Path, **options: Any) -> Any:
    """Call `ray.init` from our own folder.

    Ray puts the current one first on its workers' path, where a user's `profile.py` would be run in
    the place of Python's.
    """
    with chdir(scratch):
        return ray.init(log_to_driver=False, logging_level=logging.CRITICAL, **options)


def autoscaler_report() -> dict[str, Any]:
    """Return what the autoscaler last said of its nodes, or nothing if there is no autoscaler."""
    status = json.loads(_internal_kv_get(ray_constants.DEBUG_AUTOSCALING_STATUS) or "{}")
    return status.get("autoscaler_report") or {}


def set_up_output() -> str:
    """Return the end of what the autoscaler on this head has printed while it set workers up."""
    logs = ray._private.worker.global_worker.node.get_logs_dir_path()
    with suppress(FileNotFoundError), Path(logs, "monitor.out").open("rb") as log:
        log.seek(max(log.seek(0, os.SEEK_END) - _MOST_LOG_BYTES, 0))
        return log.read().decode(errors="replace")
    return ""


@contextmanager
def _noted_session(scratch: Path) -> Iterator[None]:
    """Note Ray's session folder as soon as it is made, since we may be killed while Ray starts.

    It cannot lie within the scratch folder, where the paths of its sockets might get too long.
    """
    make_folders = Node._init_temp

    def make_and_note(node: Node, *args: Any, **options: Any) -> None:
        make_folders(node, *args, **options)
        note_session(scratch, node.get_session_dir_path())

    with patch.object(Node, "_init_temp", make_and_note):
        yield


@contextmanager
def _no_metadata_requests(scratch: Path) -> Iterator[None]:
    """Give Ray's dashboard process a home that has a ray_bootstrap_config.yaml.

    That process always starts, and otherwise asks three clouds' metadata addresses.
    """
    (scratch / "ray_bootstrap_config.yaml").write_text("{}", encoding="utf-8")
    start = services.start_ray_process

    def start_with_home(command: list[str], process_type: str, *args: Any, **options: Any) -> Any:
        if process_type == ray_constants.PROCESS_TYPE_DASHBOARD:
            options["env_updates"] = {
                **(options.get("env_updates") or {}),
                "HOME": str(scratch),
                "PYTHONUSERBASE": site.getuserbase(),  # packages of `pip install --user`
                "TMPDIR": _fit_for_sockets(tempfile.gettempdir()),  # for Python's fork server
            }
        return start(command, process_type, *args, **options)

    services.start_ray_process = start_with_home
    try:
        yield
    finally:
        services.start_ray_process = start


def free_orphaned_reservations() -> None:
    """Free the reservations of each controller of Ray Train that has died.

    Ray's own cleaner learns of one only once the workers have started. If a trial dies before
    that, its reservation stays, and the trials after it wait for ever.
    """
    for stored in state._connect_and_get_accessor().get_placement_group_table():
        group = gcs_pb2.PlacementGroupTableData.FromString(stored)  # type: ignore[attr-defined]
        if group.state != group.REMOVED and not ray.ActorID(group.creator_actor_id).is_nil():
            creator = state.actor_table(group.creator_actor_id.hex())
            if (creator.get("ActorClassName"), creator.get("State")) == ("TrainController", "DEAD"):
                identity = ray.PlacementGroupID(group.placement_group_id)
                ray.util.remove_placement_group(PlacementGroup(identity))
