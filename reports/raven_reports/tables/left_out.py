"""Write the notes that say what a table leaves out: absent layouts, and problems trained on."""

from collections.abc import Iterable

from raven_reports.analysis.experiment import Experiment, Group
from raven_reports.report.captions import counted, listed, plain_name, span
from raven_reports.store.declaration import Benchmark
from raven_reports.store.study import StudyRecord


def left_out_notes(experiment: Experiment, groups: Iterable[Group] | None = None) -> list[str]:
    """Describe the test scores of these groups, or by default of all."""
    by_benchmark: dict[Benchmark, list[Group]] = {}
    for group in experiment.groups() if groups is None else groups:
        by_benchmark.setdefault(group.benchmark, []).append(group)
    notes = []
    for benchmark, members in by_benchmark.items():
        if benchmark.gaps:
            notes.append(
                f"The test data of {benchmark.name} lacks {listed(benchmark.gaps)}, so its average "
                f"is over {len(benchmark.layouts)} of {len(benchmark.wanted)} layouts."
            )
        n_left_out, n_problems = max(group.left_out() for group in members)
        if not n_left_out:
            continue
        name = plain_name(experiment, benchmark)
        whose = " for every arm" if len(experiment.arms) > 1 else ""
        notes.append(
            f"Of the {counted(n_problems, 'problem')} scored in {name}, {n_left_out:,} "
            f"{'is' if n_left_out == 1 else 'are'} left out{whose}, because a run trained on them."
        )
        if empty := [
            heading
            for layout, heading in benchmark.layouts.items()
            if any(group.is_empty(layout) for group in members)
        ]:
            notes.append(f"None remains of {listed(empty)}, which no average takes in.")
    return notes


def validation_notes(experiment: Experiment) -> list[str]:
    """Describe validation scores, of which each leaves out what its own run trained on."""
    counts = {group.left_out(validation=True) for group in experiment.groups()}
    if not experiment.study.is_ablation and not experiment.seeds:
        counts = {_left_out_of_search(experiment.study)}
    numbers = sorted(n_left_out for n_left_out, n_problems in counts if n_problems)
    if not any(numbers):
        return []
    count = span([f"{each:,}" for each in numbers])
    return [f"Validation leaves out the problems that a run trained on: {count}."]


def _left_out_of_search(sweep: StudyRecord) -> tuple[int, int]:
    """Count the problems left out, and all. One trial will do, since all train on the same data."""
    complete = [trial.run_id for trial in sweep.trials if trial.state == "complete"]
    rows = sweep.results.validation(complete[0]) if complete else []
    n_left_out = sum(row.left_out or 0 for row in rows)
    return n_left_out, n_left_out + sum(row.n for row in rows)
