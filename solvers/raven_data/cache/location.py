"""Locate the folder in which this machine keeps prepared data."""

import os
import shutil
from pathlib import Path

from platformdirs import user_cache_path

from raven_data.problem import DataError

FORMAT_VERSION = 1


def cache_folder() -> Path:
    """Return the folder that RAVEN_PLATFORM_CACHE names, or else the user's cache folder."""
    if chosen := os.environ.get("RAVEN_PLATFORM_CACHE"):
        return Path(os.path.expanduser(chosen)).absolute()
    return user_cache_path("raven-platform")


def prepared_folder() -> Path:
    return cache_folder() / f"prepared-v{FORMAT_VERSION}"


def fetched_folder() -> Path:
    """Return where a cluster's node keeps its copies of prepared data."""
    return cache_folder() / "fetched"


def require_room(needed: int, folder: Path) -> None:
    """Create the folder, and raise DataError unless its disk has `needed` bytes free."""
    folder.mkdir(parents=True, exist_ok=True)
    if needed > (free := shutil.disk_usage(folder).free):
        raise DataError(
            f"the data needs {needed / 1e9:.1f} GB in {folder}, which has {free / 1e9:.1f} GB "
            "free; set RAVEN_PLATFORM_CACHE to a folder on a larger disk, or take a subset with "
            "--set data.max_train=N --set data.max_held_out=N"
        )
