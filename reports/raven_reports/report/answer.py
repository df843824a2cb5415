"""Say in a few sentences what a study found. A lead is called real only if its verdict is."""

from collections import Counter
from collections.abc import Mapping

from raven_reports.analysis.effects import Effect
from raven_reports.analysis.experiment import Experiment, Group, Score
from raven_reports.report.captions import (
    arm_name,
    benchmark_name,
    counted,
    labels_note,
    listed,
    percent,
    plain_name,
    points,
    sd_text,
    setting_name,
    setting_text,
    validation_name,
)
from raven_reports.store.declaration import Benchmark

_MOST_DATASETS, _MOST_ARMS = 4, 4  # beyond which they are counted, and not named
_DECIDED = ("better", "worse", "equivalent")


def answer(experiment: Experiment, effects: Mapping[Group, Effect]) -> list[str]:
    """Return a paragraph for a sweep, or one for each of an ablation's datasets."""
    if not experiment.study.is_ablation:
        paragraphs = [_of_sweep(experiment)]
    elif len(_datasets(experiment)) > _MOST_DATASETS:
        paragraphs = [_of_many_datasets(experiment, effects)]
    else:
        paragraphs = [_of_dataset(experiment, each, effects) for each in _datasets(experiment)]
    marks = [each for each in labels_note(experiment.labels()) if each[0] in "".join(paragraphs)]
    return [*paragraphs, *filter(None, [" ".join(marks)])]


def _datasets(experiment: Experiment) -> list[Benchmark]:
    return experiment.benchmarks if experiment.study.scores_test else experiment.validated


def _score_text(experiment: Experiment, score: Score) -> str:
    spread = "" if score.sd is None else f" ± {sd_text(score, experiment.decimals)}"
    return f"{percent(score.mean, experiment.decimals)}{spread}%"


def _of_sweep(experiment: Experiment) -> str:
    study = experiment.study
    trials = counted(len(study.phase("search")), "trial")
    if not (winner := study.winner()):
        return f"After {trials}, no settings are confirmed yet."
    (group,) = experiment.groups()
    settings = (
        f"{setting_name(study, k)} = {setting_text(x)}" for k, x in winner[0].params.items()
    )
    chosen = listed(settings) or study.row.chosen_arm
    sentences = [
        f"After {trials}, the search chose {chosen} for {arm_name(experiment, group.arm)}."
    ]
    scores = {"test": group.score()} if study.scores_test else {}
    scores["validation"] = group.score(validation=True)
    if known := {split: score for split, score in scores.items() if score.n}:
        reached = (f"{_score_text(experiment, x)} on {split}" for split, x in known.items())
        seeds = counted(next(iter(known.values())).n, "fresh seed")
        sentences.append(f"Retrained on {seeds}, it scores {listed(reached)}.")
        split = next(iter(known))
        sentences += _weakest_layout(experiment, group, split, f"On {split} it")
    if len(study.sweep.front) > 1:
        sentences.append(f"It is one of {len(study.sweep.front)} points on the Pareto front.")
    return " ".join(sentences)


def _scores(experiment: Experiment, benchmark: Benchmark) -> dict[Group, Score]:
    groups = (experiment.group(arm, benchmark) for arm in experiment.arms)
    scores = {each: each.score(validation=not experiment.study.scores_test) for each in groups}
    return {group: score for group, score in scores.items() if score.n}


def _leaders(scores: Mapping[Group, Score]) -> list[Group]:
    means = {group: round(score.mean or 0, 10) for group, score in scores.items()}
    return [group for group, mean in means.items() if mean == max(means.values())]


def _of_dataset(
    experiment: Experiment, benchmark: Benchmark, effects: Mapping[Group, Effect]
) -> str:
    split = "test" if experiment.study.scores_test else "validation"
    name_of = benchmark_name if experiment.study.scores_test else validation_name
    where = f"On {name_of(experiment, benchmark)}, " if _datasets(experiment)[1:] else ""
    if not (scores := _scores(experiment, benchmark)):
        return f"{where}{'no' if where else 'No'} arm has a {split} score yet."
    best, *tied = leaders = _leaders(scores)
    names = [arm_name(experiment, each.arm) for each in leaders]
    who = listed(names) if len(names) <= _MOST_ARMS else counted(len(names), "arm")
    verb = "share the highest" if tied else "has the highest" if len(scores) > 1 else "has a"
    reached = f"{_score_text(experiment, scores[best])} over {counted(scores[best].n, 'seed')}"
    if tied:
        reached = f"{percent(scores[best].mean, experiment.decimals)}%"
    sentences = [
        f"{where}{who} {verb} {split} accuracy{',' if len(scores) > 1 else ' of'} {reached}."
    ]
    if not tied:
        sentences += _weakest_layout(experiment, best, split)
    reference = experiment.group(experiment.reference, benchmark)
    if reference in scores and reference not in leaders:
        name, score = (
            arm_name(experiment, reference.arm),
            _score_text(experiment, scores[reference]),
        )
        sentences.append(f"The reference, {name}, has {score}.")
    sentences += _verdicts(experiment, [effects[each] for each in scores if each in effects])
    if n_unscored := len(experiment.arms) - len(scores):
        sentences.append(f"There is no score for {counted(n_unscored, 'other arm')}.")
    return " ".join(sentences)


def _weakest_layout(experiment: Experiment, group: Group, split: str, who: str = "It") -> list[str]:
    means = {
        heading: group.score(name, validation=split == "validation").mean
        for name, heading in group.benchmark.layouts.items()
    }
    known = {heading: mean for heading, mean in means.items() if mean is not None}
    if len(set(known.values())) < 2:
        return []
    weakest = min(known, key=known.__getitem__)
    return [f"{who} is weakest on {weakest}, at {percent(known[weakest], experiment.decimals)}%."]


def _verdicts(experiment: Experiment, effects: list[Effect]) -> list[str]:
    by_words: dict[str, list[Effect]] = {verdict: [] for verdict in _DECIDED}
    for each in sorted(effects, key=lambda each: -each.mean):
        undecided = "not shown to differ" if each.interval else "run on too few seeds to tell"
        by_words.setdefault(each.verdict if each.verdict in _DECIDED else undecided, []).append(
            each
        )
    clauses = []
    for words, some in by_words.items():
        gaps = [points(each.mean, experiment.report.decimals) for each in some]
        who = listed(
            f"{arm_name(experiment, x.group.arm)} ({gap})"
            for x, gap in zip(some, gaps, strict=True)
        )
        if len(some) > _MOST_ARMS:
            who = f"{len(some)} arms ({gaps[-1]} to {gaps[0]})"
        if some:
            clauses.append(f"{who} {'are' if some[1:] else 'is'} {words}")
    reference = plain_name(experiment, experiment.reference)
    return [f"In points against {reference}, {'; '.join(clauses)}."] if clauses else []


def _of_many_datasets(experiment: Experiment, effects: Mapping[Group, Effect]) -> str:
    split = "test" if experiment.study.scores_test else "validation"
    leaders = [_leaders(_scores(experiment, each)) for each in _datasets(experiment)]
    leads = Counter(arm_name(experiment, group.arm) for each in leaders for group in each)
    if not leads:
        return f"No arm has a {split} score yet."
    (first, count), *others = leads.most_common(_MOST_ARMS)
    n_datasets = sum(map(bool, leaders))
    shares = [
        f"{first} has the highest {split} accuracy on {count} of {n_datasets} datasets",
        *(f"{name} on {n}" for name, n in others),
    ]
    ties = ", counting ties for each" if leads.total() > n_datasets else ""
    sentences = [f"{listed(shares)}{ties}."]
    if n_unscored := len(leaders) - n_datasets:
        sentences.append(f"There is no score on {counted(n_unscored, 'other dataset')}.")
    if verdicts := Counter(each.verdict for each in effects.values()):
        counts = listed(f"{n} {verdict}" for verdict, n in verdicts.most_common())
        reference = plain_name(experiment, experiment.reference)
        sentences.append(f"The comparisons with {reference} come out as {counts}.")
    return " ".join(sentences)
