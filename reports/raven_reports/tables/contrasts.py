"""Tabulate two studies side by side, for a terminal."""

from collections.abc import Iterator, Sequence
from typing import Any

from raven_reports.analysis.contrasts import Basis, Contrast
from raven_reports.analysis.experiment import Experiment, Group, Score
from raven_reports.formats.table import Table, stacked
from raven_reports.report.captions import (
    arm_name,
    counted,
    labels_note,
    p_text,
    percent,
    points,
    scope,
    sd_text,
    setting_text,
)

_BASES: dict[Basis, str] = {
    "seeds and problems": "test accuracy (%), paired by seed and by problem",
    "problems": "test accuracy (%), paired by problem only, since the seeds differ",
    "other problems": "test accuracy (%) on different problems, so no difference is given",
    "no predictions": "test accuracy (%); predictions are missing, so no difference is given",
    "validation": "validation accuracy (%), since one side has no test score; it is optimistic, "
    "and no difference is given",
}
_OF_A_DIFFERENCE = "Δ", "95% interval", "p (Holm)", "Verdict"


def contrast_tables(
    first: Experiment, second: Experiment, contrasts: Sequence[Contrast]
) -> Iterator[str | Table]:
    """Yield the two studies, their scores, and for a single pair how its settings differ."""
    labels: set[str] = set()
    varying = []  # the arms' names, of each side that has several
    for side, (letter, it) in enumerate(zip("AB", (first, second), strict=True)):
        groups = [each.groups[side] for each in contrasts]
        names = [arm_name(it, group.arm) for group in groups]
        labels.update(*(it.labels(group.arm) for group in groups))
        only = f"{names[0]} of " if len(set(names)) == 1 else ""
        varying += [] if only else [names]
        yield f"{letter}: {only}{it.study.name} ({it.study.study_id[:8]}), {scope(it, groups)}"
    by_heading: dict[str, list[list[str]]] = {}
    for index, each in enumerate(contrasts):
        name = varying[0][index] if varying else ""
        by_heading.setdefault(_heading(each), []).append(_row(name, each))
    rows, blocks = stacked(list(by_heading.items()))
    notes = ["Scores are the mean ± standard deviation, over n seeds."]
    if is_subtracted := any(each.mean is not None for each in contrasts):
        n_tested = sum(each.p is not None for each in contrasts)
        notes.append("Δ is B minus A, in points.")
        notes.append(
            "Its interval takes seeds and test problems as random, and the verdict follows Holm's "
            f"correction over {counted(n_tested, 'comparison')}. Inconclusive does not mean equal."
            if n_tested
            else "An interval needs two seeds."
        )
        if first.declared.rounds or second.declared.rounds:
            notes.append("With `seeds: auto`, scores decided when to stop, which this ignores.")
    table = Table(
        caption="B against A:",
        header=["Arm", "A", "B", "n", *_OF_A_DIFFERENCE],
        rows=rows,
        blocks=blocks,
        notes=[*notes, *labels_note(labels)],
    )
    if not varying:
        table = table.without("Arm")
    yield table if is_subtracted else table.without(*_OF_A_DIFFERENCE)
    if len(contrasts) == 1:
        yield from _settings_table(first, second, contrasts[0])


def contrast_row(contrast: Contrast) -> dict[str, Any]:
    """Return the unrounded numbers of one comparison, with accuracies as fractions."""
    row: dict[str, Any] = {}
    for letter, group, score in zip("ab", contrast.groups, contrast.scores, strict=True):
        own = {"arm": group.arm.name, "dataset": group.benchmark.name}
        counts = {"n": score.n, "mean": score.mean, "sd": score.sd}
        row |= {f"{name}_{letter}": value for name, value in (own | counts).items()}
    low, high = contrast.difference.interval if contrast.difference else (None, None)
    return row | {
        "basis": contrast.basis,
        "n_pairs": contrast.n_pairs,
        "left_out": contrast.n_left_out,
        "difference": contrast.mean,
        "low": low,
        "high": high,
        "p": contrast.p,
        "verdict": contrast.verdict,
    }


def _heading(contrast: Contrast) -> str:
    def data(group: Group) -> str:
        layouts = list(group.benchmark.layouts.values())
        where = ", ".join(layouts) if len(layouts) < 4 else counted(len(layouts), "layout")
        return f"{group.benchmark.name} ({where})"

    text = f"{' / '.join(dict.fromkeys(map(data, contrast.groups)))}: {_BASES[contrast.basis]}."
    if contrast.n_left_out:
        text += f" Left out of both, as trained on: {counted(contrast.n_left_out, 'problem')}."
    return text


def _row(name: str, contrast: Contrast) -> list[str]:
    delta = "" if contrast.mean is None else points(contrast.mean)
    if 0 < contrast.n_pairs < max(each.n for each in contrast.scores):
        delta += f" (n={contrast.n_pairs})"
    interval = contrast.difference.interval if contrast.difference else ()
    return [
        name,
        *map(_score_text, contrast.scores),
        "/".join(dict.fromkeys(map(_seeds_text, contrast.scores))),
        delta,
        f"[{','.join(map(points, interval))}]" if interval else "",
        "" if contrast.p is None else p_text(contrast.p),
        contrast.verdict or "",
    ]


def _score_text(score: Score) -> str:
    return percent(score.mean) + ("" if score.sd is None else f"±{sd_text(score)}")


def _seeds_text(score: Score) -> str:
    return f"{score.n} ({score.n_failed} failed)" if score.n_failed else str(score.n)


def _settings_table(first: Experiment, second: Experiment, contrast: Contrast) -> Iterator[Table]:
    runs = [it.runs(x.trials) for it, x in zip((first, second), contrast.groups, strict=True)]
    if not all(runs):
        return
    one, other = (
        {"solver": x[0].solver, "data": x[0].dataset} | x[0].config.settings for x in runs
    )
    rows = [
        [key, setting_text(one[key]), setting_text(other[key])]
        for key in one
        if key in other and one[key] != other[key]
    ]
    if rows:
        caption = "The settings that both have, and that differ:"
        yield Table(caption=caption, header=["Setting", "A", "B"], rows=rows, n_text_columns=3)
