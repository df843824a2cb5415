"""Set a run aside, so that the command which made it trains it from the start."""

from datetime import UTC, datetime

from raven_platform.errors import InputError
from raven_platform.workspace import Workspace
from raven_reports.store.folder import Folder
from raven_reports.store.schema import TableName
from raven_solvers.training.checkpoints import fork_name

# The run's own row goes last, so that a removal which is cut short can be repeated.
_TABLES: tuple[TableName, ...] = ("predictions", "evaluations", "metrics", "runs")


def remove_run(workspace: Workspace, prefix: str) -> tuple[str, Folder]:
    """Move a run's rows, checkpoints and first stage. Return its id and their new folder."""
    results = workspace.results
    ids = {key.partition("-")[0] for table in _TABLES for key in results.keys(table, prefix)}
    ids.discard("schema")
    if len(ids) != 1:
        fault = f"{len(ids)} runs start with" if ids else "no run starts with"
        raise InputError(f"{fault} {prefix!r} in {workspace.folder}; `platform status` lists them")
    (run_id,) = ids
    names = [f"checkpoints/{run_id}/{name}" for name in (workspace.checkpoints / run_id).names()]
    # Whatever spoiled the run may have spoiled the stage that it would be trained on from.
    if run := results.one("runs", run_id):
        names.append(f"checkpoints/{fork_name(run['first_stage_id'])}")
    names += [
        f"results/{table}/{name}"
        for table in _TABLES
        for name in (results.folder / table).names()
        if name.startswith(run_id)
    ]
    target = workspace.folder / "removed" / f"{run_id}-{datetime.now(UTC):%Y%m%dT%H%M%S%f}"
    for name in names:
        if (content := workspace.folder.read(name)) is not None:
            target.write(name, content)
            workspace.folder.delete(name)
    return run_id, target
