"""Define `platform report`, `export` and `ui`. None imports torch or Ray."""

import re
from typing import Annotated

from typer import Argument, Option

from raven_platform.api.calls import location_of
from raven_platform.api.results import WorkspaceResults
from raven_platform.cli.findings import say_findings
from raven_platform.cli.options import ClusterOption, LocalOption, WorkspaceOption, command_on
from raven_platform.cli.output import say, say_facts, say_notice
from raven_platform.cluster.storage import workspace_to_read
from raven_platform.datasets.pictures import PanelFinder
from raven_platform.errors import InputError, WorkError
from raven_platform.tracking.server import (
    HOST,
    check_port,
    explained,
    own_tracking_uri,
    serve,
    tracking_uri,
)
from raven_platform.workspace.workspace import Workspace
from raven_reports.formats.mlflow_runs import study_name
from raven_reports.formats.mlflow_views import OVERVIEW, view_path
from raven_reports.report.sections import Contents
from raven_reports.report.write import write_contents
from raven_reports.store import Folder


def open_results(workspace: str | None, cluster: str | None, local: bool) -> WorkspaceResults:
    """Open the results that a sweep with these flags would write."""
    return WorkspaceResults(workspace_to_read(location_of(workspace), cluster, local, say_notice))


def report(
    names: Annotated[
        list[str] | None,
        Argument(
            metavar="[STUDY]...",
            help="Names or ids from `platform status`; by default, all. "
            "A study's file is reported with its `report` section as it now stands.",
        ),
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
    studies = [x for name in names or () for x in results.as_reported(name)] or results.studies()
    if not studies:
        place = results.workspace.folder
        say(f"{place} holds no study yet. `platform status` shows its single runs.")
    for each in {each.study_id: each for each in studies}.values():
        contents = Contents(each.record)
        place = Folder.at(out) if out else results.workspace.reports
        folder = write_contents(contents, place, PanelFinder())
        say_findings(contents, contents.headlines[-1:])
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


def ui(
    name: Annotated[
        str | None,
        Argument(metavar="[STUDY]", help="The study that the link opens; by default, the latest."),
    ] = None,
    workspace: WorkspaceOption = None,
    port: Annotated[int, Option(metavar="N", min=1, max=65535, help="On 127.0.0.1.")] = 5000,
    cluster: ClusterOption = None,
    local: LocalOption = False,
) -> None:
    """Bring MLflow up to date with the workspace, and serve its pages."""
    results = open_results(workspace, cluster, local)
    opened, own = results.workspace, own_tracking_uri() or ""
    studies = [each.record for each in results.studies(*filter(None, [name]))]
    # A sweep that only retunes an arm is younger than its ablation, and of less interest.
    shown = [x for x in studies if x.is_ablation or x.sweep.scores_test] or studies
    has_server = own.startswith(("http://", "https://", "databricks"))
    if not has_server:
        check_port(port)
    from raven_platform.tracking.mirror import Mirror

    say("Bringing MLflow up to date")
    try:
        experiment = Mirror(opened).sync()
    except Exception as error:  # MLflow passes on the errors of whichever store it talks to
        raise WorkError(f"MLflow is not up to date: {explained(error, opened)}") from error
    if own.startswith("databricks"):
        say("The server at MLFLOW_TRACKING_URI is up to date: open its experiment raven-platform.")
        return
    # A password in the address is not for the terminal.
    address = re.sub(r"//[^/]*@", "//", own).rstrip("/") if has_server else f"http://{HOST}:{port}"
    links: dict[str, object] = {}
    if shown:
        trials = address + view_path(experiment, shown[-1].study_id)
        links = {"Study": study_name(shown[-1]), "Trials": trials}
        links["Charts"] = f"{trials}&compareRunsMode=CHART"
    say_facts(links | {"All": address + view_path(experiment, OVERVIEW)})
    if has_server:
        say("The server at MLFLOW_TRACKING_URI is up to date.")
        return
    say("Serving these in a moment; Ctrl-C ends it")
    serve(tracking_uri(opened), port)
