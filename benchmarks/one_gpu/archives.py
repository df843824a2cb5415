"""Leave the figures, and the work folder as one archive in a few small pieces."""

import io
import json
import tarfile
from pathlib import Path

from one_gpu.session import FIGURES, Session

PIECE_BYTES, MOST_PIECES = 15 * 2**20, 4
_NAME = "half-hour.tar.gz"


def pack(session: Session, out: Path) -> None:
    """All results go in, and then as many of the arms' checkpoints as fit."""
    figures, folder = session.figures(), session.folder
    checkpoints = folder / "workspace" / "checkpoints"
    weights = sorted(checkpoints.glob("*/*.pt"), key=lambda path: path.stat().st_mtime)
    files = [x for x in sorted(folder.rglob("*")) if x.is_file() and checkpoints not in x.parents]
    short = {each.get("run") for name, each in figures.items() if name.startswith("try ")}
    # The arms are trained in the order of their value. A first stage only saves time.
    kept = [x for x in weights if x.parent.name not in short and x.stem in ("final", "latest")]
    room = 0.98 * MOST_PIECES * PIECE_BYTES - sum(each.stat().st_size for each in files)
    left_out = []
    for path in kept:
        if path.stat().st_size <= room:
            files.append(path)
            room -= path.stat().st_size
        else:
            left_out.append(str(path.relative_to(folder)))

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
    figures |= {"checkpoints that did not fit": left_out}
    (out / FIGURES).write_text(json.dumps(figures, indent=2), encoding="utf-8")
