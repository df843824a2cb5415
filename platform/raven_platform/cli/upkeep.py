"""Define `platform merge`, `remove` and `clean`."""

from enum import StrEnum
from itertools import groupby
from typing import Annotated, cast, get_args

from rich.filesize import decimal
from typer import Argument, Option

from raven_data.cache.location import cache_folder
from raven_platform.api import upkeep
from raven_platform.api.calls import location_of
from raven_platform.cli.options import command_on
from raven_platform.cli.output import confirm, say, say_facts, say_notice, say_table
from raven_platform.workspace.cleaning import Rebuildable
from raven_platform.workspace.removing import Removal, plan_removal
from raven_platform.workspace.workspace import DEFAULT_WORKSPACE, Workspace
from raven_reports.formats import Table
from raven_reports.report.captions import counted
from raven_reports.store import Folder

_N_NAMED = 5
# These commands change the workspace, so they never take a cluster's unasked.
_Workspace = Annotated[
    str | None,
    Option(metavar="DIR|URI", help="The workspace to change.", show_default="./workspace"),
]
_Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask first.")]
_DryRun = Annotated[bool, Option("--dry-run", help="Show what would be done, and stop.")]
_Kept = StrEnum("_Kept", list(get_args(Rebuildable)))  # type: ignore[misc]  # Typer lists no Literal
_CONSEQUENCES = {
    (
        "run",
        "uses",
    ): "These studies use it. Their reports lack it until their commands are repeated",
    ("run", "starts from"): "These start from its weights. They need it to be trained or scored",
    ("run", "shares a first stage"): "These share its first stage, which goes too. They keep their "
    "results, so remove them as well if that stage is in doubt",
    (
        "study",
        "tuned",
    ): "These take their settings from it. Their reports will no longer count that "
    "tuning, and an arm that names it cannot be run",
    ("study", "uses"): "These use some of its runs, which stay",
    ("study", "starts from"): "These start from some of its runs, which stay",
}


def merge(
    other: Annotated[
        str, Argument(metavar="OTHER", help="A workspace or a packed copy. It is only read.")
    ],
    workspace: _Workspace = None,
    dry_run: _DryRun = False,
) -> None:
    """Add another workspace's studies, runs and weights. No stored result changes."""
    location = location_of(workspace) or DEFAULT_WORKSPACE
    merged = upkeep.merge(other, workspace=location, dry_run=dry_run)
    say_facts({"From": Folder.at(other), "Into": Folder.at(location)})
    checkpoints = f"{decimal(merged.n_bytes)} of checkpoints"
    say_facts({"Runs": f"{len(merged.run_ids):,} new or further on, with {checkpoints}"})
    say_facts({"Test": f"{counted(merged.n_test_scorings, 'more scoring')} on record"})
    if rows := [[each.name, each.study_id, each.fate] for each in merged.studies]:
        header = ["Study", "Id", "Is"]
        say_table(Table(caption="Their studies:", header=header, rows=rows, n_text_columns=3))
    if any(each.fate == "kept apart" for each in merged.studies):
        say("\nA study is kept apart, under a new name, if each copy has trials of its own.")
    if ids := merged.differing_run_ids:
        say(
            f"\nBoth workspaces trained {counted(len(ids), 'run')}, with different results: "
            f"{_some(ids)}. Yours stay, and stand in for theirs in their studies too."
        )
    if ids := merged.weightless_run_ids:
        say(f"\nNo weights come with {counted(len(ids), 'run')}. Reports need none.")
    if merged.plugins:
        say(f"\nTheir plug-ins are not run or trusted: {_some(merged.plugins)}.")
    if dry_run:
        say("\nNothing was written.")
    elif any(each.fate != "already here" for each in merged.studies):
        say(f"\n`{command_on('report', workspace, None, False)}` writes the reports anew.")


def remove(
    name: Annotated[
        str,
        Argument(metavar="RUN|STUDY", help="A run's id or its start, or a study's name or id."),
    ],
    workspace: _Workspace = None,
    yes: _Yes = False,
    dry_run: _DryRun = False,
) -> None:
    """Move a run or a study into removed/, after showing what depends on it."""
    opened = Workspace.existing(location_of(workspace) or DEFAULT_WORKSPACE)
    plan = plan_removal(opened, name)
    _say_removal(plan, opened)
    if dry_run or not (yes or confirm(f"Remove this {plan.kind}?")):
        say("\nNothing was removed.")
        return
    done = upkeep.remove_as_planned(opened, plan, say_notice)
    say(f"\nMoved it to {done.folder}. Delete that folder to free its space.")
    if plan.kind == "run":
        say("Repeat the command that made the run to train it anew.")


def _say_removal(plan: Removal, workspace: Workspace) -> None:
    facts: dict[str, object] = {
        plan.kind.title(): f"{plan.id}  {plan.name}",
        "In": workspace.folder,
    }
    if plan.kind == "study":
        facts["Runs"] = f"{len(plan.run_ids):,} to go with it, {len(plan.kept_run_ids):,} to stay"
    if plan.n_test_scorings:
        facts["Test"] = f"{counted(plan.n_test_scorings, 'scoring')}, which reports still count"
    say_facts(facts)
    for relation, members in groupby(plan.dependents, key=lambda each: each.relation):
        say(f"\n{_CONSEQUENCES[plan.kind, relation]}:")
        for each in members:
            say(f"  {each.kind} {each.id}  {each.name}")
    if not plan.dependents:
        say("\nNothing else depends on it.")


def clean(
    workspace: _Workspace = None,
    keep: Annotated[
        list[_Kept] | None, Option(help="A kind that is not to be freed. Repeatable.")
    ] = None,
    yes: _Yes = False,
    dry_run: _DryRun = False,
) -> None:
    """Show the disk use of the workspace and the cache, and free what can be rebuilt."""
    kept = [cast(Rebuildable, str(each)) for each in keep or ()]
    uses = upkeep.clean(workspace=workspace, keep=kept, dry_run=True)
    n_bytes, n_freed = sum(x.n_bytes for x in uses), sum(x.n_freed for x in uses)
    rows = [
        [x.kind, x.description, decimal(x.n_bytes), decimal(x.n_freed) if x.n_freed else ""]
        for x in uses
    ]
    table = Table(
        caption=f"Disk use of {Folder.at(workspace or DEFAULT_WORKSPACE)} and {cache_folder()}:",
        header=["Kind", "Holds", "Size", "To free"],
        rows=[*rows, ["all", "", decimal(n_bytes), decimal(n_freed)]],
        n_text_columns=2,
        bold_row=len(rows),
    )
    say_table(table)
    if any(each.n_freed for each in uses if each.kind in get_args(Rebuildable)):
        say("\nWhat is freed is prepared or trained again if it is needed. --keep spares a kind.")
    if dry_run or not (yes or (n_freed and confirm(f"Free {decimal(n_freed)}?"))):
        say("\nNothing was freed.")
        return
    freed = sum(each.n_freed for each in upkeep.clean(workspace=workspace, keep=kept))
    say(f"\nFreed {decimal(freed)}.")


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _N_NAMED:,} more" if len(names) > _N_NAMED else ""
    return ", ".join(names[:_N_NAMED]) + more
