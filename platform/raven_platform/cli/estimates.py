"""Print what a study still needs in runs, time and money, and ask before a dear one starts."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from raven_platform.cli.output import confirm, say, say_facts, say_table
from raven_platform.errors import WorkError
from raven_platform.execution.resources import Placement
from raven_platform.study.study import Study
from raven_reports.formats.table import Table
from raven_reports.report.captions import duration

if TYPE_CHECKING:  # these import torch
    from raven_platform.driver.estimate import Estimate
    from raven_platform.driver.target import Target


def say_estimate(study: Study, estimate: "Estimate", placement: Placement) -> None:
    if study.ablate:
        say_table(_needs_table(estimate))
        say(
            "\nThese are the most; each comparison ends once it is decided.\n"
            if study.adds_seeds
            else ""
        )
    else:
        pruned = "each that is pruned or on hand shortens the time"
        say_facts({"Runs": f"at most {estimate.runs}; {pruned}"})
    for arms in estimate.sharers:
        say_facts({"Shared": f"one first stage a seed for {'; '.join(arms)}"})
    _say_time_and_cost(estimate, placement)
    if estimate.unread:
        say("Some data is not prepared yet, so any earlier runs on it were not recognised.")


def agree_to_cost(target: "Target", study: Study, placement: Placement, yes: bool) -> None:
    """Say what the study will cost. Above the cluster's limit, ask whoever is at the terminal."""
    is_running = target.is_running(study)  # which first refuses a cluster that is down
    estimate = target.estimate(study)
    _say_time_and_cost(estimate, placement)
    limit = target.ask_above
    if limit is None or yes or is_running or not sys.stdin.isatty():
        return
    is_over = (estimate.dollars or 0) > limit
    question = f"That {'is' if is_over else 'may be'} over ${limit:,g} (provider.ask_above). Start?"
    # PGM has 17 times the problems that the stand-ins have, which a recipe in epochs pays for.
    if (is_over or (estimate.by_stand_ins and estimate.dollars)) and not confirm(question):
        raise WorkError("the study was not started.")


@contextmanager
def saying_billing(billing: str | None) -> Iterator[None]:
    """Say what goes on billing, if the block fails or is interrupted."""
    try:
        yield
    except BaseException:
        say_facts({"Billing": billing} if billing else {})
        raise


def rough(number: float) -> str:
    """Give two significant digits, and at most two decimals."""
    return f"{float(f'{number:.2g}'):,.{0 if number >= 9.95 else 1 if number >= 0.995 else 2}f}"


def dollars(amount: float) -> str:
    return f"${amount:.2f}" if amount < 1 else f"${float(f'{amount:.2g}'):,.0f}"


def _say_time_and_cost(estimate: "Estimate", placement: Placement) -> None:
    if estimate.seconds is not None:
        pace = f"at the pace of a few steps on this machine's {estimate.device}"
        time = f"about {duration(estimate.seconds)}, {placement.parallel} at a time"
        say_facts({"Time": f"{time}, {pace if estimate.device else 'by operation counts'}"})
    amounts = [] if estimate.gpu_hours is None else [f"{rough(estimate.gpu_hours)} GPU-hours"]
    amounts += [] if estimate.dollars is None else [dollars(estimate.dollars)]
    if amounts and estimate.tariff:
        cost = f"roughly {' and '.join(amounts)} on {estimate.tariff.machine}"
        if estimate.dollars is None:
            cost += "; for a price, give provider.prices in the cluster's file"
        say_facts({"Cost": cost if placement.on_cluster else f"{cost}, if rented from AWS"})
    if estimate.by_stand_ins:
        say("The data cannot be read from here, so this assumes 10,000 problems a layout.")


def _needs_table(estimate: "Estimate") -> Table:
    needs = estimate.needs.values()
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
        for (arm, need), *counts in zip(estimate.needs.items(), *columns.values(), strict=True)
    ]
    return Table(caption="What it needs:", header=["Arm", *columns, "Training"], rows=rows)
