"""Look into a few files, where their names do not say enough to find a dataset."""

from collections.abc import Callable, Sequence
from typing import Any

from raven_data.cache.listings import remembered
from raven_data.families.directories import Directory, File, Listed, fetched


def glances(files: Sequence[File], question: Callable[[File], Any]) -> list[Any]:
    """Ask the question of each file. Unless they all lie on a disk, the answers are remembered."""
    names: dict[Directory, list[str]] = {}
    for file in files:
        names.setdefault(file.directory, []).append(file.name)

    def answers() -> list[Any]:
        with fetched([directory.only(own) for directory, own in names.items()]) as directories:
            ready = dict(zip(names, directories, strict=True))
            return [question(File(ready[file.directory], file.name)) for file in files]

    if not any(isinstance(directory, Listed) for directory in names):
        return answers()
    stamps = [(str(file), file.directory.stamp(file.name)) for file in files]
    return list(remembered((question.__name__, stamps), answers))
