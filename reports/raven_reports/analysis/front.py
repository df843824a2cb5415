"""Find the Pareto front of a sweep that has several objectives."""

from typing import NamedTuple

from raven_reports.analysis.objectives import Point, Ranking
from raven_reports.store.rows import Trial
from raven_reports.store.study import StudyRecord


class Front(NamedTuple):
    """Holds a sweep's complete trials, and says which of them and of its candidates are best."""

    ranking: Ranking
    searched: list[tuple[Trial, Point]]
    unbeaten: list[tuple[Trial, Point]]  # of those, best first
    confirmed: dict[str, list[Trial]]  # the candidates that stayed on the front, by name


def ranking_of(study: StudyRecord) -> Ranking:
    return Ranking(study.results, study.sweep.objectives)


def front_of(study: StudyRecord) -> Front | None:
    """Return the front, or None for a sweep with one objective or without a complete trial."""
    ranking = ranking_of(study)
    if len(ranking.objectives) == 1:
        return None
    searched = [(x, point) for x in study.phase("search") if (point := ranking.point(x))]
    places = ranking.front({at: point for at, (_, point) in enumerate(searched)})
    arms = study.arms()
    confirmed = {arm: arms[arm] for arm in study.sweep.front if arm in arms}
    return (
        Front(ranking, searched, [searched[at] for at in places], confirmed) if searched else None
    )
