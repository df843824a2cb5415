"""LaTeX macros for the numbers that a paper quotes in prose."""

from collections.abc import Iterable, Iterator, Mapping

from raven_reports.effects import Effect
from raven_reports.experiment import Experiment, Group
from raven_reports.typeset.latex import latex_text
from raven_reports.wording import magnitude, p_text, percent, points, slug

# A command's name can hold letters only, so one command looks up keys that may hold digits.
_PREAMBLE = r"""% \ravenresult{KEY} prints a number below. An unknown key is an error.
\providecommand{\ravenresult}[1]{\ifcsname raven/#1\endcsname\csname raven/#1\endcsname\else
  \PackageError{raven-platform}{No result is called #1}{See macros.tex.}\fi}
\providecommand{\ravendefine}[2]{\expandafter\def\csname raven/#1\endcsname{#2}}
"""


def macros(experiment: Experiment, effects: Mapping[Group, Effect]) -> str:
    study = slug(experiment.study.row["study"])
    arms = _keys(arm.name for arm in experiment.arms)
    benchmarks = _keys(each.name for each in experiment.benchmarks)
    lines = [_PREAMBLE]
    for group in experiment.groups():
        # With one dataset, its name adds nothing.
        parts = [
            study,
            arms[group.arm.name],
            *[benchmarks[group.benchmark.name]] * (len(benchmarks) > 1),
        ]
        lines += [
            rf"\ravendefine{{{'/'.join(parts)}/{key}}}{{{latex_text(text)}}}" + "\n"
            for key, text in _numbers(experiment, group, effects.get(group))
            if text
        ]
    return "".join(lines)


def _keys(names: Iterable[str]) -> dict[str, str]:
    """Names that differ only in what a key cannot hold are numbered, in their order."""
    keys: dict[str, str] = {}
    for name in names:
        key, number = slug(name), 1
        while key in keys.values():
            number += 1
            key = f"{slug(name)}-{number}"
        keys[name] = key
    return keys


def _numbers(
    experiment: Experiment, group: Group, effect: Effect | None
) -> Iterator[tuple[str, str]]:
    score = group.score()
    yield from {"mean": percent(score.mean), "sd": percent(score.sd), "n": str(score.n)}.items()
    if len(layouts := group.benchmark.layouts) > 1:
        for layout, heading in layouts.items():
            yield f"{slug(heading)}/mean", percent(group.score(layout).mean)
            yield f"{slug(heading)}/sd", percent(group.score(layout).sd)
    for column in ("parameters", "flops"):
        values = {run[column] for run in experiment.runs(group.trials) if run[column]}
        if len(values) == 1:
            yield column, magnitude(*values)
    if effect:
        yield from {"difference": points(effect.mean), "verdict": effect.verdict}.items()
    if effect and effect.difference and effect.p is not None:
        yield from zip(("low", "high"), map(points, effect.difference.interval), strict=True)
        yield "p", p_text(effect.p)
