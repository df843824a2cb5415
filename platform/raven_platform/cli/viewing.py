"""`platform report`, `status` and `ui`. They read Parquet, and import neither torch nor Ray."""

from collections import Counter

from raven_platform.cli.locating import locate
from raven_platform.cli.options import Where
from raven_platform.cli.output import say, say_table
from raven_platform.errors import WorkError
from raven_platform.tracking.location import own_tracking_uri, tracking_uri
from raven_platform.tracking.server import HOST, check_port, serve
from raven_reports.folder import Folder
from raven_reports.report import failure_lines, write_report
from raven_reports.schema import Row
from raven_reports.study import StudyRecord, load_studies
from raven_reports.tables import accuracy_table, candidates_table, chosen_settings, percent
from raven_reports.typeset import Table

_N_BEST = 5


def say_results(study: StudyRecord) -> None:
    _say_failures(study)
    for table in (candidates_table(study), accuracy_table(study)):
        if table:
            say_table(table)
    if settings := chosen_settings(study):
        say(f"\nChosen   {' '.join(f'--set {each}' for each in settings)}")


def _say_failures(study: StudyRecord) -> None:
    if failures := failure_lines(study):
        say("\nFailures (tracebacks are in the `error` column of results/runs):")
        for line in failures:
            say(f"  {line}")


def run_report(where: Where, out: str | None) -> None:
    workspace = locate(where)
    studies = load_studies(workspace.results)
    if not studies:
        say(f"{workspace.folder} holds no study yet. `platform status` shows its single runs.")
    for study in studies:
        folder = write_report(study, Folder.at(out) if out else workspace.reports)
        if table := accuracy_table(study):
            say_table(table)
        say(f"\nWrote {folder}/report.md, with LaTeX tables beside it")


def run_status(where: Where) -> None:
    results = locate(where).results
    studies = load_studies(results)
    for study in studies:
        _say_status(study)
    in_studies = {run_id for study in studies for run_id in study.runs}
    if single := [run for run in results.rows("runs") if run["run_id"] not in in_studies]:
        single.sort(key=lambda run: run["started"])
        say_table(
            _runs_table(
                "Single runs:", [(f"{run['solver']} on {run['dataset']}", run) for run in single]
            )
        )
        for run in single:
            if run["error"]:
                say(f"  run {run['run_id']}: {run['error'].splitlines()[0]}")
    elif not studies:
        say("Nothing has run in this workspace yet.")


def _say_status(study: StudyRecord) -> None:
    row, declared = study.row, study.declaration
    say(
        f"{row['study']} ({row['study_id']}): "
        f"{declared['solver']}, {declared['profile']} profile, on {row['dataset']}"
    )
    for phase in ("search", "confirm"):
        states = Counter(trial["state"] for trial in study.phase(phase))
        counts = ", ".join(f"{count} {state}" for state, count in sorted(states.items()))
        budget = (
            f" of {max(declared['search']['trials'], states.total())}" if phase == "search" else ""
        )
        say(f"  {phase:9}{counts.replace('running', 'running or interrupted') or 'none'}{budget}")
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
        say_table(_runs_table("The best, unfinished and confirming runs:", runs))
    _say_failures(study)
    say()


def _runs_table(caption: str, runs: list[tuple[str, Row]]) -> Table:
    return Table(
        caption=caption,
        header=["Run", "Of", "Status", "Seed", "Steps", "Validation"],
        rows=[
            [
                run["run_id"],
                label,
                run["status"],
                str(run["seed"]),
                str(run["steps"]),
                percent(run["val_accuracy"]),
            ]
            for label, run in runs
        ],
        n_text_columns=3,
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
    say(f"Serving http://{HOST}:{port}/#/experiments/{experiment}/runs in a moment; Ctrl-C ends it")
    serve(tracking_uri(workspace), port)
