"""MLflow's pages, in one worker on loopback. Its default server takes 18 processes."""

import os
import socket
import sys
from typing import NoReturn

from raven_platform.errors import InputError

HOST = "127.0.0.1"


def check_port(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise InputError(
            f"cannot serve on port {port} ({os.strerror(error.errno or 0)}); choose another --port"
        ) from error


def serve(tracking_uri: str, port: int) -> NoReturn:
    """Become the server, so that ending this process ends it."""
    options = [
        "--backend-store-uri",
        tracking_uri,
        "--host",
        HOST,
        "--port",
        str(port),
        "--workers",
        "1",
    ]
    quiet = ["--uvicorn-opts", "--log-level warning"]
    environment = {**os.environ, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    os.execve(
        sys.executable, [sys.executable, "-m", "mlflow", "server", *options, *quiet], environment
    )
