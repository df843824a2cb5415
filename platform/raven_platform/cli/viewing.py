"""`platform report`, `status` and `ui`. They read Parquet, and import neither torch nor Ray."""

from collections import Counter
from dataclasses import replace
from itertools import groupby

from raven_platform.cli.locating import locate
from raven_platform.cli.options import Where
from raven_platform.cli.output import console, drawn, say
from raven_platform.errors import WorkError
from raven_platform.tracking.location import own_tracking_uri, tracking_uri
from raven_platform.tracking.server import HOST, check_port, serve
from raven_reports.contents import Contents
from raven_reports.experiment import Experiment, Group
from raven_reports.folder import Folder
from raven_reports.notices import failure_lines, gaps
from raven_reports.report import write_contents
from raven_reports.schema import Row
from raven_reports.study import StudyRecord, load_studies
from raven_reports.tables.cells import by_benchmark, score_cells
from raven_reports.tables.comparison import COST_COLUMNS
from raven_reports.tables.sweep import chosen_settings
from raven_reports.typeset import Table
from raven_reports.wording import arm_name, counted, labels_note, marked, percent

_N_BEST = 5


def say_results(study: StudyRecord) -> None:
    contents = Contents(study)
    _say_failures(contents.experiment)
    _say_findings(contents, ["ablation"] if study.is_ablation else ["candidates", "accuracy"])
    if settings := chosen_settings(study):
        say(f"\nChosen   {' '.join(f'--set {each}' for each in settings)}")


def _say_findings(contents: Contents, names: list[str]) -> None:
    sections = {section.name: section for section in contents.sections}
    for name in names:
        if isinstance(table := sections[name].content, Table):
            _say_in_full(table.without(*COST_COLUMNS) if name == "ablation" else table)
    for warning in contents.warnings:
        say(f"\nWarning: {warning}")
    _say_gaps(contents.experiment)


def _say_in_full(table: Table) -> None:
    """Block by block, since a heading within a column would widen it."""
    say()
    console.print(table.caption)
    for block, members in groupby(table.rows_with_blocks(), key=lambda each: each[0]):
        if block:
            say(f"\n{block}")
        console.print(drawn(replace(table, rows=[row for _, row in members])))
    if table.notes:
        console.print(" ".join(table.notes))


def _say_gaps(experiment: Experiment) -> None:
    for text, command in gaps(experiment):
        say(f"\n{text}\n  {command}")


def _say_failures(experiment: Experiment) -> None:
    if failures := failure_lines(experiment):
        say("\nFailures (tracebacks are in the `error` column of results/runs):")
        for line in failures:
            say(f"  {line}")


def run_report(where: Where, out: str | None) -> None:
    workspace = locate(where)
    studies = load_studies(workspace.results)
    if not studies:
        say(f"{workspace.folder} holds no study yet. `platform status` shows its single runs.")
    for study in studies:
        contents = Contents(study)
        folder = write_contents(contents, Folder.at(out) if out else workspace.reports)
        _say_findings(contents, ["ablation" if study.is_ablation else "accuracy"])
        say(f"\nWrote {folder}/report.html, with report.md, LaTeX, CSV and figures beside it")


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
        _say_in_full(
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
    _say_in_full(
        Table(
            caption="Validation accuracy (%), and the seeds that are trained and scored on test:",
            header=["Arm", "Validation", "Trained", "Tested"],
            rows=rows,
            blocks=blocks,
            notes=labels_note(experiment.labels()),
        )
    )
    running = [trial for trial in experiment.trials() if trial["state"] == "running"]
    if runs := [(each["arm"], run) for each in running for run in experiment.runs([each])]:
        _say_in_full(_runs_table("The unfinished runs:", runs))
    _say_failures(experiment)
    _say_gaps(experiment)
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
        _say_in_full(_runs_table("The best, unfinished and confirming runs:", runs))
    _say_failures(Experiment(study))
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


def run_ui(where: Where, port: int) -> None:
    workspace = locate(where)
    has_server = (own_tracking_uri() or "").startswith(("http://", "https://", "databricks"))
    if not has_server:
        check_port(port)
    from raven_platform.tracking.mirror import Mirror

    try:
        experiment = Mirror(workspace).sync()
    except Exception as error:  # MLflow passes on the errors of whichever store it talks to
        mend = (
            "check MLFLOW_TRACKING_URI" if own_tracking_uri() else "delete mlflow.db to rebuild it"
        )
        raise WorkError(f"MLflow cannot be brought up to date; {mend}. {error}") from error
    if has_server:
        say("The server at MLFLOW_TRACKING_URI is up to date: open its experiment raven-platform.")
        return
    page = f"experiments/{experiment}/runs?workflowType=machine_learning"
    say(f"Serving http://{HOST}:{port}/#/{page} in a moment; Ctrl-C ends it")
    serve(tracking_uri(workspace), port)
