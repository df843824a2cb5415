"""Define `platform sweep`, `ablate` and `stop`."""

import re
import shlex
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from raven_platform.api.studies import load_study, open_target, run_on
from raven_platform.cli.estimates import agree_to_cost, say_estimate, saying_billing
from raven_platform.cli.findings import say_results
from raven_platform.cli.options import (
    ClusterOption,
    DataOption,
    DeviceOption,
    DryRunOption,
    ExecutorOption,
    LayoutOption,
    LocalOption,
    NoTestOption,
    ProfileOption,
    SeedOption,
    SetOption,
    WorkspaceOption,
    command_on,
    named_folders,
    options_layer,
)
from raven_platform.cli.output import say, say_facts
from raven_platform.cli.progress import progress_view
from raven_platform.cluster.discovery import find_clusters
from raven_platform.errors import InputError, WorkError, suggestion
from raven_platform.execution.resources import Device, ExecutorName, default_profile
from raven_platform.study.settings import MAX_TRIALS
from raven_platform.study.setup import Setup
from raven_platform.study.study import Study
from raven_platform.study.yaml_reader import find_study, is_ablation, read_document
from raven_reports.analysis.objectives import ACCURACY
from raven_reports.report.captions import counted, duration, listed, parameter_text, settings_text
from raven_reports.report.warnings import study_failure
from raven_reports.store import Folder
from raven_solvers.solver import Profile

StudyArgument = Annotated[
    str, Argument(metavar="STUDY", help="A YAML file, or a name from `platform list`.")
]
_Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask before a study that costs much.")]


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
    no_test: NoTestOption = False,
    dry_run: DryRunOption = False,
    yes: _Yes = False,
) -> None:
    """Search, confirm on fresh seeds, test once and report. Repeat the command to resume."""
    options = options_layer(
        assignments, data=data, layout=layout, seed=seed, trials=trials, seeds=seeds
    )
    if is_ablation(read_document(file := find_study(study))):
        raise InputError(f"{file} declares arms; run it with `platform ablate`")

    def load(profile: Profile) -> Study:
        loaded = load_study(study, profile=profile, overrides=options)
        return loaded.without_test() if no_test else loaded

    _launch(cache(load), profile, workspace, cluster, local, executor, device, dry_run, yes)


def ablate(
    study: StudyArgument,
    workspace: WorkspaceOption = None,
    data: Annotated[
        list[str] | None,
        Option(
            metavar="[NAME=]DIR|URI",
            help="A dataset's files; with NAME, for that one of the study's datasets.",
            show_default="generated",
        ),
    ] = None,
    layout: LayoutOption = None,
    profile: ProfileOption = None,
    trials: Annotated[
        int | None, Option(metavar="N", help="Search trials for each retuned arm.")
    ] = None,
    seeds: Annotated[
        str | None,
        Option(metavar="N|auto", help="Seeds for each arm; auto adds them until it is decided."),
    ] = None,
    seed: SeedOption = None,
    assignments: SetOption = None,
    executor: ExecutorOption = None,
    device: DeviceOption = None,
    cluster: ClusterOption = None,
    local: LocalOption = False,
    no_test: NoTestOption = False,
    dry_run: DryRunOption = False,
    yes: _Yes = False,
) -> None:
    """Train a study's arms on paired seeds, test, compare and report. Repeat it to resume."""
    folder, folders = named_folders(data or [])
    options = options_layer(
        assignments, data=folder, layout=layout, seed=seed, trials=trials, paired_seeds=seeds
    )
    if not is_ablation(read_document(file := find_study(study))):
        raise InputError(
            f"{file} has no `arms`, `parts` or `factors`; to search it, use `platform sweep`"
        )
    command = shlex.join(["platform", *(word for word in sys.argv[1:] if word != "--dry-run")])

    def load(profile: Profile) -> Study:
        loaded = load_study(study, profile=profile, overrides=options, datasets=folders)
        return replace(loaded.without_test() if no_test else loaded, command=command)

    _launch(cache(load), profile, workspace, cluster, local, executor, device, dry_run, yes)


def stop(
    study: Annotated[
        str | None, Argument(metavar="[STUDY]", help="Which, if several are running.")
    ] = None,
    cluster: ClusterOption = None,
) -> None:
    """Stop a study on a cluster. Its checkpoints stay, and so do the cluster's machines."""
    from raven_platform.cluster.billing import billing_of
    from raven_platform.cluster.jobs import connected

    clusters = [each for each in find_clusters(cluster, local=False) if each.is_up]
    if not clusters:
        raise InputError("no cluster is up. A study on this machine stops with Ctrl-C.")
    with connected(clusters[0]) as jobs:
        running = jobs.running()
        name = study and re.sub(r"\.ya?ml$", "", Path(study).name)
        chosen = [job for job in running if name in (None, running[job])]
        if not running:
            say(f"No study is running on {clusters[0]}.")
        elif study is None and len(running) > 1:
            names = ", ".join(running.values())
            raise InputError(f"several studies are running; name one: {names}")
        elif study is not None and not chosen:
            raise InputError(f"{study} is not running; {suggestion(study, running.values())}")
        for job in chosen:
            jobs.stop(job)
            say(f"Stopped {running[job]}. Repeat its command to go on.")
    if billing := billing_of(clusters[0]):
        say_facts({"Billing": billing})


def _launch(
    load: Callable[[Profile], Study],
    profile: Profile | None,
    workspace: str | None,
    cluster: str | None,
    local: bool,
    executor: ExecutorName | None,
    device: Device | None,
    dry_run: bool,
    yes: bool,
) -> None:
    started = time.monotonic()
    _check_early(load, profile)
    with open_target(workspace, cluster, local, executor, device) as target:
        study = load(profile or default_profile(target.device))
        placement, location = target.place(study), target.location
        _announce(study, f"{target.name}, {placement}", location if target.on_cluster else None)
        for remark in placement.remarks:
            say_facts({"Note": remark})
        if dry_run:
            say_estimate(study, target.estimate(study), placement)
            return
        price = partial(target.price, placement)
        with saying_billing(target.billing):
            if target.on_cluster and (placement.gpus or (target.tariff and target.tariff.worker)):
                agree_to_cost(target, study, placement, yes)
            with progress_view(lambda: target.after_interruption, price) as on_event:
                done = run_on(target, study, on_event)
    folder = Folder.at(location)
    say_results(done.record, folder)
    say()
    facts = {
        "Took": duration(time.monotonic() - started),
        "Report": f"{done.report}/report.html, with report.md, LaTeX, CSV and figures beside it",
        "Parquet": folder / "results",
        "Weights": folder / "checkpoints",
    }
    if target.here != location:
        facts["Copy"] = done.record.results.folder
    if target.on_cluster:
        facts["Tables"] = f"{command_on('report', workspace, cluster, local)} --out DIR"
    say_facts(facts | {"MLflow": command_on("ui", workspace, cluster, local)})
    say_facts({"Billing": target.billing} if target.billing else {})
    if failure := study_failure(done.record):
        raise WorkError(failure)


def _check_early(load: Callable[[Profile], Study], asked: Profile | None) -> None:
    """Tell a fault that both default profiles have now, since choosing one takes seconds."""
    faults = []
    for profile in ("laptop", "gpu"):
        try:
            load(asked or profile)
            return
        except InputError as error:
            faults.append(error)
    if len(set(map(str, faults))) == 1:
        raise faults[0]


def _announce(study: Study, where: str, results: str | None) -> None:
    say_setting(study, where)
    say_facts({"Results": results} if results else {})
    if not study.ablate:
        say_facts({"Study": f"{study.name}: {_budget(study.setup)}"})
        for key, parameter in study.setup.space.parameters.items():
            say(f"{'':11}{key}: {parameter_text(parameter)}")
        return
    seeds = counted(len(study.seeds), "seed")
    if study.adds_seeds:
        seeds = f"as many seeds as it takes, up to {len(study.seeds)}"
    scope = f"{counted(len(study.arms), 'arm')} on {seeds}"
    say_facts({"Study": f"{study.name}: {scope}, compared with {study.reference}"})
    for name, cell in study.arms.items():
        changes = (f"{key}={each}" for key, each in cell.arm.changes.items() if "." in key)
        notes = [cell.setup.solver.name, *changes]
        if cell.arm.sweep:
            notes.append(f"settings of sweep {cell.arm.sweep}")
        if cell.setup.space.parameters:
            notes.append(f"retuned by {_budget(cell.setup)}")
        say(f"{'':11}{name}: {', '.join(notes)}")
    for name, first in study.twins.items():
        say(f"{'':11}{name}: left out, since here it equals {first}")


def say_setting(study: Study, where: str) -> None:
    """Print where a study or a single run is trained, on what, and at which scale."""
    data = (each for cell in study.cells for each in (cell.setup.data, cell.test))
    origins = ", ".join(dict.fromkeys(each.folder or "generated problems" for each in data))
    if not study.ablate and study.setup.data.layouts:
        origins += f" ({', '.join(study.setup.data.layouts)})"
    say_facts({"Runs on": where, "Data": origins, "Profile": study.setup.profile})
    say_facts({} if study.ablate else {"Solver": study.setup.solver.name})


def _budget(setup: Setup) -> str:
    search, confirm = setup.search, setup.confirm
    limits = [counted(n_trials, "trial")] if (n_trials := setup.n_trials) else []
    limits += [f"{duration(3600 * search.hours)} of search"] if search.hours else []
    text = " or ".join(limits)
    if search.sampler == "grid":
        text += f" on a grid of {len(setup.space.grid(MAX_TRIALS) or ())}"
    elif search.sampler != "tpe":
        text += f" by {search.sampler}"
    if search.objectives != (ACCURACY,):
        text += f" for {listed(search.objectives)}"
    if len(search.objectives) > 1:
        text += f", then up to {confirm.candidates} from the front"
    else:
        text += f", then the best {confirm.candidates}"
    changes = f" with {settings_text(setup.confirming, in_full=True)}" if setup.confirming else ""
    return f"{text} on {counted(confirm.seeds, 'fresh seed')}{changes}"
