"""Find MLflow's store, which is the user's or SQLite in the workspace, and serve its pages."""

import os
import socket
import sys
from pathlib import Path
from typing import NoReturn
from urllib.parse import quote

from raven_platform.errors import InputError
from raven_platform.workspace.workspace import Workspace

HOST = "127.0.0.1"


def check_port(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise InputError(
            f"cannot serve on port {port} ({os.strerror(error.errno or 0)}); choose another --port"
        ) from error


def own_tracking_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def database_path(workspace: Workspace) -> Path:
    return workspace.local / "mlflow.db"


def sqlite_uri(path: Path) -> str:
    return f"sqlite:///{quote(str(path))}"


def tracking_uri(workspace: Workspace) -> str:
    return own_tracking_uri() or sqlite_uri(database_path(workspace))


def serve(uri: str, port: int) -> NoReturn:
    """Become MLflow's server, with one worker where it would take 18 processes."""
    command = [sys.executable, "-m", "mlflow", "server", "--backend-store-uri", uri]
    command += ["--host", HOST, "--port", str(port), "--workers", "1"]
    command += ["--uvicorn-opts", "--log-level warning"]
    os.execve(
        sys.executable, command, {**os.environ, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    )
