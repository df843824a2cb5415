"""How numbers, settings and the scope of a study are put into words."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from raven_reports.experiment import Arm, Benchmark, Experiment

_SYMBOLS = {
    "model.codebook_size": "K",
    "model.codebook_weight": "λ",
    "model.temperature": "τ",
}
_LABELS = {"rules": ("†", "rule labels"), "objects": ("§", "object labels")}
GENERATED = "generated"
MINUS = "\N{MINUS SIGN}"
DASH = "\N{EN DASH}"


def percent(fraction: float | None) -> str:
    return "" if fraction is None else f"{100 * fraction:.1f}"


def points(difference: float) -> str:
    """A difference of fractions, in signed percentage points."""
    return f"{100 * difference:+z.2f}".replace("-", MINUS)


def p_text(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def magnitude(count: float) -> str:
    """To three digits, such as 41.3k or 1.2G."""
    count = float(f"{count:.3g}")
    power = min(4, (len(str(int(count))) - 1) // 3)
    return f"{count / 1000**power:g}{' kMGT'[power]}".strip()


def span(texts: Sequence[str]) -> str:
    """From the first to the last."""
    return DASH.join(dict.fromkeys([*texts[:1], *texts[-1:]]))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def heading(key: str) -> str:
    return _SYMBOLS.get(key, key.partition(".")[2] or key)


def setting_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def slug(text: str) -> str:
    """Safe in a LaTeX label or \\csname. Greek letters are spelt out."""
    spelt = ""
    for each in unicodedata.normalize("NFKD", text).lower():
        name = unicodedata.name(each, "").replace("LAMDA", "LAMBDA")
        if not unicodedata.combining(each):
            spelt += name.split()[-1].lower() if name.startswith("GREEK SMALL") else each
    return "-".join(re.findall(r"[a-z0-9+-](?:[a-z0-9.+-]*[a-z0-9+-])?", spelt)) or "x"


def marked(name: str, labels: Iterable[str]) -> str:
    return name + "".join(mark for mark, _ in _described(labels))


def arm_name(experiment: Experiment, arm: Arm) -> str:
    return marked(arm.name, experiment.labels(arm))


def labels_note(labels: Iterable[str]) -> list[str]:
    return [f"{mark} Given {kind} as well as the answer." for mark, kind in _described(labels)]


def _described(labels: Iterable[str]) -> list[tuple[str, str]]:
    given = set(labels)
    return [each for label, each in _LABELS.items() if label in given]


def style_of(variant: str) -> str:
    """Our own variants are called generated_<style>, or generated_<style>_<ALANS-style split>."""
    origin, *details = variant.split("_")
    return details[0] if origin == GENERATED and details else variant


def data_name(variants: Iterable[str]) -> str:
    variants = list(dict.fromkeys(variants))
    generated = [each.split("_") for each in variants if each.startswith(GENERATED)]
    names = [each for each in variants if not each.startswith(GENERATED)]
    if generated:
        notes = ["not a published dataset"]
        if styles := dict.fromkeys(f"{each[1]}-style" for each in generated if each[1:]):
            notes.append(f"{' and '.join(styles)} options")
        if splits := dict.fromkeys(each[2] for each in generated if each[2:]):
            which = "splits" if len(splits) > 1 else f"{next(iter(splits))} split"
            notes.append(f"our reconstruction of ALANS's {which}")
        names.append(f"generated problems ({'; '.join(notes)})")
    return " and ".join(names)


def scale_name(experiment: Experiment) -> str:
    profile = experiment.study.declaration["profile"]
    return "at laptop size" if profile == "laptop" else f"in the {profile} profile"


def scope(experiment: Experiment) -> str:
    """Goes into every caption, so that no toy result can pass for a real one."""
    benchmarks = experiment.benchmarks
    data = data_name(
        [
            *(variant for each in benchmarks for variant in (each.train, each.test)),
            *(variant for arm in experiment.arms for variant in arm.trained_on.values()),
        ]
    )
    layouts = {heading: None for each in benchmarks for heading in each.layouts.values()}
    where = ", ".join(layouts) if len(layouts) < 4 else f"{len(layouts)} layouts"
    if data == "PGM" and len(layouts) >= 4:
        where = f"{len(layouts)} regimes"
    subset = "a subset of " if experiment.study.declaration.get("subset") else ""
    return f"{scale_name(experiment)} on {subset}{data}, {where}"


def benchmark_name(benchmark: Benchmark) -> str:
    """With both variants where they differ."""
    if not benchmark.is_transfer:
        return benchmark.name
    train, test = (each.replace("_", " ") for each in (benchmark.train, benchmark.test))
    whole = ", all splits" * (len(benchmark.splits) > 1)
    return f"{benchmark.name} (trained on {train}, scored on {test}{whole})"
