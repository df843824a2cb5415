"""Choose a sweep's winner on fresh seeds, because the best trial of a search is partly lucky."""

import statistics
from functools import partial
from itertools import count, product

from raven_data.cache.dataset import Dataset
from raven_platform.runs.job import Job
from raven_platform.study.setup import Setup
from raven_platform.study.space import Space
from raven_platform.trials.queue import QueueContext
from raven_platform.trials.trial import TrialLog
from raven_reports.store import Trial, best_trials


def confirming_trials(
    context: QueueContext, setup: Setup, dataset: Dataset
) -> list[tuple[Trial, Job]]:
    """Plan a trial for each candidate on each fresh seed, and keep those of earlier launches."""
    log, admits = context.log, setup.space.admits
    best = best_trials(trial for trial in log.trials("search") if admits(trial.params))
    arms = {f"trial {each.number}": each.params for each in best[: setup.confirm.candidates]}
    trials = log.trials("confirm")
    # Keep earlier candidates. Otherwise a new trial with a lucky search score could replace a
    # winner whose confirmed mean is higher.
    arms |= {each.arm: each.params for each in trials if each.arm and admits(each.params)}
    # Seeds once run always count, so a smaller --seeds cannot pick the lucky ones.
    fresh = range(setup.seed + 1, setup.seed + 1 + setup.confirm.seeds)
    seeds = sorted({*fresh, *(trial.seed for trial in trials)})
    known, numbers = {(x.seed, x.arm) for x in trials}, count(log.next_number("confirm"))
    for seed, arm in product(seeds, arms):
        if (seed, arm) not in known:
            run_id = setup.spec(arms[arm], dataset, seed).run_id
            trial = partial(log.new_trial, phase="confirm", arm=arm, seed=seed, params=arms[arm])
            trials.append(trial(number=next(numbers), run_id=run_id))
    return [(x, Job.of(setup, x.params, dataset, x.seed, context.workspace)) for x in trials]


def winning_trials(log: TrialLog, space: Space) -> list[Trial]:
    """Return the complete trials of the candidate with the most of them, then the best mean.

    Of equal candidates the earlier winner stays, or else the search's better one wins.
    """
    ranked = [f"trial {each.number}" for each in best_trials(log.trials("search"))]
    row = log.results.study(log.study_id)
    by_arm: dict[str | None, list[Trial]] = {
        x: [] for x in (row.chosen_arm if row else None, *ranked)
    }
    for trial in log.trials("confirm"):
        if trial.state == "complete" and space.admits(trial.params):
            by_arm.setdefault(trial.arm, []).append(trial)
    return max(
        filter(None, by_arm.values()),
        key=lambda trials: (len(trials), statistics.fmean(each.value or 0 for each in trials)),
        default=[],
    )
