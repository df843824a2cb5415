"""Merge workspaces, remove runs and studies, and free disk. None of these asks before it acts."""

from collections.abc import Collection
from typing import get_args

from raven_platform.api.calls import PathLike, location_of, public_call
from raven_platform.errors import InputError, suggestion
from raven_platform.events import OnEvent, ignore
from raven_platform.tracking.process import REMOVED, MirrorProcess
from raven_platform.tracking.server import database_path, own_tracking_uri
from raven_platform.workspace.cleaning import DiskUse, Rebuildable, clean_up
from raven_platform.workspace.merging import Merged, merge_workspace
from raven_platform.workspace.removing import Removal, carry_out, plan_removal
from raven_platform.workspace.workspace import DEFAULT_WORKSPACE, Workspace
from raven_reports.store import Folder


@public_call()
def merge(
    other: PathLike, *, workspace: PathLike = DEFAULT_WORKSPACE, dry_run: bool = False
) -> Merged:
    """Add the studies, runs and weights of another workspace, or of a packed copy, to this one.

    The other is only read, and no result that is stored here changes. `workspace` is made if it is
    new. With `dry_run`, the answer is the same and nothing is written.

    Example:
        >>> merge("/shared/maria/workspace").studies
    """
    if other == "":
        raise InputError("name the workspace to merge")
    theirs = Workspace.existing(location_of(other) or "", "name the workspace that is to be merged")
    ours = Workspace(Folder.at(location_of(workspace) or DEFAULT_WORKSPACE))
    return merge_workspace(ours, theirs, dry_run=dry_run)


@public_call()
def remove(
    name: str,
    *,
    workspace: PathLike = DEFAULT_WORKSPACE,
    dry_run: bool = False,
    on_event: OnEvent = ignore,
) -> Removal:
    """Move a run, or a study with the runs that nothing else needs, into `removed/`.

    `name` is a run's id or the start of it, or a study's name or id. Scorings of test stay on
    record. Look at the `dependents` of a `dry_run` first.

    Example:
        >>> if not remove("first-try", dry_run=True).dependents:
        ...     remove("first-try")
    """
    opened = Workspace.existing(location_of(workspace) or DEFAULT_WORKSPACE)
    plan = plan_removal(opened, name)
    return plan if dry_run else remove_as_planned(opened, plan, on_event)


def remove_as_planned(workspace: Workspace, plan: Removal, on_event: OnEvent) -> Removal:
    """Carry a removal out, and take what it removed out of MLflow too."""
    done = carry_out(workspace, plan)
    if own_tracking_uri() or database_path(workspace).exists():
        with MirrorProcess(workspace, on_event) as mirror:
            for identity in (REMOVED, *(x.id for x in done.dependents if x.kind == "study")):
                mirror.update(identity)
    return done


@public_call()
def clean(
    *, workspace: PathLike | None = None, keep: Collection[Rebuildable] = (), dry_run: bool = False
) -> list[DiskUse]:
    """Free what can be rebuilt and is not in use, and return the disk use by kind of file.

    It looks at the workspace, this machine's cache, and Ray's temporary folders. The default
    workspace may be absent. `keep` spares "data", "pruned" or "stages".

    Example:
        >>> sum(each.n_freed for each in clean(keep=["data"], dry_run=True))
    """
    kinds = {keep} if isinstance(keep, str) else set[str](keep)
    for kind in kinds - set(get_args(Rebuildable)):
        raise InputError(f"cannot keep {kind}; {suggestion(kind, get_args(Rebuildable))}")
    location = location_of(workspace)
    is_there = location or Workspace(Folder.at(DEFAULT_WORKSPACE)).results.exists()
    opened = Workspace.existing(location or DEFAULT_WORKSPACE) if is_there else None
    return clean_up(opened, kinds, dry_run=dry_run)
