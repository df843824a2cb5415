"""A private Ray on this machine: on loopback, silent to the outside, and gone with its driver."""

import logging
import os
import secrets
import signal
import site
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ray
from ray._private import ray_constants, services
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

from raven_platform.execution.placement import Placement

_OBJECT_STORE_BYTES = 128 * 2**20  # only small handles pass through it


def start_local_ray(placement: Placement, scratch: Path) -> None:
    if ray_constants.ENABLE_RAY_CLUSTER:
        raise RuntimeError(
            "Ray was imported before configure_environment(), and would not keep to loopback"
        )
    # A token of this launch's own keeps other users of the machine out, and ~/.ray untouched.
    os.environ.update(RAY_AUTH_MODE="token")
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    AuthenticationTokenLoader.instance().reset_cache()  # this process may have read another
    with _no_metadata_requests(scratch):
        ray.init(
            address="local",
            num_cpus=placement.cpus * placement.workers * placement.parallel,
            num_gpus=None if placement.gpus else 0,
            object_store_memory=_OBJECT_STORE_BYTES,
            # Ray Train needs the dashboard to free the workers of a stopped trial.
            include_dashboard=placement.executor == "train",
            dashboard_host="127.0.0.1",
            log_to_driver=False,
            logging_level=logging.CRITICAL,
        )
    # Ray's own handler ends its processes under the running search, and the driver then aborts.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


@contextmanager
def _no_metadata_requests(scratch: Path) -> Iterator[None]:
    """Ray's dashboard process always starts, and asks three clouds' metadata addresses unless it
    finds ~/ray_bootstrap_config.yaml. No setting prevents that, so it gets a home with one."""
    (scratch / "ray_bootstrap_config.yaml").write_text("{}", encoding="utf-8")
    start = services.start_ray_process

    def start_with_home(command: list[str], process_type: str, *args: Any, **options: Any) -> Any:
        if process_type == ray_constants.PROCESS_TYPE_DASHBOARD:
            options["env_updates"] = {
                **(options.get("env_updates") or {}),
                "HOME": str(scratch),
                "PYTHONUSERBASE": site.getuserbase(),  # packages of `pip install --user`
            }
        return start(command, process_type, *args, **options)

    services.start_ray_process = start_with_home
    try:
        yield
    finally:
        services.start_ray_process = start
