"""Choose a sweep's winner on fresh seeds, because the best trial of a search is partly lucky."""

from functools import partial
from itertools import count, product

from raven_platform.runs.job import Job
from raven_platform.study.setup import Setup
from raven_platform.trials.queue import JobOf
from raven_platform.trials.trial import TrialLog
from raven_reports.analysis.objectives import Ranking
from raven_reports.report.captions import settings_text
from raven_reports.store import Trial


def confirming_trials(log: TrialLog, setup: Setup, job_of: JobOf) -> list[tuple[Trial, Job]]:
    """Plan a trial for each candidate on each fresh seed, and keep those of earlier launches."""
    admitted = (trial for trial in log.trials("search") if setup.space.admits(trial.params))
    best = Ranking(log.results, setup.search.objectives).best(admitted, setup.confirm.candidates)
    arms = {_arm_of(each, setup): each.params | setup.confirming for each in best}
    trials = log.trials("confirm")
    # Keep earlier candidates. Otherwise a new trial with a lucky search score could replace a
    # winner whose confirmed mean is higher.
    arms |= {each.arm: each.params for each in trials if each.arm and setup.confirms(each.params)}
    # Seeds once run always count, so a smaller --seeds cannot pick the lucky ones.
    fresh = range(setup.seed + 1, setup.seed + 1 + setup.confirm.seeds)
    seeds = sorted({*fresh, *(trial.seed for trial in trials if trial.arm in arms)})
    known, numbers = {(x.seed, x.arm) for x in trials}, count(log.next_number("confirm"))
    for seed, arm in product(seeds, arms):
        if (seed, arm) not in known:
            run_id = job_of(arms[arm], seed).spec.run_id
            trial = partial(log.new_trial, phase="confirm", arm=arm, seed=seed, params=arms[arm])
            trials.append(trial(number=next(numbers), run_id=run_id))
    return [(each, job_of(each.params, each.seed)) for each in trials]


def _arm_of(trial: Trial, setup: Setup) -> str:
    """Name a candidate. One that is confirmed with other settings than before is a new one."""
    changes = setup.confirming and f" with {settings_text(setup.confirming, in_full=True)}"
    return f"trial {trial.number}{changes or ''}"


def winners(log: TrialLog, setup: Setup) -> dict[str, list[Trial]]:
    """Return the complete trials of the best candidate, or of each on the front, best first.

    Only those with the most complete trials compete, by their means. Of equal candidates the
    earlier winner stays, or else the search's better one wins.
    """
    ranking = Ranking(log.results, setup.search.objectives)
    ranked = [_arm_of(each, setup) for each in ranking.ordered(log.trials("search"))]
    row = log.results.study(log.study_id)
    by_arm: dict[str, list[Trial]] = {x: [] for x in ((row and row.chosen_arm) or "", *ranked)}
    for trial in log.trials("confirm"):
        if ranking.point(trial) and setup.confirms(trial.params):
            by_arm.setdefault(trial.arm or "", []).append(trial)
    most = max(map(len, by_arm.values()))
    means = {
        arm: mean
        for arm, trials in by_arm.items()
        if len(trials) == most and (mean := ranking.mean(trials))
    }
    return {arm: by_arm[arm] for arm in ranking.front(means)}
