"""Tabulate how often each test split was scored."""

from collections import Counter

from raven_reports.analysis.experiment import Experiment
from raven_reports.formats import Caption, Cell, Number, Table
from raven_reports.report.captions import score_scope
from raven_reports.store.rows import variant_of
from raven_reports.store.study import run_ids


def scorings_table(experiment: Experiment) -> Table | None:
    """Count the scorings of each of the study's test splits, in it and in the whole workspace."""
    study = experiment.study
    everything = study.results.index.test_scorings()
    own = set(run_ids(study.trials)).union(*(trial.replaced for trial in study.trials))
    tested: dict[str, dict[str, str]] = {}
    for group in experiment.groups():
        for (_, layout), trial in group.trial_for.items():
            tested.setdefault(trial.test, {})[layout] = group.benchmark.layouts[layout]
    rows = []
    for dataset, layouts in sorted(tested.items()):
        # Another choice of layouts has another fingerprint, but may hold the same problems.
        akin = [
            row
            for row in everything
            if variant_of(row.dataset) == variant_of(dataset) and layouts.keys() & row.layouts
        ]
        ours = {(x.run_id, x.time) for x in akin if x.dataset == dataset and x.run_id in own}
        per_run = Counter(run_id for run_id, _ in ours)
        anyone = {(row.run_id, row.time) for row in akin}
        rows.append(
            [
                dataset,
                ", ".join(layouts.values()) if len(layouts) < 4 else str(len(layouts)),
                Cell(Number(text=str(len(ours)), value=len(ours), runs=sorted(per_run))),
                str(len(per_run)),
                str(max(per_run.values(), default=0)),
                str(len(anyone)),
                str(len({run_id for run_id, _ in anyone})),
            ]
        )
    if not rows:
        return None
    return Table(
        caption=Caption(
            "Scorings of each test split",
            score_scope(experiment),
            "Weights are chosen on validation, and only a run's first scoring counts.",
        ),
        header=["Test split", "Layouts", "Scorings", "Runs", "Most of one run", "Scorings", "Runs"],
        spans=["", "", *["This study"] * 3, *["The workspace"] * 2],
        rows=rows,
        n_text_columns=2,
        notes=[
            "The workspace's count takes in every test split of the same kind that shares a layout."
        ],
    )
