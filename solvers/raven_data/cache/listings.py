"""Remember what an archive or a Parquet file holds, since finding out may take minutes."""

import hashlib
import json
import uuid
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from raven_data.cache.location import prepared_folder


def remembered(key: object, compute: Callable[[], Any]) -> Any:
    """Return what `compute` gives, as JSON holds it. The key's `repr` must change when it may."""
    file = prepared_folder() / f"listing-{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}"
    with suppress(OSError, zlib.error):  # zlib's checksum finds damage
        return json.loads(zlib.decompress(file.read_bytes()))
    text = json.dumps(compute())
    with suppress(PermissionError):  # another user's read-only cache is still usable
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_name(f"listing-{uuid.uuid4().hex[:16]}")
        draft.write_bytes(zlib.compress(text.encode(), 1))
        draft.replace(file)
    return json.loads(text)
