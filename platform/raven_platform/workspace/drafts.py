"""Recognise the half-written files of writers that were killed."""

import time
from contextlib import suppress
from pathlib import Path

from raven_data.cache.holds import if_unused
from raven_reports.store.folder import DRAFT, Folder

# A writer locks its draft an instant after making it, so only age tells of an empty one.
_SECONDS_OF_AN_EMPTY_DRAFT = 3600


def is_abandoned_draft(path: Path) -> bool:
    if DRAFT.fullmatch(path.name):
        with if_unused(path) as is_unused, suppress(FileNotFoundError):
            status = path.stat()
            is_old = time.time() - status.st_mtime > _SECONDS_OF_AN_EMPTY_DRAFT
            return is_unused and (is_old or status.st_size > 0)
    return False


def delete_abandoned_drafts(folder: Folder) -> None:
    """Delete those directly inside the folder. An object store has none."""
    with suppress(OSError):
        for path in Path(folder.path).glob(".*") if folder.is_local else ():
            if is_abandoned_draft(path):
                path.unlink()
