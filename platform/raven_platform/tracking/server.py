"""Find MLflow's store, which is the user's or SQLite in the workspace, and serve its pages."""

import os
import re
import socket
import sys
from pathlib import Path
from typing import NoReturn
from urllib.parse import quote

from raven_data.cache.location import cache_folder
from raven_platform.errors import InputError, WorkError
from raven_platform.workspace.workspace import Workspace
from raven_reports.store import StorageError
from raven_solvers.training.spec import content_name

HOST = "127.0.0.1"
# What SQLite says of a damaged file, and MLflow of one that another of its releases wrote.
_DAMAGE = re.compile("not a database|malformed|no such (table|column)|database schema|revision")


def check_port(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise InputError(
            f"cannot serve on port {port} ({os.strerror(error.errno or 0)}); choose another --port"
        ) from error


def own_tracking_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def mirror_folder(workspace: Workspace) -> Path:
    """Return the workspace's own folder, or one in the cache if the workspace is read-only."""
    needed = (workspace.local / name for name in ("", "mlflow.db", "mlflow-artifacts", ".locks"))
    if all(os.access(path, os.W_OK) for path in needed if path.exists()):
        return workspace.local
    return cache_folder() / "workspaces" / content_name(str(workspace.folder))


def database_path(workspace: Workspace) -> Path:
    return mirror_folder(workspace) / "mlflow.db"


def sqlite_uri(path: Path) -> str:
    return f"sqlite:///{quote(str(path))}"


def tracking_uri(workspace: Workspace) -> str:
    return own_tracking_uri() or sqlite_uri(database_path(workspace))


def explained(error: Exception, workspace: Workspace) -> str:
    """Say in one line why a pass of the mirror failed, and what would mend that."""
    if isinstance(error, WorkError | StorageError):
        return str(error)
    cause = str(error).partition("\n")[0][:300].rstrip(".")
    if own_tracking_uri():
        mend = "Check MLFLOW_TRACKING_URI, or unset it to use the workspace's own store"
    elif _DAMAGE.search(cause):
        mend = f"Delete {database_path(workspace)} to have it rebuilt"
    else:
        mend = f"Check that {mirror_folder(workspace)} can be written to, and has room"
    return f"{type(error).__name__}: {cause}. {mend}"


def serve(uri: str, port: int) -> NoReturn:
    """Become MLflow's server, with one worker where it would take 18 processes."""
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", uri]
    command += ["--host", HOST, "--port", str(port), "--workers", "1"]
    # Python and uvicorn would each import from the working folder first, where a user may well
    # have an mlflow.py. The variable reaches the server's own child, as -P would not.
    command += ["--uvicorn-opts", f"--log-level warning --app-dir {os.devnull}"]
    switches = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "PYTHONSAFEPATH": "1"}
    os.execve(sys.executable, command, {"PYTHONWARNINGS": "ignore", **os.environ, **switches})
