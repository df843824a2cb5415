"""Bring another workspace's results and checkpoints into this one. The other is only read."""

import re
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from raven_platform.errors import InputError
from raven_platform.workspace.checkpoint_files import CONTEXTS, FINAL, LATEST, first_stage_file
from raven_platform.workspace.lock import claiming, ids_in_use, refuse_if_in_use, sole_keeper
from raven_platform.workspace.workspace import Workspace
from raven_reports.store import Folder
from raven_reports.store.incoming import Incoming
from raven_reports.store.merged_runs import RunMerge
from raven_reports.store.merged_studies import Fate, relatives, study_merges

_OF_CONTEXTS = re.compile(rf"{CONTEXTS}/[0-9a-f]{{16}}\.bin")


class MergedStudy(NamedTuple):
    """Says what became of an incoming study, and what its name and id are here."""

    study_id: str
    name: str
    fate: Fate


@dataclass(frozen=True, kw_only=True)
class Merged:
    """Describes a merge."""

    studies: list[MergedStudy]
    run_ids: list[str]  # the runs that are new here, or further on than they were
    differing_run_ids: list[str]  # both have them, with different results; ours stay
    weightless_run_ids: list[str]  # complete runs that came without their weights
    plugins: list[str]  # the plug-ins of the new runs, which stay untrusted
    n_test_scorings: int  # by which the workspace's count has risen
    n_bytes: int  # of the checkpoints that are copied


def merge_workspace(ours: Workspace, other: Workspace, *, dry_run: bool) -> Merged:
    if _place(ours.folder) == _place(other.folder):
        raise InputError(f"{ours.folder} cannot be merged into itself; name another --workspace")
    ours.check_writable()
    theirs = Incoming(other.results)
    with ExitStack() as stack:
        if dry_run:
            in_use = ids_in_use(ours)
        else:
            ours.migrate()
            stack.enter_context(sole_keeper(ours))
            ids = [
                x for row in theirs.studies for x in (row.study_id, *relatives(ours.results, row))
            ]
            in_use = stack.enter_context(claiming(ours, [*ids, *theirs.runs]))
        results = ours.results.snapshot()
        files = _Checkpoints(ours.checkpoints, other.checkpoints)
        runs = RunMerge(results, theirs, files.finished_only_here())
        studies = study_merges(results, theirs, runs)
        taken = [theirs.runs[each] for each in runs.taken]
        own_files = {each: files.of_taken(each) for each in runs.taken}
        own_files |= {each: files.of_same(each) for each in runs.same}
        shared = files.shared({first_stage_file(run.first_stage_id) for run in taken})
        changed = [each.row.study_id for each in studies if each.fate != "already here"]
        changed += [*runs.changed_ids, *(each for each, names in own_files.items() if names)]
        refuse_if_in_use(ours, in_use, changed)
        merged = Merged(
            studies=[MergedStudy(x.row.study_id, x.row.study, x.fate) for x in studies],
            run_ids=runs.taken,
            differing_run_ids=runs.differing,
            weightless_run_ids=[
                x.run_id for x in taken if x.status == "complete" and not files.has_final(x.run_id)
            ],
            plugins=sorted({run.solver for run in taken if run.solver.endswith(".py")}),
            n_test_scorings=runs.n_test_scorings,
            n_bytes=sum(files.sizes[x] for names in (shared, *own_files.values()) for x in names),
        )
        if dry_run:
            return merged
        # Nothing is stored before what it refers to, so every report is true at every moment.
        files.copy(shared)
        for run_id in runs.taken:
            files.copy(own_files.pop(run_id))
            runs.put_run(run_id)
        files.copy([name for names in own_files.values() for name in names])
        runs.put_scorings()
        for study in studies:
            study.put(ours.results)
        ours.results.snapshot().index.update()
    return merged


class _Checkpoints:
    """Chooses the files to copy. A free name is taken only within a checked run's folder."""

    def __init__(self, ours: Folder, theirs: Folder) -> None:
        self._ours, self._theirs, self._held = ours, theirs, set(ours.files())
        # In an object store, a name may have `..` or an empty part. A leading dot marks a draft.
        self.sizes = {
            name: size
            for name, size in theirs.sizes().items()
            if all(part and not part.startswith(".") for part in name.split("/"))
        }
        self._by_folder: dict[str, list[str]] = defaultdict(list)
        # Weights go last, since they mean nothing without a plug-in's code.
        for name in sorted(self.sizes, key=lambda each: each.endswith(".pt")):
            self._by_folder[name.partition("/")[0]].append(name)

    def has_final(self, run_id: str) -> bool:
        return f"{run_id}/{FINAL}" in self.sizes

    def finished_only_here(self) -> set[str]:
        lone = self._held - self.sizes.keys()
        return {name.removesuffix(f"/{FINAL}") for name in lone if name.endswith(f"/{FINAL}")}

    def of_taken(self, run_id: str) -> list[str]:
        """Replace the state of an unfinished run, but never the code that lies beside it."""
        states = [f"{run_id}/{each}" for each in (FINAL, LATEST, "output.log")]
        names = (x for x in self._by_folder.get(run_id, ()) if x != run_id)
        return [name for name in names if name in states or name not in self._held]

    def of_same(self, run_id: str) -> list[str]:
        """Supply weights that are missing here, as after the merge of a packed copy."""
        is_wanted = self.has_final(run_id) and f"{run_id}/{FINAL}" not in self._held
        return [x for x in self.of_taken(run_id) if x not in self._held] if is_wanted else []

    def shared(self, stages: set[str]) -> list[str]:
        missing = sorted(self.sizes.keys() - self._held)
        return [name for name in missing if name in stages or _OF_CONTEXTS.fullmatch(name)]

    def copy(self, names: list[str]) -> None:
        for name in names:
            self._theirs.copy(name, self._ours)


def _place(folder: Folder) -> object:
    return Path(folder.path).resolve() if folder.is_local else folder
