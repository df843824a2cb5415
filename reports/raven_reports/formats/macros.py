"""Write LaTeX macros for the numbers that a paper quotes in prose."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from functools import partial

from raven_reports.analysis.effects import Effect
from raven_reports.analysis.experiment import Experiment, Group, common_count
from raven_reports.formats.latex import latex_text
from raven_reports.formats.naming import Names
from raven_reports.report.captions import magnitude, p_text, percent, points, sd_text, slug

# A command's name can hold letters only, so one command looks up keys that may hold digits.
# Only LaTeX sees which reports a paper inputs together, so it is LaTeX that detects a shared name.
# Each report keeps its numbers under its own digest, and claims the names that lead to it. A
# number that is defined directly under raven/KEY belongs to a report that makes no claim.
_PREAMBLE = r"""% \ravenresult{KEY} prints a number below. An unknown or ambiguous key is an error.
\def\ravenresult#1{\ravenfind#1/\relax{#1}}
\def\ravenfind#1/#2\relax#3{\ifcsname raven-shared/#1\endcsname\ravenambiguous{#3}\else
  \ifcsname raven-owner/#1\endcsname
    \ifcsname raven/#3\endcsname\ravenambiguous{#3}\else
    \ravenprint{raven-\csname raven-owner/#1\endcsname/#2}{#3}\fi
  \else\ravenprint{raven/#3}{#3}\fi\fi}
\def\ravenprint#1#2{\ifcsname#1\endcsname\csname#1\endcsname\else
  \PackageError{raven-platform}{No result is called #2}{See macros.tex.}\fi}
\def\ravenambiguous#1{\PackageError{raven-platform}{Several reports could mean #1}%
  {Add the study's id to its name, as in macros.tex, and input one report of each study.}}
\def\ravenclaim#1{\ifcsname raven-owner/#1\endcsname
  \expandafter\ifx\csname raven-owner/#1\endcsname\ravendigest\else
  \expandafter\gdef\csname raven-shared/#1\endcsname{}\fi\fi
  \expandafter\xdef\csname raven-owner/#1\endcsname{\ravendigest}}
\def\ravenstore#1/#2\relax{\expandafter\gdef\csname raven-\ravendigest/#2/\endcsname}
\begingroup
\def\ravendefine#1{\ravenstore#1\relax}
"""


def macros(experiment: Experiment, effects: Mapping[Group, Effect], names: Names) -> str:
    """Return the text of macros.tex, which defines a key for each of the study's numbers."""
    arms = _keys(arm.name for arm in experiment.declared.arms)
    benchmarks = _keys(each.name for each in experiment.declared.datasets)
    numbers: dict[str, str] = {}
    for group in experiment.groups():
        parts = [arms[group.arm.name]]
        if len(benchmarks) > 1:  # with one dataset, its name adds nothing
            parts.append(benchmarks[group.benchmark.name])
        numbers |= {
            "/".join([*parts, key]): latex_text(text)
            for key, text in _numbers(experiment, group, effects.get(group))
            if text
        }
    digest = hashlib.sha256(repr((names.full, numbers)).encode()).hexdigest()[:16]
    lines = [
        rf"\def\ravendigest{{{digest}}}",
        "% A key may begin with either of these names.",
        *(rf"\ravenclaim{{{name}}}" for name in (names.short, names.full)),
        "",
        *(rf"\ravendefine{{{names.usual}/{key}}}{{{text}}}" for key, text in numbers.items()),
        r"\endgroup",
    ]
    return _PREAMBLE + "\n".join([*lines, ""])


def _keys(names: Iterable[str]) -> dict[str, str]:
    """Give each name a key. Names that would share one are numbered, in their order."""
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
    if not experiment.study.declaration.withholds_test:
        yield from _test_numbers(group, experiment.decimals)
    for column in ("parameters", "flops"):
        if count := common_count(experiment.runs(group.trials), column):
            yield column, magnitude(count)
    signed = partial(points, decimals=experiment.report.decimals)
    if effect:
        yield from {"difference": signed(effect.mean), "verdict": effect.verdict}.items()
    if effect and effect.interval and effect.p is not None:
        yield from zip(("low", "high"), map(signed, effect.interval), strict=True)
        yield "p", p_text(effect.p)


def _test_numbers(group: Group, decimals: int) -> Iterator[tuple[str, str]]:
    score = group.score()
    yield "mean", percent(score.mean, decimals)
    yield "sd", sd_text(score, decimals)
    yield "n", str(score.n)
    if n_left_out := group.left_out()[0]:
        yield "left-out", f"{n_left_out:,}"
    if len(layouts := group.benchmark.layouts) > 1:
        for layout, heading in layouts.items():
            yield f"{slug(heading)}/mean", percent(group.score(layout).mean, decimals)
            yield f"{slug(heading)}/sd", sd_text(group.score(layout), decimals)
