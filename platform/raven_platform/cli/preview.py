"""`--dry-run`: check the data too, and for an ablation say what is left to train."""

from raven_platform.cli.opening import checked_sources
from raven_platform.cli.output import duration, say, say_facts, say_table
from raven_platform.execution.placement import Placement
from raven_platform.study.ablation import Ablation
from raven_platform.study.study import Study
from raven_platform.workspace import Workspace
from raven_reports.folder import Folder, is_uri
from raven_reports.typeset import Table


def preview(study: Study | Ablation, location: str, placement: Placement) -> None:
    if any(map(is_uri, study.folders)):
        return  # a check would download it
    if isinstance(study, Study):
        checked_sources(study)
        return
    import torch

    from raven_platform.ablation.forecast import forecast
    from raven_platform.execution.machine import choose_device

    device = choose_device(None) if placement.gpus else "cpu"
    torch.set_num_threads(placement.cpus)
    ahead = forecast(study, Workspace(Folder.at(location)), torch.device(device))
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
    seconds = sum(each.seconds for each in needs) / placement.parallel / placement.workers
    basis = f"{placement.parallel} at a time, at the pace of a few steps on this machine's {device}"
    say_facts({"Time": f"about {duration(seconds)}, {basis}"})
    if ahead.unread:
        say("Some data is not prepared yet, so any earlier runs on it were not recognised.")
