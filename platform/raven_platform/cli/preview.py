"""`--dry-run`: check the data too, and say what is to train and for how long."""

from raven_platform.cli.opening import with_sources
from raven_platform.cli.output import duration, say, say_facts, say_table
from raven_platform.execution.placement import Device, Placement
from raven_platform.study.ablation import Ablation
from raven_platform.study.study import Study
from raven_platform.workspace import Workspace
from raven_reports.formats import Table
from raven_reports.store.folder import Folder, is_uri


def preview(study: Study | Ablation, location: str, placement: Placement) -> None:
    if any(map(is_uri, study.folders)):
        return  # a check would download it
    import torch

    from raven_platform.execution.machine import choose_device

    device = choose_device(None) if placement.gpus else "cpu"
    torch.set_num_threads(placement.cpus)
    if isinstance(study, Study):
        _preview_sweep(study, placement, device)
    else:
        _preview_ablation(study, location, placement, device)


def _preview_sweep(study: Study, placement: Placement, device: Device) -> None:
    from raven_platform.ablation.forecast import seconds_of_a_trial

    study, sources = with_sources(study)
    if device == "cpu" and study.profile in ("gpu", "paper"):
        say_facts({"Time": f"not estimated; for the {study.profile} profile, ask on a GPU machine"})
        return
    n_runs = study.search.trials + study.confirm.candidates * study.confirm.seeds
    seconds = n_runs * seconds_of_a_trial(study, sources, device)
    say_facts({"Runs": f"at most {n_runs}; each that is pruned or on hand shortens the time"})
    _say_time(seconds, placement, device)


def _preview_ablation(study: Ablation, location: str, placement: Placement, device: Device) -> None:
    from raven_platform.ablation.forecast import forecast

    ahead = forecast(study, Workspace(Folder.at(location)), device)
    needs = ahead.needs.values()
    columns = {
        "Runs": [each.on_hand + each.missing for each in needs],
        "On hand": [each.on_hand for each in needs],
        "To train": [each.missing for each in needs],
        "Late stage only": [each.continued for each in needs],
        "To retune": [each.tuning for each in needs],
    }
    columns = {name: counts for name, counts in columns.items() if any(counts) or "hand" in name}
    rows = [
        [arm, *map(str, counts), duration(need.seconds)]
        for (arm, need), *counts in zip(ahead.needs.items(), *columns.values(), strict=True)
    ]
    say_table(Table(caption="What it needs:", header=["Arm", *columns, "Training"], rows=rows))
    say()
    for arms in ahead.sharers:
        say_facts({"Shared": f"one first stage a seed for {'; '.join(arms)}"})
    _say_time(sum(each.seconds for each in needs), placement, device)
    if ahead.unread:
        say("Some data is not prepared yet, so any earlier runs on it were not recognised.")


def _say_time(training_seconds: float, placement: Placement, device: Device) -> None:
    seconds = training_seconds / placement.parallel / placement.workers
    basis = f"{placement.parallel} at a time, at the pace of a few steps on this machine's {device}"
    say_facts({"Time": f"about {duration(seconds)}, {basis}"})
