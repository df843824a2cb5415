"""From a study's data settings to its sources."""

import os
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path, PurePosixPath

from filelock import FileLock
from pyarrow import fs

from raven_data.cache.location import cache_folder, require_room
from raven_data.families.folders import parse_name
from raven_data.families.layouts import LAYOUTS
from raven_data.families.sources import Source, folder_sources, generated_layouts, generated_sources
from raven_data.families.strays import may_belong_to_problem
from raven_data.problem import DataError, Split
from raven_platform.study.sections import DataSettings
from raven_reports.store.folder import Folder, is_uri
from raven_solvers.training.spec import content_name

_N_DOWNLOADS = 16  # at once
# Per layout. More would slow each validation, to refine an error that is under 0.7 points.
_MOST_GENERATED_HELD_OUT = 5000


def sources_of(settings: DataSettings) -> list[Source]:
    most_held_out = settings.max_held_out
    if settings.folder is None:
        layouts = generated_layouts(settings.recipe, settings.layouts, default=("center_single",))
        sources = generated_sources(settings.recipe, layouts, settings.count)
        most_held_out = most_held_out or _MOST_GENERATED_HELD_OUT
    else:
        if keys := sorted(settings.identity().keys() & {"style", "generalization"}):
            raise DataError(f"data.{keys[0]} is for generated problems; leave out it or --data")
        sources = folder_sources(_local(settings.folder, settings.layouts), settings.layouts)
    most = {"train": settings.max_train, "val": most_held_out, "test": most_held_out}
    return [source.cut(range(most[source.split] or len(source))) for source in sources]


def sources_with(settings: DataSettings, needed: tuple[Split, ...]) -> list[Source]:
    sources = sources_of(settings)
    present = {(source.layout, source.split) for source in sources}
    for layout, split in product(dict.fromkeys(source.layout for source in sources), needed):
        if (layout, split) not in present:
            raise DataError(
                f"{settings.folder}: {layout} has no {split} problems; "
                "add some, or leave it out with --layout"
            )
    return sources


def _local(folder: str, layouts: tuple[str, ...]) -> Path:
    if is_uri(folder):
        return _downloaded(folder, layouts)
    return Path(os.path.expanduser(folder)).absolute()


def _is_wanted(path: PurePosixPath, layouts: tuple[str, ...]) -> bool:
    """Misnamed problems are fetched too, so that the copy is judged as any other folder is."""
    name = parse_name(f"{path.stem}.npz")
    layout = (name and name.regime) or path.parent.name
    is_left_out = layouts and layout in LAYOUTS and layout not in layouts
    if is_left_out or not may_belong_to_problem(path.name):
        return False
    if ".." in path.parts:
        raise DataError(f"{path} cannot be downloaded, since its name has `..`; rename it")
    return True


def _downloaded(uri: str, layouts: tuple[str, ...]) -> Path:
    """A copy in the cache of the chosen layouts' files, brought up to date."""
    remote = Folder.at(uri)
    try:
        listing = remote.filesystem.get_file_info(fs.FileSelector(remote.path, recursive=True))
    except OSError as error:
        raise DataError(f"cannot list {remote}: {error}") from error
    root = cache_folder() / "downloads" / content_name([uri, layouts])
    wanted = {
        root / path.relative_to(PurePosixPath(remote.path).parent): file
        for file in listing
        if file.is_file and _is_wanted(path := PurePosixPath(file.path), layouts)
    }
    if not wanted:
        raise DataError(f"{remote} holds no problems of {', '.join(layouts) or 'any layout'}")

    require_room(sum(file.size for copy, file in wanted.items() if not copy.exists()), root)

    def download(target: Path, file: fs.FileInfo) -> None:
        if not target.exists() or target.stat().st_mtime_ns != file.mtime_ns:
            with remote.filesystem.open_input_stream(file.path, compression=None) as source:
                Folder.at(str(target.parent)).write_from(target.name, source)
            os.utime(target, ns=(file.mtime_ns, file.mtime_ns))

    with FileLock(root.with_suffix(".lock")), ThreadPoolExecutor(_N_DOWNLOADS) as pool:
        list(pool.map(download, wanted, wanted.values()))
        for copy in root.rglob("*"):
            if copy.is_file() and copy not in wanted:
                copy.unlink()
    return root / PurePosixPath(remote.path).name
