"""Define `platform train`, `evaluate` and `solve`."""

import os
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from raven_data.families.files import layout_of, read_file
from raven_platform.cli.options import (
    DataOption,
    DataSetOption,
    DeviceOption,
    DryRunOption,
    LayoutOption,
    ProfileOption,
    RunArgument,
    SeedOption,
    SetOption,
    WorkspaceOption,
    options_layer,
)
from raven_platform.cli.output import HEADINGS, say, say_all, say_facts, say_table
from raven_platform.cli.progress import progress_view
from raven_platform.cli.studies import say_setting
from raven_platform.errors import InputError
from raven_platform.execution.resources import choose_device
from raven_platform.workspace.workspace import DEFAULT_WORKSPACE, Workspace
from raven_reports.formats.table import Table
from raven_reports.report.captions import duration
from raven_reports.store import Scored
from raven_reports.tables.run import score_tables


def train(
    solver: Annotated[
        str | None,
        Argument(metavar="[SOLVER]", help="A name from `platform list`, or a plug-in's .py file."),
    ] = None,
    sweep: Annotated[
        str | None,
        Option("--study", metavar="NAME", help="Take the solver, data and settings of its winner."),
    ] = None,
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
    from raven_platform.api.runs import single_run_study, train_study
    from raven_platform.driver.plan import suited_to_its_data

    options = options_layer(assignments, data=data, layout=layout, seed=seed)
    device, workspace = choose_device(device), workspace or DEFAULT_WORKSPACE
    study = single_run_study(solver, sweep, workspace, profile, device, options, test=test)
    say_setting(study, f"this machine, {device}")
    if dry_run:
        suited_to_its_data(study)
        return
    with progress_view() as on_event:
        run = train_study(study, workspace, device, on_event)
    opened = Workspace.existing(workspace)
    rows = opened.results.validation(run.run_id)
    if test:
        rows += opened.results.first_scoring(Scored(run.run_id, run.dataset, "test"))
    say_all(score_tables(run, rows, HEADINGS))
    say()
    trained = f"{run.parameters:,} parameters in {duration(run.train_seconds or 0)}"
    say_facts({"Trained": trained, "Weights": opened.checkpoints / run.run_id})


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
    from raven_platform.runs.evaluating import evaluate_run

    options = options_layer(assignments, data=data, layout=layout)
    opened = Workspace.existing(workspace or DEFAULT_WORKSPACE)
    with progress_view() as on_event:
        rows = evaluate_run(opened, run, options, split, choose_device(device), composed, on_event)
    say_all(score_tables(opened.run(run), rows, HEADINGS, with_total=True))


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
    from raven_platform.runs.evaluating import solve_with
    from raven_platform.runs.loading import find_run

    if not out.lower().endswith(".png"):
        raise InputError(f"--out must end in .png, got {out!r}")
    path, picture = (Path(os.path.expanduser(each)) for each in (file, out))
    if not path.is_file():
        raise InputError(f"{path} is no file; give the .npz of one problem")
    layout = layout_of(path)
    problem = read_file(path, layout)
    opened = Workspace.existing(workspace or DEFAULT_WORKSPACE)
    stored = find_run(opened, run)
    with progress_view() as on_event:
        solution = solve_with(opened, stored, problem, layout, sample, on_event)

    picture.parent.mkdir(parents=True, exist_ok=True)
    solution.drawn(f"{stored.solver} on {layout.column}, {path.name}").save(picture)
    say_facts({"Run": f"{stored.run_id}: {stored.solver}, trained on {stored.dataset}"})
    rows = [[str(option), share] for option, share in enumerate(solution.shares)]
    header, caption = ["Option", "Probability (%)"], f"{layout.column}, {path.name}:"
    say_table(Table(caption=caption, header=header, rows=rows, bold_row=solution.choice))
    say()
    if solution.findings:
        say("\n".join(solution.findings) + "\n")
    say_facts(solution.facts | {"Picture": picture})
