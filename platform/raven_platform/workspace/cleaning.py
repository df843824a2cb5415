"""Measure what a workspace and this machine's cache take, and free what can be rebuilt."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from raven_data.cache.freeing import free, if_idle, prepared_entries
from raven_data.cache.location import cache_folder
from raven_platform.workspace import scratch
from raven_platform.workspace.checkpoint_files import (
    FINAL,
    FIRST_STAGES,
    LATEST,
    first_stage_file,
)
from raven_platform.workspace.drafts import is_abandoned_draft
from raven_platform.workspace.lock import claiming, ids_in_use, sole_keeper
from raven_platform.workspace.workspace import Workspace
from raven_reports.analysis.dependents import Dependents
from raven_reports.store import Folder, PackedTables
from raven_reports.store.folder import DRAFT

Rebuildable = Literal["pruned", "stages", "data"]

KINDS = {
    "results": "the tables",
    "weights": "final weights, logs, code",
    "unfinished": "states of unfinished runs",
    "pruned": "states of pruned trials",
    "stages": "shared first stages",
    "reports": "written reports",
    "mlflow": "MLflow's mirror",
    "uploads": "data/, for a cluster",
    "removed": "removed/, yours to delete",
    "data": "prepared data",
    "downloads": "copies of remote datasets",
    "plug-ins": "plug-ins that you trust",
    "drafts": "half-written files",
    "scratch": "Ray's temporary folders",
}
_IN_WORKSPACE = {
    "results": "results",
    "checkpoints": "weights",
    "reports": "reports",
    "data": "uploads",
    "removed": "removed",
    "mlflow-artifacts": "mlflow",
    ".locks": "results",
}
_IN_CACHE = {"downloads": "downloads", "plugins": "plug-ins", "workspaces": "mlflow"}


class DiskUse(NamedTuple):
    """Counts the bytes of one kind of file, and those of them that are freed."""

    kind: str
    description: str
    n_bytes: int
    n_freed: int


class _Item(NamedTuple):
    kind: str
    n_bytes: int
    free: Callable[[], bool] | None = None  # which says whether it did; None for what stays


def clean_up(workspace: Workspace | None, keep: Collection[str], *, dry_run: bool) -> list[DiskUse]:
    """Free what may go, or with `dry_run` only count it. Each file goes whole and on its own."""
    sizes, freed = Counter[str](), Counter[str]()
    with ExitStack() as stack:
        items = [*_in_cache(), *_in_scratch()]
        if workspace:
            items += _in_workspace(workspace, None if dry_run else stack)
        for item in items:
            sizes[item.kind] += item.n_bytes
            if item.free and item.kind not in keep and (dry_run or item.free()):
                freed[item.kind] += item.n_bytes
    return [DiskUse(x, KINDS[x], sizes[x], freed[x]) for x in KINDS if x in sizes]


def _in_workspace(workspace: Workspace, locks: ExitStack | None) -> Iterator[_Item]:
    spare: dict[str, Rebuildable] = {}
    if not isinstance(workspace.results.tables, PackedTables):
        spare = _spare_checkpoints(workspace, locks)
    for top, kind in _IN_WORKSPACE.items():
        folder = workspace.folder / top
        for name, size in folder.sizes().items():
            if top == "checkpoints" and name in spare:
                yield _Item(spare[name], size, partial(_delete, folder, name))
            elif top == "checkpoints" and not DRAFT.fullmatch(PurePosixPath(name).name):
                yield _Item(_kind_of_checkpoint(name), size)
            else:
                yield _file(folder, name, kind, size)
    if size := workspace.folder.size("mlflow.db") or 0:
        yield _Item("mlflow", size)


def _spare_checkpoints(workspace: Workspace, locks: ExitStack | None) -> dict[str, Rebuildable]:
    """Return the checkpoints that no unfinished run would go on from, each with its kind."""
    if locks:
        locks.enter_context(sole_keeper(workspace))
    found, stored = Dependents(workspace.results), set(workspace.checkpoints.files())
    states = defaultdict(set)
    for trial in (trial for study in found.studies for trial in study.trials):
        states[trial.run_id].add(trial.state)
    ended = {
        run.run_id
        for run in found.runs
        if (run.is_settled and f"{run.run_id}/{FINAL}" in stored)
        or (run.status == "partial" and states[run.run_id] == {"pruned"})
    }
    idle = {run_id for run_id in ended if f"{run_id}/{LATEST}" in stored}
    in_use = locks.enter_context(claiming(workspace, idle)) if locks else ids_in_use(workspace)
    spare: dict[str, Rebuildable] = {f"{each}/{LATEST}": "pruned" for each in idle - in_use}
    if not in_use:  # a running study may yet come to any stage
        stages = {run.first_stage_id for run in found.runs}
        stages -= {x.first_stage_id for x in found.runs if not (x.run_id in ended or x.is_settled)}
        # Lost weights are trained again from their stage, and must come out the same.
        stages -= {x.first_stage_id for x in found.runs if x.is_settled and x.run_id not in ended}
        spare |= {first_stage_file(each): "stages" for each in stages}
    return spare


def _kind_of_checkpoint(name: str) -> str:
    if name.startswith(f"{FIRST_STAGES}/"):
        return "stages"
    return "unfinished" if name.endswith(f"/{LATEST}") else "weights"


def _in_cache() -> Iterator[_Item]:
    for entry in prepared_entries():
        with if_idle(entry) as is_idle:
            size = _size(entry)
        yield _Item("data", size, partial(free, entry) if is_idle else None)
    for top, kind in (*_IN_CACHE.items(), ("fetched", None)):
        folder = Folder.at(str(cache_folder() / top))
        for name, size in folder.sizes().items():
            if kind or DRAFT.fullmatch(name):
                yield _file(folder, name, kind or "data", size)


def _in_scratch() -> Iterator[_Item]:
    for folder in scratch.scratch_folders():
        size = sum(map(_size, (folder, *scratch.sessions_of(folder))))
        freeing = partial(scratch.free_scratch, folder)
        yield _Item("scratch", size, freeing if scratch.is_abandoned(folder) else None)


def _file(folder: Folder, name: str, kind: str, size: int) -> _Item:
    """Describe a file that stays, unless it is a draft whose writer has died."""
    path = Path(folder.path, name)
    if not (folder.is_local and DRAFT.fullmatch(path.name)):
        return _Item(kind, size)
    return _Item(
        "drafts", size, partial(_delete, folder, name) if is_abandoned_draft(path) else None
    )


def _delete(folder: Folder, name: str) -> bool:
    folder.delete(name)
    return True


def _size(path: Path) -> int:
    """Count the blocks of a lone file, since one of on-demand scenes is mostly holes."""
    if path.is_dir():
        return sum(Folder.at(str(path)).sizes().values())
    with suppress(FileNotFoundError):
        return min((status := path.stat()).st_size, 512 * status.st_blocks)
    return 0
