"""`platform ui`."""

from raven_platform.cli.locating import locate
from raven_platform.cli.options import Where
from raven_platform.cli.output import say
from raven_platform.errors import WorkError
from raven_platform.tracking.location import own_tracking_uri, tracking_uri
from raven_platform.tracking.server import HOST, check_port, serve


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
