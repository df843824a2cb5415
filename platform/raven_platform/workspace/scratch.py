"""Give a launch of Ray its scratch folder, and delete those of launches that were killed."""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from raven_data.cache.holds import Hold, if_unused
from raven_platform.errors import InputError, WorkError

_PREFIX = "raven-platform-"
_MARK = "in-use"  # held by the launch, and empty until it is
_SESSION = "ray-session"  # a link to the folder of Ray's logs and sockets


class Scratch:
    """Gives a new folder within its block, and then deletes it with the session noted in it.

    After an unforeseen error both stay until the next launch, since Ray's logs may explain it.
    """

    def __enter__(self) -> Path:
        for each in scratch_folders():
            free_scratch(each)
        self._folder = Path(tempfile.mkdtemp(prefix=_PREFIX))
        self._hold = Hold(self._folder / _MARK, create=True)
        (self._folder / _MARK).write_text(str(os.getpid()), encoding="utf-8")
        return self._folder

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        del self._hold
        if not error or issubclass(error, InputError | WorkError | KeyboardInterrupt):
            _delete(self._folder)


def note_session(folder: Path, session: str) -> None:
    """Record that this session of Ray is ours. Others lie beside it, and look the same."""
    with suppress(FileExistsError):
        (folder / _SESSION).symlink_to(session)


def scratch_folders() -> list[Path]:
    """Return this user's scratch folders, of running launches and of killed ones."""
    found = []
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if _is_own(folder) and (folder / _MARK).stat().st_size:
                found.append(folder)
    return found


def sessions_of(folder: Path) -> list[Path]:
    """Return the session that a scratch folder notes, if that is still there."""
    with suppress(OSError):
        session = (folder / _SESSION).readlink()
        if session.name.startswith("session_") and _is_own(session):
            return [session]
    return []


def delete_session(folder: Path) -> None:
    """Delete the session that a scratch folder notes, and then the note."""
    for session in sessions_of(folder):
        latest = session.with_name("session_latest")
        if latest.resolve() == session.resolve():
            latest.unlink()
        shutil.rmtree(session)
    (folder / _SESSION).unlink(missing_ok=True)


def is_abandoned(folder: Path) -> bool:
    with if_unused(folder / _MARK) as is_unused:
        return is_unused


def free_scratch(folder: Path) -> bool:
    """Delete the folder and its session if their launch has ended, and return whether it has."""
    if is_ended := is_abandoned(folder):
        _delete(folder)
    return is_ended


def _is_own(folder: Path) -> bool:
    return not folder.is_symlink() and folder.stat().st_uid == os.getuid()


def _delete(folder: Path) -> None:
    """Delete the mark last, since it is the proof by which a later call goes on."""
    with suppress(OSError):
        delete_session(folder)
        for path in sorted(folder.iterdir(), key=lambda each: each.name == _MARK):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
        folder.rmdir()
