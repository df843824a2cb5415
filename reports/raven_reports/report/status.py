"""Summarise how far one study has come, in lines and tables for a terminal."""

from collections import Counter
from collections.abc import Iterator

from raven_reports.analysis.experiment import Experiment, Group
from raven_reports.analysis.front import ranking_of
from raven_reports.formats.table import Table
from raven_reports.report.captions import arm_name, counted, labels_note, marked, percent
from raven_reports.store.rows import Run, Trial
from raven_reports.tables.cells import by_benchmark, score_cells
from raven_reports.tables.left_out import validation_notes

_N_BEST = 5


def status_of(experiment: Experiment) -> Iterator[str | Table]:
    """Yield a study's progress, with its best and its unfinished runs."""
    return _of_ablation(experiment) if experiment.study.is_ablation else _of_sweep(experiment)


def _of_ablation(experiment: Experiment) -> Iterator[str | Table]:
    study = experiment.study
    yield (
        f"{study.row.study} ({study.row.study_id}): ablation, "
        f"{study.declaration.profile} profile, {counted(len(experiment.arms), 'arm')}, "
        f"{counted(len(experiment.seeds), 'seed')}"
    )
    yield (f"  {'trials':9}{_states(experiment.trials())}")

    def row(group: Group) -> list[str]:
        validation = score_cells([{"": group.score(validation=True)}])
        return [arm_name(experiment, group.arm), *validation, str(group.score().n)]

    rows, blocks = by_benchmark(
        experiment, lambda each: [row(experiment.group(arm, each)) for arm in experiment.arms]
    )
    yield (
        Table(
            caption="Validation accuracy (%), and the seeds that are trained and scored on test:",
            header=["Arm", "Validation", "Trained", "Tested"],
            rows=rows,
            blocks=blocks,
            notes=[*validation_notes(experiment), *labels_note(experiment.labels())],
        )
    )
    running = [trial for trial in experiment.trials() if trial.state == "running"]
    if runs := [(str(each.arm), run) for each in running for run in experiment.runs([each])]:
        yield (runs_table("The unfinished runs:", runs))


def _states(trials: list[Trial]) -> str:
    states = Counter(trial.state for trial in trials)
    counts = ", ".join(f"{count} {state}" for state, count in sorted(states.items()))
    return counts.replace("running", "running or interrupted") or "none"


def _of_sweep(experiment: Experiment) -> Iterator[str | Table]:
    study = experiment.study
    row, declared = study.row, study.sweep
    yield (
        f"{row.study} ({row.study_id}): "
        f"{declared.solver}, {declared.profile} profile, on {row.dataset}"
    )
    for phase in ("search", "confirm"):
        trials = study.phase(phase)
        budget = f" of {max(declared.n_trials, len(trials))}" if phase == "search" else ""
        yield (f"  {phase:9}{_states(trials)}{budget}")
    yield (f"  {'chosen':9}{row.chosen_arm or 'nothing yet'}")
    shown = ranking_of(study).ordered(study.phase("search"))[:_N_BEST]
    shown += [trial for trial in study.phase("search") if trial.state == "running"]
    runs = [
        (
            f"confirm {trial.arm}" if trial.arm else f"trial {trial.number}",
            study.runs[trial.run_id],
        )
        for trial in shown + study.phase("confirm")
        if trial.run_id in study.runs
    ]
    if runs:
        yield (runs_table("The best, unfinished and confirming runs:", runs))
    yield from validation_notes(experiment)


def runs_table(caption: str, runs: list[tuple[str, Run]]) -> Table:
    return Table(
        caption=caption,
        header=["Run", "Of", "Status", "Seed", "Steps", "Validation"],
        rows=[
            [
                run.run_id,
                marked(label, run.labels),
                run.status,
                str(run.seed),
                str(run.steps),
                percent(run.val_accuracy),
            ]
            for label, run in runs
        ],
        n_text_columns=3,
        notes=labels_note(label for _, run in runs for label in run.labels),
    )
