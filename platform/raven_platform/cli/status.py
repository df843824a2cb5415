"""`platform status`. It reads Parquet, and imports neither torch nor Ray."""

from collections import Counter

from raven_platform.cli.findings import say_failures, say_gaps, say_in_full
from raven_platform.cli.locating import locate
from raven_platform.cli.options import Where
from raven_platform.cli.output import say
from raven_reports.analysis.experiment import Experiment, Group
from raven_reports.formats import Table
from raven_reports.report.captions import arm_name, counted, labels_note, marked, percent
from raven_reports.store.schema import Row
from raven_reports.store.study import StudyRecord, load_studies
from raven_reports.tables.cells import by_benchmark, score_cells
from raven_reports.tables.left_out import validation_notes

_N_BEST = 5


def run_status(where: Where) -> None:
    results = locate(where).results
    studies = load_studies(results)
    for study in studies:
        (_say_ablation if study.is_ablation else _say_sweep)(study)
    in_studies = {trial["run_id"] for study in studies for trial in study.trials}
    if single := results.gather(
        "runs", [key for key in results.keys("runs") if key not in in_studies]
    ):
        single.sort(key=lambda run: run["started"])
        say_in_full(
            _runs_table(
                "Single runs:", [(f"{run['solver']} on {run['dataset']}", run) for run in single]
            )
        )
        for run in single:
            if run["error"]:
                say(f"  run {run['run_id']}: {run['error'].splitlines()[0]}")
    elif not studies:
        say("Nothing has run in this workspace yet.")


def _say_ablation(study: StudyRecord) -> None:
    experiment = Experiment(study)
    say(
        f"{study.row['study']} ({study.row['study_id']}): ablation, "
        f"{study.declaration['profile']} profile, {counted(len(experiment.arms), 'arm')}, "
        f"{counted(len(experiment.seeds), 'seed')}"
    )
    say(f"  {'trials':9}{_states(experiment.trials())}")

    def row(group: Group) -> list[str]:
        validation = score_cells([{"": group.score(validation=True)}])
        return [arm_name(experiment, group.arm), *validation, str(group.score().n)]

    rows, blocks = by_benchmark(
        experiment, lambda each: [row(experiment.group(arm, each)) for arm in experiment.arms]
    )
    say_in_full(
        Table(
            caption="Validation accuracy (%), and the seeds that are trained and scored on test:",
            header=["Arm", "Validation", "Trained", "Tested"],
            rows=rows,
            blocks=blocks,
            notes=[*validation_notes(experiment), *labels_note(experiment.labels())],
        )
    )
    running = [trial for trial in experiment.trials() if trial["state"] == "running"]
    if runs := [(each["arm"], run) for each in running for run in experiment.runs([each])]:
        say_in_full(_runs_table("The unfinished runs:", runs))
    say_failures(experiment)
    say_gaps(experiment)
    say()


def _states(trials: list[Row]) -> str:
    states = Counter(trial["state"] for trial in trials)
    counts = ", ".join(f"{count} {state}" for state, count in sorted(states.items()))
    return counts.replace("running", "running or interrupted") or "none"


def _say_sweep(study: StudyRecord) -> None:
    row, declared = study.row, study.declaration
    say(
        f"{row['study']} ({row['study_id']}): "
        f"{declared['solver']}, {declared['profile']} profile, on {row['dataset']}"
    )
    for phase in ("search", "confirm"):
        trials = study.phase(phase)
        budget = f" of {max(declared['search']['trials'], len(trials))}" * (phase == "search")
        say(f"  {phase:9}{_states(trials)}{budget}")
    say(f"  {'chosen':9}{row['chosen_arm'] or 'nothing yet'}")
    complete = [trial for trial in study.phase("search") if trial["state"] == "complete"]
    shown = sorted(complete, key=lambda trial: -trial["value"])[:_N_BEST]
    shown += [trial for trial in study.phase("search") if trial["state"] == "running"]
    runs = [
        (
            f"confirm {trial['arm']}" if trial["arm"] else f"trial {trial['number']}",
            study.runs[trial["run_id"]],
        )
        for trial in shown + study.phase("confirm")
        if trial["run_id"] in study.runs
    ]
    if runs:
        say_in_full(_runs_table("The best, unfinished and confirming runs:", runs))
    experiment = Experiment(study)
    for note in validation_notes(experiment):
        say(note)
    say_failures(experiment)
    say()


def _runs_table(caption: str, runs: list[tuple[str, Row]]) -> Table:
    return Table(
        caption=caption,
        header=["Run", "Of", "Status", "Seed", "Steps", "Validation"],
        rows=[
            [
                run["run_id"],
                marked(label, run["labels"] or ()),
                run["status"],
                str(run["seed"]),
                str(run["steps"]),
                percent(run["val_accuracy"]),
            ]
            for label, run in runs
        ],
        n_text_columns=3,
        notes=labels_note(label for _, run in runs for label in run["labels"] or ()),
    )
