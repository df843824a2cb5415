"""The commands and their options. The work is in the modules beside this one."""

import shlex
import sys
from functools import partial
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from raven_platform.cli import data_commands
from raven_platform.cli.options import (
    ClusterOption,
    DataOption,
    DataSetOption,
    DeviceOption,
    DryRunOption,
    ExecutorOption,
    LayoutOption,
    LocalOption,
    ProfileOption,
    Request,
    SeedOption,
    SetOption,
    Where,
    WorkspaceOption,
    named_folders,
    options_layer,
)
from raven_platform.cli.output import exit_statuses
from raven_platform.environment import configure_environment

app = Typer(
    help="Tune, ablate and report solvers of Raven's Progressive Matrices.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(data_commands.app, name="data")

RunArgument = Annotated[str, Argument(metavar="RUN", help="A run's id, or the start of it.")]


StudyArgument = Annotated[
    str, Argument(metavar="STUDY", help="A YAML file, or a name from `platform list`.")
]


@app.command()
def sweep(
    study: StudyArgument,
    workspace: WorkspaceOption = None,
    data: DataOption = None,
    layout: LayoutOption = None,
    profile: ProfileOption = None,
    trials: Annotated[int | None, Option(metavar="N", help="Search trials in all.")] = None,
    seeds: Annotated[
        int | None, Option(metavar="N", help="Confirming seeds per candidate.")
    ] = None,
    seed: SeedOption = None,
    assignments: SetOption = None,
    executor: ExecutorOption = None,
    device: DeviceOption = None,
    cluster: ClusterOption = None,
    local: LocalOption = False,
    dry_run: DryRunOption = False,
) -> None:
    """Search, confirm on fresh seeds, test once and report. Repeat the command to resume."""
    from raven_platform.cli.launching import launch
    from raven_platform.study.load import load_study

    options = options_layer(
        assignments, data=data, layout=layout, seed=seed, trials=trials, seeds=seeds
    )
    request = Request(
        load=partial(load_study, study, options=options),
        where=Where(workspace, cluster, local),
        profile=profile,
        device=device,
        executor=executor,
        dry_run=dry_run,
    )
    launch(request)


@app.command()
def ablate(
    study: StudyArgument,
    workspace: WorkspaceOption = None,
    data: Annotated[
        list[str] | None,
        Option(
            metavar="[NAME=]DIR|URI",
            help="An unpacked dataset; with NAME, for that one of the study's datasets.",
            show_default="generated",
        ),
    ] = None,
    layout: LayoutOption = None,
    profile: ProfileOption = None,
    trials: Annotated[
        int | None, Option(metavar="N", help="Search trials for each retuned arm.")
    ] = None,
    seeds: Annotated[int | None, Option(metavar="N", help="Seeds for each arm.")] = None,
    seed: SeedOption = None,
    assignments: SetOption = None,
    executor: ExecutorOption = None,
    device: DeviceOption = None,
    cluster: ClusterOption = None,
    local: LocalOption = False,
    dry_run: DryRunOption = False,
) -> None:
    """Train a study's arms on paired seeds, test, compare and report. Repeat it to resume."""
    from raven_platform.cli.launching import launch
    from raven_platform.study.load_ablation import load_ablation

    folder, folders = named_folders(data or [])
    options = options_layer(
        assignments, data=folder, layout=layout, seed=seed, trials=trials, paired_seeds=seeds
    )
    command = shlex.join(["platform", *(word for word in sys.argv[1:] if word != "--dry-run")])
    request = Request(
        load=partial(load_ablation, study, options=options, folders=folders, command=command),
        where=Where(workspace, cluster, local),
        profile=profile,
        device=device,
        executor=executor,
        dry_run=dry_run,
    )
    launch(request)


@app.command()
def stop(
    study: Annotated[
        str | None, Argument(metavar="[STUDY]", help="Which, if several are running.")
    ] = None,
    cluster: ClusterOption = None,
) -> None:
    """Stop a study on a cluster. Its checkpoints stay, and so do the cluster's machines."""
    from raven_platform.cli.submitting import run_stop

    run_stop(study, cluster)


@app.command()
def train(
    solver: Annotated[
        str,
        Argument(metavar="SOLVER", help="A name from `platform list`, or a plug-in's .py file."),
    ],
    workspace: WorkspaceOption = None,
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
    run: RunArgument,
    workspace: WorkspaceOption = None,
    data: DataOption = None,
    layout: LayoutOption = None,
    split: Annotated[
        Literal["train", "val", "test", "all"], Option(help="What to score.")
    ] = "test",
    composed: Annotated[
        bool,
        Option("--composed", help="Also score by the option nearest to the run's composed panel."),
    ] = False,
    assignments: DataSetOption = None,
    device: DeviceOption = None,
) -> None:
    """Score a trained run, and put the scoring on record."""
    from raven_platform.cli.training import run_evaluate

    options = options_layer(assignments, data=data, layout=layout)
    run_evaluate(run, workspace, options=options, split=split, composed=composed, device=device)


@app.command()
def solve(
    run: RunArgument,
    file: Annotated[str, Argument(metavar="FILE", help="The .npz of one problem.")],
    workspace: WorkspaceOption = None,
    out: Annotated[str, Option(metavar="FILE", help="The picture to write.")] = "answer.png",
    sample: Annotated[
        int | None,
        Option(metavar="SEED", min=0, max=2**53, help="Compose a sampled panel, not the best."),
    ] = None,
) -> None:
    """Draw a trained run's answer to one problem, and any panel that it composes itself."""
    from raven_platform.cli.solving import run_solve

    run_solve(run, file, workspace, out=out, sample=sample)


@app.command()
def remove(run: RunArgument, workspace: WorkspaceOption = None) -> None:
    """Move a run's results and checkpoints aside, so that its command trains it anew."""
    from raven_platform.cli.training import run_remove

    run_remove(run, workspace)


@app.command()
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
    from raven_platform.cli.reporting import run_report

    run_report(study, Where(workspace, cluster, local), out=out, example=example)


@app.command()
def status(
    workspace: WorkspaceOption = None,
    cluster: ClusterOption = None,
    local: LocalOption = False,
) -> None:
    """Show each study's progress, best runs and failures."""
    from raven_platform.cli.status import run_status

    run_status(Where(workspace, cluster, local))


@app.command()
def ui(
    workspace: WorkspaceOption = None,
    port: Annotated[int, Option(metavar="N", min=1, max=65535, help="On 127.0.0.1.")] = 5000,
    cluster: ClusterOption = None,
    local: LocalOption = False,
) -> None:
    """Bring MLflow up to date with the workspace, and serve its pages."""
    from raven_platform.cli.browsing import run_ui

    run_ui(Where(workspace, cluster, local), port)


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
    with exit_statuses():
        app(prog_name="platform")
