"""The commands and their options. The work is in the modules beside this one."""

import sys
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from raven_data.problem import DataError
from raven_platform.cli.options import (
    DEFAULT_WORKSPACE,
    DataOption,
    DeviceOption,
    DryRunOption,
    LayoutOption,
    ProfileOption,
    SeedOption,
    SetOption,
    WorkspaceOption,
    options_layer,
)
from raven_platform.cli.output import errors
from raven_platform.environment import configure_environment
from raven_platform.errors import InputError, WorkError
from raven_platform.execution.placement import Executor
from raven_reports.folder import StorageError

app = Typer(
    help="Tune, confirm and report solvers of Raven's Progressive Matrices.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.command()
def sweep(
    study: Annotated[
        str, Argument(metavar="STUDY", help="A YAML file, or a name from `platform list`.")
    ],
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    data: DataOption = None,
    layout: LayoutOption = None,
    profile: ProfileOption = None,
    trials: Annotated[int | None, Option(metavar="N", help="Search trials in all.")] = None,
    seeds: Annotated[
        int | None, Option(metavar="N", help="Confirming seeds per candidate.")
    ] = None,
    seed: SeedOption = None,
    assignments: SetOption = None,
    executor: Annotated[
        Executor | None,
        Option(help="Reused Tune actors, or Ray Train.", show_default="train on a GPU, else actor"),
    ] = None,
    device: DeviceOption = None,
    dry_run: DryRunOption = False,
) -> None:
    """Search, confirm on fresh seeds, test once and report. Repeat the command to resume."""
    from raven_platform.cli.sweeping import run_sweep

    options = options_layer(
        assignments, data=data, layout=layout, seed=seed, trials=trials, seeds=seeds
    )
    run_sweep(
        study,
        options,
        workspace,
        profile=profile,
        device=device,
        executor=executor,
        dry_run=dry_run,
    )


@app.command()
def train(
    solver: Annotated[str, Argument(metavar="SOLVER", help="A name from `platform list`.")],
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    data: DataOption = None,
    layout: LayoutOption = None,
    profile: ProfileOption = None,
    seed: SeedOption = None,
    assignments: SetOption = None,
    device: DeviceOption = None,
    test: Annotated[bool, Option("--test", help="Also score the test split.")] = False,
    dry_run: DryRunOption = False,
) -> None:
    """Train one run in this process, without Ray. Repeat the command to resume."""
    from raven_platform.cli.training import run_train

    options = options_layer(assignments, data=data, layout=layout, seed=seed)
    run_train(
        solver, options, workspace, profile=profile, device=device, test=test, dry_run=dry_run
    )


@app.command()
def evaluate(
    run: Annotated[str, Argument(metavar="RUN", help="A run's id, or the start of it.")],
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    data: DataOption = None,
    layout: LayoutOption = None,
    split: Annotated[
        Literal["train", "val", "test", "all"], Option(help="What to score.")
    ] = "test",
    device: DeviceOption = None,
) -> None:
    """Score a trained run, and put the scoring on record."""
    from raven_platform.cli.training import run_evaluate

    run_evaluate(run, workspace, folder=data, layouts=layout or [], split=split, device=device)


@app.command()
def report(
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    out: Annotated[
        str | None,
        Option(metavar="DIR", help="Where to write.", show_default="reports/ in the workspace"),
    ] = None,
) -> None:
    """Rebuild each study's Markdown and LaTeX tables from Parquet."""
    from raven_platform.cli.viewing import run_report

    run_report(workspace, out)


@app.command()
def status(workspace: WorkspaceOption = DEFAULT_WORKSPACE) -> None:
    """Show each study's progress, best runs and failures."""
    from raven_platform.cli.viewing import run_status

    run_status(workspace)


@app.command()
def ui(
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    port: Annotated[int, Option(metavar="N", min=1, max=65535, help="On 127.0.0.1.")] = 5000,
) -> None:
    """Bring MLflow up to date with the workspace, and serve its pages."""
    from raven_platform.cli.viewing import run_ui

    run_ui(workspace, port)


@app.command(name="list")
def list_(
    name: Annotated[
        str | None, Argument(metavar="[NAME]", help="A solver or study, to see its settings.")
    ] = None,
) -> None:
    """List the solvers and studies, or the settings of one."""
    from raven_platform.cli.listing import run_list

    run_list(name)


def main() -> None:
    configure_environment()
    try:
        app(prog_name="platform")
    except (InputError, DataError, StorageError) as error:
        errors.print(f"Error: {error}")
        sys.exit(2)
    except (WorkError, OSError) as error:
        errors.print(f"Failed: {error}")
        sys.exit(1)
