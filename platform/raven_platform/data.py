"""From a study's data settings to its sources."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePosixPath

from filelock import FileLock
from pyarrow import fs

from raven_data.cache import cache_folder
from raven_data.layouts import LAYOUTS
from raven_data.problem import DataError
from raven_data.sources import Source, folder_sources, generated_sources
from raven_platform.study.sections import DataSettings
from raven_reports.folder import Folder, is_uri
from raven_solvers.training.spec import content_name

_N_DOWNLOADS = 16  # at once


def sources_of(settings: DataSettings) -> list[Source]:
    if settings.folder is None:
        return generated_sources(settings.layouts, settings.count, settings.seed)
    if is_uri(settings.folder):
        return folder_sources(_downloaded(settings.folder, settings.layouts), settings.layouts)
    return folder_sources(Path(settings.folder).expanduser().absolute(), settings.layouts)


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
        if (path := PurePosixPath(file.path)).suffix in (".npz", ".xml")
        and path.parent.name in (layouts or LAYOUTS)
        and ".." not in path.parts
    }
    if not wanted:
        raise DataError(f"{remote} holds no problems of {', '.join(layouts) or 'any layout'}")

    def download(target: Path, file: fs.FileInfo) -> None:
        if not target.exists() or target.stat().st_mtime_ns != file.mtime_ns:
            with remote.filesystem.open_input_stream(file.path) as source:
                Folder.at(str(target.parent)).write_from(target.name, source)
            os.utime(target, ns=(file.mtime_ns, file.mtime_ns))

    with FileLock(root.with_suffix(".lock")), ThreadPoolExecutor(_N_DOWNLOADS) as pool:
        list(pool.map(download, wanted, wanted.values()))
        for copy in root.rglob("*"):
            if copy.is_file() and copy not in wanted:
                copy.unlink()
    return root / PurePosixPath(remote.path).name
