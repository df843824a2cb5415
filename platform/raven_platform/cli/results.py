"""Define `platform report`, `export`, `status` and `ui`. None imports torch or Ray."""

from typing import Annotated

from typer import Argument, Option

from raven_platform.api.calls import location_of
from raven_platform.api.results import WorkspaceResults
from raven_platform.cli.findings import say_failures, say_findings, say_gaps
from raven_platform.cli.options import ClusterOption, LocalOption, WorkspaceOption, command_on
from raven_platform.cli.output import errors, say, say_all
from raven_platform.cluster.storage import workspace_to_read
from raven_platform.errors import InputError, WorkError
from raven_platform.events import Event, Notice
from raven_platform.tracking.server import HOST, check_port, own_tracking_uri, serve, tracking_uri
from raven_platform.workspace.workspace import Workspace
from raven_reports.analysis.experiment import Experiment
from raven_reports.report.sections import Contents
from raven_reports.report.status import status_of, status_of_single_runs
from raven_reports.report.write import write_contents
from raven_reports.store import Folder, load_studies


def open_results(workspace: str | None, cluster: str | None, local: bool) -> WorkspaceResults:
    """Open the results that a sweep with these flags would write."""

    def tell(event: Event) -> None:
        errors.print(event.text if isinstance(event, Notice) else event)

    return WorkspaceResults(workspace_to_read(location_of(workspace), cluster, local, tell))


def report(
    study: Annotated[
        str | None,
        Argument(metavar="[STUDY]", help="A name or id from `platform status`; if left out, all."),
    ] = None,
    workspace: WorkspaceOption = None,
    out: Annotated[
        str | None,
        Option(metavar="DIR", help="Where to write.", show_default="reports/ in the workspace"),
    ] = None,
    example: Annotated[
        bool,
        Option("--example", help="Report the bundled results, into example-reports/."),
    ] = False,
    cluster: ClusterOption = None,
    local: LocalOption = False,
) -> None:
    """Rebuild each study's page, tables and figures from Parquet."""
    if example and (workspace or cluster):
        raise InputError("--example reads the bundled results; leave out --workspace and --cluster")
    results = (
        WorkspaceResults(Workspace.bundled())
        if example
        else open_results(workspace, cluster, local)
    )
    out = out or ("example-reports" if example else None)
    if not (studies := results.studies(study)):
        place = results.workspace.folder
        say(f"{place} holds no study yet. `platform status` shows its single runs.")
    for each in studies:
        contents = Contents(each.record)
        folder = write_contents(contents, Folder.at(out) if out else results.workspace.reports)
        say_findings(contents, ["ablation" if each.record.is_ablation else "accuracy"])
        say(f"\nWrote {folder}/report.html, with report.md, LaTeX, CSV and figures beside it")


def export(
    out: Annotated[str, Argument(metavar="OUT", help="The folder or URI of the copy.")],
    workspace: WorkspaceOption = None,
    cluster: ClusterOption = None,
    local: LocalOption = False,
) -> None:
    """Pack the tables into six files, as a read-only workspace to share. Weights stay behind."""
    open_results(workspace, cluster, local).export(out)
    say(f"Wrote {Folder.at(out)}/results. Read it with `{command_on('report', out, None, False)}`.")


def status(
    workspace: WorkspaceOption = None,
    cluster: ClusterOption = None,
    local: LocalOption = False,
) -> None:
    """Show each study's progress, best runs and failures."""
    results = open_results(workspace, cluster, local).workspace.results.snapshot()
    studies = load_studies(results)
    for experiment in map(Experiment, studies):
        say_all(status_of(experiment))
        say_failures(experiment)
        say_gaps(experiment)
        say()
    single = list(status_of_single_runs(results, studies))
    say_all(single if single or studies else ["Nothing has run in this workspace yet."])


def ui(
    workspace: WorkspaceOption = None,
    port: Annotated[int, Option(metavar="N", min=1, max=65535, help="On 127.0.0.1.")] = 5000,
    cluster: ClusterOption = None,
    local: LocalOption = False,
) -> None:
    """Bring MLflow up to date with the workspace, and serve its pages."""
    opened = open_results(workspace, cluster, local).workspace
    has_server = (own_tracking_uri() or "").startswith(("http://", "https://", "databricks"))
    if not has_server:
        check_port(port)
    from raven_platform.tracking.mirror import Mirror

    try:
        experiment = Mirror(opened).sync()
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
    serve(tracking_uri(opened), port)
