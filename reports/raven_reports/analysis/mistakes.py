"""Find the validation problems that an arm gets wrong, and those on which two arms disagree.

Test is never read here, so that what an author learns from it cannot leak into a test score.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from raven_reports.analysis.experiment import Group
from raven_reports.analysis.predictions import Mask
from raven_reports.store.results import Results, Scored
from raven_reports.store.rows import Run
from raven_reports.store.study import StudyRecord

Places = NDArray[np.intp]  # among the problems of one layout

_COLUMNS = ["layout", "problem", "choice", "target", "trained_on", "rules", "scores"]


@dataclass(frozen=True, eq=False)
class Answers:
    """Holds an arm's answers to the validation problems of one layout, seed by seed."""

    results: Results
    layout: str
    runs: list[Run]
    problems: NDArray[np.int64]
    targets: NDArray[np.int64]
    rules: pa.ChunkedArray
    counts: Mask  # whether no run has trained on the problem
    right: Mask  # (run, problem)

    @cached_property
    def share_right(self) -> NDArray[np.float64]:
        return np.asarray(self.right.mean(0))

    def error_rate(self, places: Places) -> float:
        return 1 - float(self.share_right[places].mean())

    def by_topic(self, topic: Callable[[str], str | None]) -> dict[str, Places]:
        """Sort the problems that count under the topic of each of their rule labels."""
        found, labels = defaultdict(list), self.rules.to_pylist()
        for at in np.flatnonzero(self.counts):
            for name in {topic(label) for label in labels[at] or ()}:
                found[name].append(at)
        return {name: np.array(found[name]) for name in sorted(filter(None, found))}

    def mistakes(self, places: Places) -> Places:
        """Return those of the problems that some seed gets wrong, the most often missed first."""
        missed = places[self.share_right[places] < 1]
        return missed[np.argsort(self.share_right[missed], kind="stable")]

    def answer(self, at: int, *, right: bool) -> tuple[Run, int, list[float] | None]:
        """Return the first run that is right or wrong, with its choice and its options' scores."""
        run = self.runs[int(np.argmax(self.right[:, at] == right))]
        rows = _stored(self.results, run, self.layout)
        assert rows
        return run, rows["choice"][at].as_py(), rows["scores"][at].as_py()


class Disagreement(NamedTuple):
    """Holds the problems that one arm solves with most seeds and the other misses with most."""

    n_problems: int  # that both arms count
    only_ours: Places  # the clearest first
    only_theirs: Places


def answers_of(study: StudyRecord, group: Group) -> dict[str, Answers]:
    """Return the answers by layout, of those complete runs that have stored any."""
    found = {}
    for layout in group.benchmark.layouts:
        trials = (group.trial_for.get((seed, layout)) for seed in group.seeds)
        runs = (study.runs.get(x.run_id) for x in trials if x and x.state == "complete")
        stored = [(x, rows) for x in runs if x and (rows := _stored(study.results, x, layout))]
        if not stored:
            continue
        (run, first), *_ = stored
        stored = [each for each in stored if each[0].dataset == run.dataset]
        targets = first["target"].to_numpy()
        seen = [rows["trained_on"].fill_null(False).to_numpy() for _, rows in stored]
        if (counts := ~np.any(seen, axis=0)).any():
            found[layout] = Answers(
                results=study.results,
                layout=layout,
                runs=[run for run, _ in stored],
                problems=first["problem"].to_numpy(),
                targets=targets,
                rules=first["rules"],
                counts=counts,
                right=np.array([rows["choice"].to_numpy() == targets for _, rows in stored]),
            )
    return found


def disagreement(ours: Answers, theirs: Answers) -> Disagreement | None:
    """Compare two arms on one layout, or return None if they answered different problems.

    Datasets that differ only in their training problems have different names, so the problems
    themselves are compared.
    """
    same = ((ours.problems, theirs.problems), (ours.targets, theirs.targets))
    if not (all(np.array_equal(*pair) for pair in same) and ours.rules.equals(theirs.rules)):
        return None
    counts = ours.counts & theirs.counts

    def only(one: Answers, other: Answers) -> Places:
        places = np.flatnonzero(counts & (one.share_right > 0.5) & (other.share_right < 0.5))
        return places[np.argsort((other.share_right - one.share_right)[places], kind="stable")]

    return Disagreement(int(counts.sum()), only(ours, theirs), only(theirs, ours))


def _stored(results: Results, run: Run, layout: str) -> pa.Table | None:
    """Return a run's predictions on its own validation, unless they lack their targets."""
    import pyarrow.compute as pc

    rows = results.prediction_columns(Scored(run.run_id, run.dataset, "val"), _COLUMNS)
    if rows is None or rows["target"].null_count:
        return None
    return rows.filter(pc.equal(rows["layout"], layout)).sort_by("problem")
