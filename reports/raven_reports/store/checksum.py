"""Write a Parquet file that holds its own checksum. Parquet's leave out headers and the footer."""

import zlib
from collections.abc import Callable, Iterable

import pyarrow as pa
import pyarrow.parquet as pq

_MARK = b"crc32 of this file: "
_BLANK = b"00000000"


def sealed(
    schema: pa.Schema, groups: Iterable[pa.Table], footer: Callable[[], dict[str, str]] = dict
) -> bytes:
    """Return a file with these row groups. `footer` is asked for metadata after the last one."""
    sink = pa.BufferOutputStream()
    # A file is read whole, and its statistics would repeat a run's settings several times.
    with pq.ParquetWriter(sink, schema, compression="zstd", write_statistics=False) as writer:
        for group in groups:
            writer.write_table(group, row_group_size=max(len(group), 1))
        writer.add_key_value_metadata({**footer(), "raven_platform.checksum": _MARK + _BLANK})
    return _with_checksum(sink.getvalue().to_pybytes())


def check_seal(content: bytes) -> None:
    if _with_checksum(content) != content:
        raise ValueError("the file does not match its checksum")


def _with_checksum(content: bytes) -> bytes:
    """Fill in the checksum, which is computed with its own place blank."""
    start = content.rindex(_MARK) + len(_MARK)
    head, tail = content[:start], content[start + len(_BLANK) :]
    return b"%b%08x%b" % (head, zlib.crc32(head + _BLANK + tail), tail)
