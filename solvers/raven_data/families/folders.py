"""Find the one dataset in a folder, however the user has arranged it.

Every problem below the folder is either read or named in a refusal, unless its layout is left out
or it is a resized copy of one that is read.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from raven_data.cache.workers import Track
from raven_data.families.archives import archive_in
from raven_data.families.directories import Directory, Entries, File
from raven_data.families.family import family_of
from raven_data.families.layouts import LAYOUTS, RAVEN_LAYOUTS
from raven_data.families.names import is_archive, is_parquet, unpacked_name
from raven_data.families.resized import without_resized_copies
from raven_data.families.shelves import Listing, Shelf, several_datasets
from raven_data.problem import SPLITS, DataError, Split

_MOST_NAMED = 10  # folders in one message

Datasets = dict[Directory, list[Shelf]]  # by the folder that a user would give for each


class _OneFile(Directory):
    """Stands for a folder on this machine as if it held only one of its files."""

    def __init__(self, file: Path) -> None:
        super().__init__(file.parent)
        self.name = file.name

    def entries(self) -> Entries:
        return Entries([self.name], [], [])


def directory_at(path: Path, track: Track) -> Directory:
    """Return the folder, archive, folder in an archive or Parquet file at a path."""
    if path.is_dir():
        return Directory(path)
    if path.is_file() and is_parquet(path.name):
        return _OneFile(path)
    if archive := archive_around(path):
        return inside_archive(File.at(archive), path.relative_to(archive).parts, track)
    raise DataError(
        f"{path} is not a folder, an archive or a Parquet file; give the folder of a dataset, "
        "or its .zip or .tar.gz"
    )


def archive_around(path: Path) -> Path | None:
    """Return the archive that a path names or leads into, if there is one."""
    return next((x for x in (path, *path.parents) if is_archive(x.name) and x.is_file()), None)


def inside_archive(archive: File, steps: Sequence[str], track: Track) -> Directory:
    """Return the folder that lies so far inside an archive."""
    directory = archive_in(*archive, track)
    for step in steps:
        if step not in directory.folders:
            others = f"; it has {', '.join(sorted(directory.folders))}" if directory.folders else ""
            raise DataError(f"{directory} has no folder {step} with problems{others}")
        directory = directory.folders[step]
    return directory


def find_problems(
    top: Directory, layouts: tuple[str, ...], track: Track, *, lenient: bool
) -> list[Shelf]:
    """Return the chosen layouts (without any, all) of the one dataset at or below `top`.

    If `lenient`, it is enough that the dataset has one of those chosen.
    """
    listing = Listing.of(top, layouts, track)
    every_wanted = listing.wanted(listing.shelves)
    if strays := _other_files(listing.strays, every_wanted):
        raise DataError(
            f"{len(strays):,} file(s) hold problems or their labels under names that cannot be "
            "read; name them like RAVEN_0_train.npz, RAVEN_0_train.xml or "
            f"PGM_neutral_train_1.npz, or move them out of {top}:{_named(strays)}"
        )
    wanted = without_resized_copies(every_wanted)
    if lenient and layouts and wanted:
        layouts = tuple(name for name in layouts if name in _layouts_of(wanted))
    copies = set(every_wanted) - set(wanted)
    shelves = [shelf for shelf in listing.shelves if shelf not in copies]
    split_folders = _split_folders(shelves, top.path)
    datasets: Datasets = defaultdict(list)
    for shelf in shelves:
        datasets[listing.directories[_root_of(shelf, shelves, split_folders, top.path)]] += [shelf]
    root = _one_dataset(top, datasets, layouts)
    chosen = _chosen(root, datasets[root], layouts)
    others = (file for shelf in wanted if shelf not in chosen for file in shelf.files())
    if unread := _other_files(others, chosen):
        raise DataError(
            f"{len(unread):,} problem(s) lie apart from the dataset in {root}; move them into "
            f"their layout's folder there, or out of {top}:{_named(unread)}"
        )
    return chosen


def _layouts_of(shelves: Iterable[Shelf]) -> list[str]:
    return list(dict.fromkeys(shelf.layout for shelf in shelves))


def _way_up(folder: Path, top: Path) -> list[Path]:
    """Return the folder and those above it, as far as they lie below `top`."""
    return [folder, *folder.parents][: len(folder.parts) - len(top.parts)]


def _split_folders(shelves: list[Shelf], top: Path) -> set[Path]:
    """Return the folders that hold splits which nothing beside them has, whatever their names."""
    # By folder: the splits below each folder in it, and under its own path those of its own files.
    held: dict[Path, dict[Path, set[Split]]] = defaultdict(lambda: defaultdict(set))
    for shelf in shelves:
        held[shelf.directory.path][shelf.directory.path].add(shelf.split)
        for folder in _way_up(shelf.directory.path, top):
            held[folder.parent][folder].add(shelf.split)
    return {
        folder
        for parent, inside in held.items()
        for folder, splits in inside.items()
        if folder != parent and len(inside) > 1 and folder.name not in LAYOUTS
        if not any(splits & theirs for other, theirs in inside.items() if other != folder)
    }


def _root_of(shelf: Shelf, shelves: list[Shelf], split_folders: set[Path], top: Path) -> Path:
    """Return the folder of the dataset to which a shelf belongs."""
    root = folder = shelf.directory.path
    layouts = _layouts_of(each for each in shelves if each.directory.path == folder)
    while root in split_folders:  # the splits lie below the layout
        root = folder = root.parent
    if folder != top and len(layouts) == 1 and shelf.layout in RAVEN_LAYOUTS:
        root = folder.parent
        # Unpacking one layout's archive often puts its folder inside another of the same name.
        while root != top and unpacked_name(root.name) in (folder.name, shelf.layout):
            root = root.parent
    above = [each for each in _way_up(root, top) if each in split_folders]
    return above[-1].parent if above else root


def _one_dataset(top: Directory, datasets: Datasets, layouts: tuple[str, ...]) -> Directory:
    if not datasets:
        raise DataError(
            f"{top} holds no problems{' of ' + ', '.join(layouts) if layouts else ''}; expected "
            "files like center_single/RAVEN_0_train.npz or PGM_neutral_train_1.npz, an archive "
            "of them, or Parquet files with the columns panels and choices. "
            "An archive that holds archives or Parquet files must be unpacked first"
        )
    fitting = [root for root, own in datasets.items() if set(layouts) <= set(_layouts_of(own))]
    if top in fitting:
        return top
    if len(fitting) > 1:
        splits = [{shelf.split for shelf in datasets[root]} for root in fitting]
        are_splits = all(len(each) == 1 for each in splits) and len(set.union(*splits)) > 1
        advice = "put each one's split folders in a folder of its own and give that, or else "
        raise several_datasets(top, list(map(str, fitting)), advice if are_splits else "")
    if not fitting and set(layouts) <= {x.layout for own in datasets.values() for x in own}:
        raise DataError(
            f"the layouts asked for lie apart, in {' and '.join(map(str, datasets))}; "
            "put their folders side by side"
        )
    return fitting[0] if fitting else next(iter(datasets))


def _chosen(root: Directory, shelves: list[Shelf], layouts: tuple[str, ...]) -> list[Shelf]:
    found = _layouts_of(shelves)
    if missing := [name for name in layouts if name not in found]:
        raise DataError(f"{root} has no {', '.join(missing)} problems; it has {', '.join(found)}")
    names = [name for name in LAYOUTS if name in (layouts or found)]
    if len(names) > 1 and not all(family_of(LAYOUTS[name]).mixes_layouts for name in names):
        raise DataError(
            f"{root} has {', '.join(names)}; choose one with --layout, "
            "since one regime of PGM trains on what another holds out"
        )
    chosen = []
    for name in names:
        for split in SPLITS:
            own = [shelf for shelf in shelves if (shelf.layout, shelf.split) == (name, split)]
            if _other_files((file for each in own[1:] for file in each.files()), own[:1]):
                places = " and ".join(str(shelf.directory) for shelf in own)
                raise DataError(
                    f"{split} problems of {name} lie in {places}; keep them in one folder. "
                    "A file's name says its split, and its folder's name does not"
                )
            chosen += own[:1]
    return chosen


def _other_files(files: Iterable[File], shelves: Iterable[Shelf]) -> list[File]:
    """Return the files that are not links to the shelves' files, nor the targets of their links."""
    candidates = list(files)
    if not candidates:  # the usual case, which must not cost a system call per problem
        return []
    shelved = {str(shelf.directory.real(name)) for shelf in shelves for name in shelf.names}
    return [file for file in candidates if str(file.directory.real(file.name)) not in shelved]


def _named(files: list[File]) -> str:
    """Name the first file in each folder, and count the rest."""
    by_folder = defaultdict(list)
    for file in files:
        by_folder[file.directory].append(file)
    lines = [
        f"{first}{f' and {len(rest):,} more beside it' if rest else ''}"
        for first, *rest in by_folder.values()
    ]
    if len(lines) > _MOST_NAMED:
        lines[_MOST_NAMED:] = [f"and those in {len(lines) - _MOST_NAMED:,} more folder(s)"]
    return "".join(f"\n  {line}" for line in lines)
