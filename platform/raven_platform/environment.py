"""Set the variables that Ray, MLflow and web clients read, and put a caller's back afterwards."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.request import getproxies, getproxies_environment

# Without it, Ray on Linux takes the machine's outward address and listens on every interface.
_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
EVERYWHERE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.1",  # each report waits this long; the default is 2
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",  # it costs each trial a process, and is not used
    "RAY_AIR_NEW_OUTPUT": "0",  # the new output prints banners even when told to be silent
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    # Tune would swallow Ctrl-C and return as if the search had ended.
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    # Ray speaks gRPC only among its own nodes. Unless this is empty, gRPC takes any web proxy.
    "grpc_proxy": "",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
}
_DEFAULTS = {
    "RAY_worker_niceness": "0",  # at Ray's 15, any other busy program starves the trials
    # With MLflow's own limits, one call to a server that is down blocks for four minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ALLOW_FILE_STORE": "true",  # which only a user's own file:// URI selects
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}


NODES_VARIABLE = "RAVEN_PLATFORM_NODES"  # a job's processes find their cluster's addresses here
# Not every client understands a range, so the usual addresses are also spelled out. At the last,
# an EC2 instance gets the credentials of its own role.
_THIS_MACHINE = ("localhost", "127.0.0.1", "127.0.0.0/8", "::1", "0.0.0.0", "169.254.169.254")


def configure_environment(*, on_loopback: bool = True) -> None:
    """Set the switches that Ray and MLflow read. This must come before they are imported."""
    os.environ.update(
        _DEFAULTS | dict(os.environ) | EVERYWHERE | (_LOOPBACK if on_loopback else {})
    )
    bypass_proxies()


def bypass_proxies(hosts: Iterable[str] = ()) -> None:
    """Make this process and its children reach this machine, a job's nodes and `hosts` directly.

    Such requests carry Ray's token, and a web proxy could not deliver most of them anyway.
    """
    if not getproxies_environment():
        # On macOS, Python stops reading the system's proxies once no_proxy is set.
        os.environ.update({f"{scheme}_proxy": url for scheme, url in getproxies().items()})
    listed = [os.environ.get(name, "") for name in ("no_proxy", "NO_PROXY", NODES_VARIABLE)]
    entries = [each.strip() for each in ",".join([*listed, *_THIS_MACHINE, *hosts]).split(",")]
    # The wildcard works only when it stands alone.
    bypassed = "*" if "*" in entries else ",".join(dict.fromkeys(filter(None, entries)))
    os.environ.update(no_proxy=bypassed, NO_PROXY=bypassed)


def python_path() -> dict[str, str]:
    """Return the variable with which a child process finds the same modules as this one.

    A notebook has the current folder first. It goes last, so that no file in it hides a library.
    """
    folders = sorted(map(os.path.abspath, sys.path), key=lambda each: each == str(Path.cwd()))
    return {"PYTHONPATH": os.pathsep.join(folders)}


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """Let PyTorch and NumPy use so many threads within the block.

    NumPy's would take every core, and on a busy machine spend most of their time waiting.
    """
    import torch
    from threadpoolctl import threadpool_limits

    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        with threadpool_limits(count, user_api="blas"):
            yield
    finally:
        torch.set_num_threads(before)
