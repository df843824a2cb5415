"""Read the Parquet copies of RAVEN and PGM on Hugging Face, in which a row is a problem.

A folder's rows are given as the files that they were made from, so they get the same fingerprint.
"""

import io
import marshal
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, UnidentifiedImageError

from raven_data.cache.listings import remembered
from raven_data.cache.workers import Track
from raven_data.families import limits
from raven_data.families.directories import Directory, File, Holder, Listed
from raven_data.families.layouts import PGM_REGIMES, RAVEN_LAYOUTS
from raven_data.families.names import number_of, xml_name
from raven_data.families.npz import layout_from_structure
from raven_data.families.spool import Content, spooled
from raven_data.problem import FULL_SIZE, N_CONTEXT, N_OPTIONS, DataError

_PICTURES = {"panels": N_CONTEXT, "choices": N_OPTIONS}
_LABELS = ("target", "structure", "meta_matrix", "relation_structure_encoded")
_XML = "metadata"
_SPLIT = re.compile(r"(?<![a-z])(?:(train)(?:ing)?|(val)(?:id|idation)?|(test))(?![a-z])")
_SHARD = re.compile(r"(?P<stem>.+)-(?P<index>[0-9]+)-of-(?P<count>[0-9]+)\b.*")
_ROWS_AT_ONCE = 16
_N_AT_A_URI = 16  # files listed at once, since the ids of each row group take a request
_MAX_VALUES = 1000  # of one column in a row; a rule matrix has at most 108


@dataclass(frozen=True, eq=False)
class _Shards(Holder):
    """Keeps the rows of a folder's Parquet files. An entry is a file's name and a row."""

    directory: Directory
    versions: dict[str, str]  # each file's stamp, when it was listed

    def address(self, path: Path, entry: tuple[str, int] | None) -> str:
        if entry is None:
            return str(self.directory)
        return f"{self.directory.address(entry[0])}, id {number_of(f'{path.stem}.npz')}"

    def stamp(self, entry: tuple[str, int]) -> str:
        return f"{entry} {self.versions[entry[0]]}"

    def fetch(self, directories: list[Listed], track: Track, cleanup: ExitStack) -> list[Listed]:
        return spooled(directories, self._contents(directories), track, cleanup)

    def _contents(self, directories: list[Listed]) -> Iterator[Content]:
        by_shard = defaultdict(list)
        for directory in directories:
            for name, (shard, _) in directory.files.items():
                by_shard[shard].append((directory, name))
        for shard, files in by_shard.items():
            by_row = defaultdict(list)
            for directory, name in files:
                by_row[directory.files[name][1]].append((directory, name))
            for place, row in _rows(File(self.directory, shard), sorted(by_row)):
                xml = row.pop(_XML, None) or None
                xml = xml.encode() if isinstance(xml, str) else xml
                for directory, name in by_row[place]:  # the workers decode the pictures
                    yield directory, name, xml if name.endswith(".xml") else marshal.dumps(row)

    def arrays(self, stream: BinaryIO, keys: Sequence[str]) -> dict[str, np.ndarray]:
        row = marshal.load(stream)  # as `_contents` wrote it, a moment ago
        arrays = {key: np.array(row[key]) for key in keys if row.get(key) is not None}
        if "image" in keys:
            for column, count in _PICTURES.items():
                if len(row[column] or ()) != count:
                    raise ValueError(f"{column!r} must hold {count} pictures")
            arrays["image"] = np.stack([_pixels(x) for column in _PICTURES for x in row[column]])
        return arrays


def _pixels(picture: dict[str, Any] | None) -> np.ndarray:
    try:
        image = Image.open(io.BytesIO(picture["bytes"] if picture else b""), formats=["PNG"])
    except UnidentifiedImageError as error:
        raise ValueError("one of its pictures is not a PNG") from error
    if max(image.size) > FULL_SIZE:  # known before it is unpacked
        raise ValueError(f"one of its pictures is larger than {FULL_SIZE} px")
    return np.asarray(image if image.mode.startswith("I") else image.convert("L"))


@contextmanager
def _opened(file: File) -> Iterator[Any]:
    """Yield a reader that holds little in memory, and turn any damage into a DataError."""
    import pyarrow as pa  # imported late, so that the workers start quickly
    from pyarrow import parquet

    try:
        with file.directory.open(file.name) as stream:
            yield parquet.ParquetFile(stream, pre_buffer=False, buffer_size=2**20)
    except (OSError, ValueError, pa.ArrowException) as error:
        raise DataError(f"cannot read {file}: {error}") from error


def _rows(file: File, places: list[int]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield the rows at these ascending places. Row groups that have none are not read."""
    remaining, end = places[::-1], 0
    with _opened(file) as reader:
        columns = [x for x in (*_PICTURES, *_LABELS, _XML) if x in reader.schema_arrow.names]
        for group in range(reader.num_row_groups):
            start, end = end, end + reader.metadata.row_group(group).num_rows
            batches = reader.iter_batches(_ROWS_AT_ONCE, [group], columns, use_threads=False)
            while remaining and remaining[-1] < end:
                batch = next(batches)
                while remaining and remaining[-1] < start + len(batch):
                    place = remaining.pop()
                    yield place, batch.slice(place - start, 1).to_pylist()[0]
                start += len(batch)
        if remaining:
            raise ValueError("it changed while it was read; repeat the command")


def _check_limits(metadata: Any, n_packed: int) -> None:
    limits.check_count(metadata.num_rows, "rows")
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    limits.check_unpacked(sum(group.total_byte_size for group in groups), n_packed)
    for group in groups:
        n_rows = max(group.num_rows, 1)
        limits.check_file(group.total_byte_size // n_rows, "a row")
        if any(group.column(x).num_values > _MAX_VALUES * n_rows for x in range(group.num_columns)):
            raise ValueError(f"a row has more than {_MAX_VALUES:,} values in one column")


def _outline(file: File) -> dict[str, Any] | None:
    """Return a file's columns, ids and layout, or None if its rows are not problems."""
    with _opened(file) as reader:
        columns = reader.schema_arrow.names
        if not {*_PICTURES} <= {*columns}:
            return None
        with file.directory.open(file.name) as stream:
            stream.seek(0, 2)
            _check_limits(reader.metadata, stream.tell())
        if lacking := [each for each in ("id", "target") if each not in columns]:
            raise ValueError(f"it has no column {lacking[0]!r}")
        ids = reader.read(["id"], use_threads=False)["id"].to_pylist()
        if not all(type(each) is int and 0 <= each < 10**18 for each in ids):
            raise ValueError("each 'id' must be a whole number, and not negative")
        layout = None
        if ids and "structure" in columns:
            first = next(reader.iter_batches(1, columns=["structure"], use_threads=False))
            layout = layout_from_structure(np.array(first["structure"][0].as_py()))
    return {"columns": columns, "ids": ids, "layout": layout and layout.name}


def _split_of(file: File) -> str:
    said = {"".join(each) for each in _SPLIT.findall(file.name.lower())}
    if len(said) == 1:
        return said.pop()
    if match := _SPLIT.fullmatch(file.directory.path.name.lower()):  # as in train/0000.parquet
        return "".join(match.groups(""))
    raise DataError(f"{file} does not say its split; begin its name with train, validation or test")


def _layout_of(file: File, outline: dict[str, Any], named: Sequence[str]) -> str:
    columns = set(outline["columns"])
    if "relation_structure_encoded" in columns or "relation_structure" in columns:
        # No row says its regime, and the public copy is of the neutral one.
        return next((name for name in named if name in PGM_REGIMES), "neutral")
    is_raven = columns & {"structure", "meta_matrix", _XML}
    fitting = (name for name in named if name in RAVEN_LAYOUTS or not is_raven)
    if layout := next(fitting, outline["layout"]):
        return str(layout)
    raise DataError(
        f"{file}: neither its columns nor its folder's name tell its layout; "
        "put it in a folder such as center_single or neutral"
    )


def absent_shards(problem: File) -> str | None:
    """Say so if the problem lies in one of several numbered Parquet files, and some are absent."""
    rows = problem.directory
    if not (isinstance(rows, Listed) and isinstance(rows.holder, _Shards)):
        return None
    if not (own := _SHARD.fullmatch(rows.files[problem.name][0])):
        return None
    shards = filter(None, map(_SHARD.fullmatch, rows.holder.versions))
    held = {x["index"] for x in shards if x.group("stem", "count") == own.group("stem", "count")}
    if len(held) >= (count := int(own["count"])):
        return None
    return (
        f"Only {len(held):,} of the {count:,} {own['stem']} shards are read from {rows}, "
        "so this is a part of the dataset."
    )


def parquet_in(directory: Directory, shards: list[str], named: Sequence[str]) -> dict[str, Listed]:
    """Return a directory of problems for each layout in these Parquet files.

    `named` has the layouts after which the folders around them are named, the nearest first.
    """
    holder = _Shards(directory.only(shards), {name: directory.stamp(name) for name in shards})
    by_layout: dict[str, Listed] = {}

    def outline_of(file: File) -> Any:
        key = "parquet", directory.real(file.name), holder.versions[file.name]
        return remembered(key, partial(_outline, file))

    parts = [File(directory, shard) for shard in sorted(shards)]
    with ThreadPoolExecutor(_N_AT_A_URI if isinstance(directory, Listed) else 1) as pool:
        outlines = list(pool.map(outline_of, parts))
    for file, outline in zip(parts, outlines, strict=True):
        if not (outline and outline["ids"]):
            continue
        layout, split = _layout_of(file, outline, named), _split_of(file)
        files = by_layout.setdefault(layout, Listed(directory.path, holder)).files
        pattern = f"PGM_{layout}_{split}_{{}}" if layout in PGM_REGIMES else f"RAVEN_{{}}_{split}"
        has_xml = _XML in outline["columns"]
        for row, number in enumerate(outline["ids"]):
            if (name := f"{pattern.format(number)}.npz") in files:
                raise DataError(
                    f"{file} repeats the id {number} of {files[name][0]}; "
                    f"keep one copy of each {split} problem in {directory}"
                )
            files[name] = file.name, row
            if has_xml:
                files[xml_name(name)] = files[name]
    return by_layout
