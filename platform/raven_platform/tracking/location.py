"""Where MLflow's data lies: at the user's MLFLOW_TRACKING_URI, or in SQLite in the workspace."""

import os
from pathlib import Path
from urllib.parse import quote

from raven_platform.workspace import Workspace


def own_tracking_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def database_path(workspace: Workspace) -> Path:
    return workspace.local / "mlflow.db"


def sqlite_uri(path: Path) -> str:
    return f"sqlite:///{quote(str(path))}"


def tracking_uri(workspace: Workspace) -> str:
    return own_tracking_uri() or sqlite_uri(database_path(workspace))
