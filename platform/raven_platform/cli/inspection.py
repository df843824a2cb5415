"""Define `platform status`, `show` and `compare`. None imports torch or Ray."""

import textwrap
from typing import Annotated

from typer import Argument, Option

from raven_platform.cli.findings import say_failures, say_gaps
from raven_platform.cli.options import ClusterOption, LocalOption, RunArgument, WorkspaceOption
from raven_platform.cli.output import HEADINGS, console, say, say_all, say_facts
from raven_platform.cli.results import open_results
from raven_platform.workspace.checkpoint_files import FINAL
from raven_platform.workspace.lock import ids_in_use
from raven_reports.analysis.experiment import Experiment
from raven_reports.report.overview import overview, run_list
from raven_reports.report.run_details import curves_table, run_facts, scores_table, settings_lines
from raven_reports.report.status import status_of
from raven_reports.store import Trial
from raven_reports.tables.contrasts import contrast_tables

_N_LOG_LINES = 20
_WIDEST = 100


def status(
    study: Annotated[
        str | None, Argument(metavar="[STUDY]", help="A name or id, to see that study in detail.")
    ] = None,
    workspace: WorkspaceOption = None,
    runs: Annotated[bool, Option("--runs", help="List every run, with its id.")] = False,
    cluster: ClusterOption = None,
    local: LocalOption = False,
) -> None:
    """Show a line for each study, or one study's progress, best runs and failures."""
    opened = open_results(workspace, cluster, local)
    studies = [each.record for each in opened.studies(*[] if study is None else [study])]
    results = studies[0].results if studies else opened.workspace.results.snapshot()
    if runs:
        say_all(run_list(results, studies, with_single=study is None))
    elif study is not None:
        for experiment in map(Experiment, studies):
            say_all(status_of(experiment))
            say_failures(experiment)
            say_gaps(experiment)
            say()
    elif parts := list(overview(results, studies, ids_in_use(opened.workspace))):
        say_all(parts)
        say("See `platform status STUDY`, `platform status --runs` or `platform show RUN`.")
    else:
        say("Nothing has run in this workspace yet.")


def show(
    run: RunArgument,
    workspace: WorkspaceOption = None,
    log: Annotated[bool, Option("--log", help="Print the whole log, and nothing else.")] = False,
    cluster: ClusterOption = None,
    local: LocalOption = False,
) -> None:
    """Show a run's settings, scores, curves, log and traceback, and the studies that use it."""
    opened = open_results(workspace, cluster, local)
    details = opened.show(run)
    lines = details.log.splitlines()
    if log:
        say_all(lines or [f"Run {details.run.run_id} has no log here."])
        return
    folder = opened.workspace.checkpoints / details.run.run_id
    say_facts(run_facts(details.run))
    if details.run.status == "complete":
        say_facts({"Weights": folder / FINAL if folder.size(FINAL) else "not in this workspace"})
    for index, text in enumerate(list(map(_use, details.trials)) or ["no study"]):
        say_facts({"" if index else "Used by": text})
    say()
    for section, settings in settings_lines(details.run).items():
        # A setting stays on one line, so its own spaces are hidden from the wrapping.
        words = "  ".join(each.replace(" ", "\0") for each in settings)
        width = min(console.width, _WIDEST) - 9
        wrapped = textwrap.wrap(words, width, break_long_words=False, break_on_hyphens=False)
        for index, line in enumerate(wrapped):
            say_facts({"" if index else f"{section}.": line.replace("\0", " ")})
    say_all([*scores_table(details.evaluations, HEADINGS), *curves_table(details.metrics)])
    if lines:
        is_cut = len(lines) > _N_LOG_LINES
        say(f"\nThe last {_N_LOG_LINES} lines of the log (--log has all):" if is_cut else "\nLog:")
        say_all(f"  {line}" for line in lines[-_N_LOG_LINES:])
    if details.run.error:
        say(f"\nError: {details.run.error.rstrip()}")


def _use(trial: Trial) -> str:
    place = f"{trial.phase} trial {trial.number}"
    if trial.phase == "confirm":
        place = f"confirms {trial.arm}"
    elif trial.phase == "ablate":
        place = f"arm {trial.arm} on {trial.dataset}"
    return f"{trial.study} ({trial.study_id[:8]}): {place}, {trial.state}"


def compare(
    a: Annotated[str, Argument(metavar="A", help="The study to measure against: a name or id.")],
    b: Annotated[str, Argument(metavar="B", help="The other study.")],
    workspace: WorkspaceOption = None,
    arm_a: Annotated[str | None, Option(metavar="ARM", help="Only this arm of A.")] = None,
    arm_b: Annotated[str | None, Option(metavar="ARM", help="Only this arm of B.")] = None,
    cluster: ClusterOption = None,
    local: LocalOption = False,
) -> None:
    """Set two studies side by side, paired where they share seeds and problems."""
    results = open_results(workspace, cluster, local)
    unwanted = ["p (Holm)"] if console.width < _WIDEST else []  # or every cell would fold
    for part in contrast_tables(*results.contrasts(a, b, arm_a, arm_b)):
        say_all([part if isinstance(part, str) else part.without(*unwanted)])
