"""Start and stop a private Ray, and clean up after Ray Train. Ray's internals are called here."""

import json
import logging
import os
import secrets
import signal
import site
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, chdir, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import psutil
import ray
from ray._common.utils import get_default_system_temp_dir
from ray._private import ray_constants, services
from ray._private.node import Node
from ray._private.parameter import RayParams
from ray._private.state import state
from ray._private.utils import write_ray_address
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]
from ray.core.generated import gcs_pb2
from ray.experimental.internal_kv import _internal_kv_get
from ray.util.placement_group import PlacementGroup

from raven_platform.errors import WorkError
from raven_platform.execution.resources import Placement
from raven_platform.workspace.scratch import delete_session, note_session

OBJECT_STORE_BYTES = 128 * 2**20  # only small handles pass through it
_MOST_LOG_BYTES = 2**18
_N_STARTS = 3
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
        include_dashboard=False,
    )


def start_head(scratch: Path, **options: Any) -> Any:
    """Start a Ray that asks nothing of the outside, and ends with us. Return its context."""
    # A token of this launch's own keeps other users of the machine out, and ~/.ray untouched.
    os.environ.update(RAY_AUTH_MODE="token")
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    AuthenticationTokenLoader.instance().reset_cache()  # this process may have read another
    on_sigterm = signal.getsignal(signal.SIGTERM)
    # Another Ray on this machine may hold the usual port, and a job is submitted through it.
    any_port = partial(RayParams, dashboard_agent_listen_port=0)
    usual = {
        "address": "local",
        "object_store_memory": OBJECT_STORE_BYTES,
        "dashboard_host": "127.0.0.1",
        "_temp_dir": f"{_fit_for_sockets(get_default_system_temp_dir())}/ray",
    }
    with _no_metadata_requests(scratch), patch("ray._private.parameter.RayParams", any_port):
        context = _init_patiently(scratch, usual | options)
    # Ray's own handler ends its processes under the running search, and the driver then aborts.
    signal.signal(signal.SIGTERM, on_sigterm)
    return context


def start_head_for_jobs(scratch: Path, folder: str, **options: Any) -> Any:
    """Start a Ray that takes jobs, with `folder` as its own temporary folder.

    A job looks there for its cluster's address, and otherwise takes that of any Ray on the machine.
    """
    head = start_head(scratch, include_dashboard=True, _temp_dir=folder, **options)
    write_ray_address(head["gcs_address"], folder)
    return head


def _init_patiently(scratch: Path, options: dict[str, Any]) -> Any:
    """Start Ray again if it misses its own fixed deadline, as on a busy machine or a slow disk."""
    for _ in range(_N_STARTS):
        with _noted_session(scratch) as nodes:
            try:
                return _init(scratch, **options)
            except Exception as error:  # Ray raises no narrower kind
                if "timed out during startup" not in str(error):
                    raise
        nodes[0].kill_all_processes(check_alive=False, wait=True)
        delete_session(scratch)
    raise WorkError(
        f"Ray's processes did not start in time, in {_N_STARTS} attempts. This machine may be too "
        "busy; repeat the command, or use --executor inline"
    )


def stop_ray() -> None:
    """Leave the cluster, or end our own Ray with every process that it has started.

    Ray waits only for its direct children. Theirs would go on writing into the session's folder
    while that is being deleted.
    """
    node: Any = ray._private.worker._global_node
    descendants = []
    for children in node.all_processes.values() if node else ():
        for child in children:
            with suppress(psutil.NoSuchProcess):
                descendants += psutil.Process(child.process.pid).children(recursive=True)
    ray.shutdown(wait_for_processes=True)
    for process in descendants:
        with suppress(psutil.NoSuchProcess):
            process.kill()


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
def _noted_session(scratch: Path) -> Iterator[list[Node]]:
    """Note Ray's session folder as soon as it is made, since we may be killed while Ray starts.

    It cannot lie within the scratch folder, where the paths of its sockets might get too long.
    Yield a list that gains the session's node.
    """
    make_folders, nodes = Node._init_temp, []

    def make_and_note(node: Node, *args: Any, **options: Any) -> None:
        make_folders(node, *args, **options)
        note_session(scratch, node.get_session_dir_path())
        nodes.append(node)

    with patch.object(Node, "_init_temp", make_and_note):
        yield nodes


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


def without_usage_tags() -> AbstractContextManager[object]:
    """Keep Tune from importing MLflow and other trackers, only to count their callbacks."""
    return patch("ray.air._internal.usage.tag_callbacks")


def lean_trainer() -> Any:
    """Return Ray Train's trainer without two helpers, which take seconds to start in each trial.

    One serves Ray's datasets, which we do not use, and the other frees reservations.
    """
    from ray.train.torch import TorchTrainer
    from ray.train.v2._internal.callbacks.datasets import DatasetsCallback
    from ray.train.v2._internal.callbacks.placement_group_callback import (
        PlacementGroupCleanerCallback,
    )

    class LeanTrainer(TorchTrainer):
        def _create_default_callbacks(self) -> list[Any]:
            callbacks = super()._create_default_callbacks()  # type: ignore[misc]  # typed as V1
            unused = DatasetsCallback | PlacementGroupCleanerCallback
            return [each for each in callbacks if not isinstance(each, unused)]

    return LeanTrainer


def free_orphaned_reservations() -> None:
    """Free the reservations of each controller of Ray Train that has died.

    Otherwise the trials after a stopped one wait for ever. Ray's own cleaner misses a trial that
    dies before its workers have started, so `lean_trainer` leaves it out.
    """
    for stored in state._connect_and_get_accessor().get_placement_group_table():
        group = gcs_pb2.PlacementGroupTableData.FromString(stored)  # type: ignore[attr-defined]
        if group.state != group.REMOVED and not ray.ActorID(group.creator_actor_id).is_nil():
            creator = state.actor_table(group.creator_actor_id.hex())
            if (creator.get("ActorClassName"), creator.get("State")) == ("TrainController", "DEAD"):
                identity = ray.PlacementGroupID(group.placement_group_id)
                ray.util.remove_placement_group(PlacementGroup(identity))
