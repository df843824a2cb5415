"""Leave the work folder as one archive in a few small pieces."""

import io
import tarfile
from pathlib import Path

from one_gpu.session import Session

PIECE_BYTES, MOST_PIECES = 15 * 2**20, 4
_NAME = "half-hour.tar.gz"


def pack(session: Session, out: Path) -> None:
    """All results go in, and then as many of the runs' weights as fit."""
    folder = session.folder
    checkpoints = folder / "workspace" / "checkpoints"
    weights = sorted(checkpoints.glob("*/*.pt"), key=lambda path: path.stat().st_mtime)
    files = [x for x in sorted(folder.rglob("*")) if x.is_file() and checkpoints not in x.parents]
    # The runs are trained in the order of their value.
    kept = [each for each in weights if each.stem == "final"]
    room = 0.98 * MOST_PIECES * PIECE_BYTES - sum(each.stat().st_size for each in files)
    for path in kept:
        if path.stat().st_size <= room:
            files.append(path)
            room -= path.stat().st_size
        else:
            print(f"{path.relative_to(folder)} does not fit.")

    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz", compresslevel=1) as archive:
        for path in files:
            archive.add(path, path.relative_to(folder.parent))
    out.mkdir(parents=True, exist_ok=True)
    for stale in out.glob(f"{_NAME}.*"):
        stale.unlink()
    content.seek(0)
    for index, piece in enumerate(iter(lambda: content.read(PIECE_BYTES), b"")):
        (out / f"{_NAME}.{index}").write_bytes(piece)
