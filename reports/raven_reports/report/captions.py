"""Put numbers, settings and the scope of a study into words."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from raven_reports.analysis.experiment import Experiment, Group, Score
from raven_reports.analysis.objectives import Objective
from raven_reports.published.sizes import is_resized
from raven_reports.store.declaration import Arm, Benchmark, Parameter
from raven_reports.store.presentation import Presentation
from raven_reports.store.rows import variant_of
from raven_reports.store.study import StudyRecord

_SYMBOLS = {
    "model.codebook_size": "K",
    "model.codebook_weight": "λ",
    "model.temperature": "τ",
}
_OBJECTIVES = {
    "accuracy": "Validation accuracy",
    "parameters": "Parameters",
    "flops": "FLOPs",
    "seconds": "Seconds",
}
_LABELS = {"rules": ("†", "rule labels"), "objects": ("§", "object labels")}
MOST_DECIMALS = 3
_MOST_NAMED = 3  # arms or layouts; more are only counted
_ALANS_SPLITS = ("systematicity", "productivity", "localism")
GENERATED = "generated"
PGM_STYLE = "PGM-style"
SETTINGS = ("model.", "train.", "data.")
MINUS = "\N{MINUS SIGN}"
DASH = "\N{EN DASH}"


def percent(fraction: float | None, decimals: int = 1) -> str:
    """Give so many decimals, or as many more as keep a near miss from reading as 0 or 100."""
    if fraction is None:
        return ""
    for n_decimals in range(decimals, MOST_DECIMALS + 1):
        text = f"{100 * fraction:.{n_decimals}f}"
        if not 0 < fraction < 1 or 0 < float(text) < 100:
            return text
    least = 10**-MOST_DECIMALS
    return f"<{least:g}" if fraction < 0.5 else f">{100 - least:g}"


def sd_text(score: Score, decimals: int = 1) -> str:
    """Give the standard deviation in percent, with as many decimals as the mean has."""
    n_decimals = len(percent(score.mean, decimals).partition(".")[2])
    return "" if score.sd is None else f"{100 * score.sd:.{n_decimals}f}"


def points(difference: float, decimals: int | None = None) -> str:
    """Write a difference of fractions in signed percentage points, by default to two decimals."""
    return f"{100 * difference:+z.{2 if decimals is None else decimals}f}".replace("-", MINUS)


def p_text(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def magnitude(count: float) -> str:
    """Write a count to three digits, such as 41.3k or 1.2G."""
    count = float(f"{count:.3g}")
    power = min(4, (len(str(int(count))) - 1) // 3)
    return f"{count / 1000**power:g}{' kMGT'[power]}".strip()


def span(texts: Sequence[str]) -> str:
    """Write the range from the first text to the last, or one text if they are the same."""
    return DASH.join(dict.fromkeys([*texts[:1], *texts[-1:]]))


def counted(count: int, noun: str) -> str:
    """Write a count with its noun, such as "1 run" or "1,200 runs"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def heading(key: str) -> str:
    """Return a setting's symbol in the papers, or else its key without the section."""
    return _SYMBOLS.get(key, key.partition(".")[2] or key)


def objective_name(objective: Objective) -> str:
    return _OBJECTIVES.get(objective.name, objective.name)


def objective_text(objective: Objective, value: float) -> str:
    return magnitude(value) if objective.name in ("parameters", "flops") else f"{value:.4g}"


def setting_text(value: object) -> str:
    """Write a value so that typing it back gives the very same."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(setting_text, value))}]"
    is_short = isinstance(value, float) and float(f"{value:g}") == value
    return f"{value:g}" if is_short else str(value)


def settings_text(settings: Mapping[str, object], *, in_full: bool = False) -> str:
    """List settings with their values, by their headings or `in_full` by their keys."""
    return ", ".join(
        f"{key if in_full else heading(key)}={setting_text(value)}"
        for key, value in settings.items()
    )


def slug(text: str) -> str:
    """Make a name safe in a LaTeX label or \\csname. Greek letters are spelt out."""
    spelt = ""
    for each in unicodedata.normalize("NFKD", text).lower():
        name = unicodedata.name(each, "").replace("LAMDA", "LAMBDA")
        if not unicodedata.combining(each):
            spelt += name.split()[-1].lower() if name.startswith("GREEK SMALL") else each
    return "-".join(re.findall(r"[a-z0-9+-](?:[a-z0-9.+-]*[a-z0-9+-])?", spelt)) or "x"


def marked(name: str, labels: Iterable[str]) -> str:
    """Append a mark to a name for each kind of label that was given beyond the answer."""
    return name + "".join(mark for mark, _ in _described(labels))


def levels_of(arm: str) -> list[str]:
    """Split the name of an arm that `factors` made into the names of its levels."""
    return re.split(r", (?![^\[]*\])", arm)


def display_name(report: Presentation, name: str) -> str:
    """Return the author's name for an arm, a solver or a dataset, or else a tidy form of ours."""
    settings = {
        heading(key): each for key, each in report.names.items() if key.startswith(SETTINGS)
    }

    def level(text: str) -> str:
        key, is_setting, value = text.partition("=")
        if is_setting and key in settings:
            return report.names.get(text, f"{settings[key]}={value}")
        tidy = text.replace("_", " ") if text.startswith(f"{GENERATED}_") else text
        return report.names.get(text, tidy.removesuffix(".py"))

    return report.names.get(name) or ", ".join(map(level, levels_of(name)))


def setting_name(study: StudyRecord, key: str) -> str:
    return study.declaration.report.names.get(key) or heading(key)


def plain_name(experiment: Experiment, named: Arm | Benchmark) -> str:
    return display_name(experiment.report, named.name)


def arm_name(experiment: Experiment, arm: Arm) -> str:
    return marked(plain_name(experiment, arm), experiment.labels(arm))


def labels_note(labels: Iterable[str]) -> list[str]:
    """Explain the marks that `marked` gives for these labels."""
    return [f"{mark} Given {kind} as well as the answer." for mark, kind in _described(labels)]


def _described(labels: Iterable[str]) -> list[tuple[str, str]]:
    given = set(labels)
    return [each for label, each in _LABELS.items() if label in given]


def style_of(variant: str) -> str:
    """Return the style of a generated variant, or a published variant's own name.

    Our own variants are called generated_<style>, or generated_<style>_<generalization>.
    PGM-style ones end in _distraction-<share> instead, if that is not the usual one.
    """
    origin, *details = variant.split("_")
    return details[0] if origin == GENERATED and details else variant


def listed(names: Iterable[str]) -> str:
    """Join names as in "a, b and c"."""
    *others, last = list(names) or [""]
    return f"{', '.join(others)} and {last}" if others else last


def data_name(variants: Iterable[str]) -> str:
    variants = list(dict.fromkeys(variants))
    ours = [each.split("_") for each in variants if each.startswith(GENERATED)]
    generated = [each for each in ours if PGM_STYLE not in each]
    names = [each for each in variants if not each.startswith(GENERATED)]
    if pgm_style := [each for each in ours if PGM_STYLE in each]:
        shares = [each[2].partition("-")[2] if each[2:] else "as usual" for each in pgm_style]
        note = "" if shares == ["as usual"] else f"; distraction {listed(shares)}"
        names.append(f"generated {PGM_STYLE} problems (our reconstruction, and not PGM{note})")
    if generated:
        styles = dict.fromkeys(f"{each[1]}-style" for each in generated if each[1:])
        held_out = list(dict.fromkeys(each[2] for each in generated if each[2:]))
        copied = [
            f"{owner}'s {noun}s" if len(own) > 1 else f"{owner}'s {own[0]} {noun}"
            for owner, noun, own in (
                ("ALANS", "split", [each for each in held_out if each in _ALANS_SPLITS]),
                ("A-I-RAVEN", "regime", [each for each in held_out if each not in _ALANS_SPLITS]),
            )
            if own
        ]
        name = " ".join(filter(None, [GENERATED, listed(styles), "problems"]))
        names.append(f"{name} in our reconstruction of {listed(copied)}" if copied else name)
    return listed(names)


def scope(experiment: Experiment, groups: Iterable[Group] | None = None) -> str:
    """Describe test scores in full: those of these groups, or by default of all."""
    groups = list(experiment.groups() if groups is None else groups)
    return ", ".join(filter(None, [_tested_on(experiment, groups), scale_name(experiment, groups)]))


def score_scope(experiment: Experiment, groups: Iterable[Group] | None = None) -> str:
    """Describe the same for a caption.

    A float stands alone in a paper, so each names its data, lest a toy result pass for a real one.
    """
    groups = list(experiment.groups() if groups is None else groups)
    return _with_toy_scale(_tested_on(experiment, groups), scale_name(experiment, groups))


def _tested_on(experiment: Experiment, groups: list[Group]) -> str:
    if not groups:
        return ""
    study, tested = experiment.study, [each.benchmark.test for each in groups]
    text = _data(study, tested, _layouts(groups))
    if _trained(groups) != tested:
        subset = "a subset of " if _is_cut(study, _trained(groups)) else ""
        text += f", after training on {subset}{data_name(_trained(groups))}"
    return text


def _with_toy_scale(data: str, scale: str) -> str:
    """Only the laptop profile makes toys of the models, so a caption names no other."""
    scale = scale.partition(" (")[0]
    return ", ".join(filter(None, [data, scale if "laptop" in scale else ""]))


def training_scope(experiment: Experiment) -> str:
    """Describe what comes from training and validation, in which test data has no part."""
    groups = list(experiment.groups())
    data = _data(experiment.study, _trained(groups), _layouts(groups))
    return _with_toy_scale(data, scale_name(experiment, groups))


def search_scope(experiment: Experiment) -> str:
    """Describe the sweeps behind a study, whose data and sizes need not be the study's own."""
    sweeps = [sweep for _, sweep in experiment.searches()]
    resized = {
        is_resized(each.sweep.solver, each.sweep.profile, settings)
        for each in sweeps
        for settings in _searched_settings(each)
    }
    variants = [variant_of(each.row.dataset) for each in sweeps]
    layouts = [heading for each in sweeps for heading in each.sweep.layouts.values()]
    cut = next((each for each in sweeps if each.sweep.subset), sweeps[0])
    return _with_toy_scale(_data(cut, variants, layouts), _scale(experiment.study, resized, ""))


def scale_name(experiment: Experiment, groups: Iterable[Group]) -> str:
    """Say "at laptop size" only if every model has the size that this profile gives it."""
    study = experiment.study
    by_arm: dict[Arm, set[bool | None]] = {}
    for group in groups:
        declared = group.arm.settings | group.arm.changes
        known = [declared | run.config.settings for run in experiment.runs(group.trials)] or (
            [declared] if study.is_ablation else _searched_settings(study)
        )
        by_arm.setdefault(group.arm, set()).update(
            is_resized(group.arm.solver, study.declaration.profile, each) for each in known
        )
    names = [plain_name(experiment, arm) for arm, found in by_arm.items() if True in found]
    which = listed(names) if len(names) <= _MOST_NAMED else counted(len(names), "arm")
    return _scale(study, set().union(*by_arm.values()), f"with {which} resized")


def _scale(study: StudyRecord, resized: set[bool | None], remark: str) -> str:
    profile = study.declaration.profile
    if profile == "laptop" and resized == {False}:
        return "at laptop size"
    name = f"in the {profile} profile"
    return f"{name} ({remark})" if True in resized else name


def _searched_settings(sweep: StudyRecord) -> list[dict[str, object]]:
    declared = sweep.sweep
    fixed = {f"data.{key}": each for key, each in declared.data.items()}
    fixed |= declared.fixed
    return [fixed | trial.params for trial in sweep.trials] or [fixed]


def _trained(groups: list[Group]) -> list[str]:
    return [each.train for each in groups]


def _layouts(groups: list[Group]) -> list[str]:
    return [heading for each in groups for heading in each.benchmark.layouts.values()]


def _data(study: StudyRecord, variants: list[str], layouts: list[str]) -> str:
    subset = "a subset of " if _is_cut(study, variants) else ""
    return f"on {subset}{data_name(variants)} ({_where(variants, layouts)})"


def _is_cut(study: StudyRecord, variants: list[str]) -> bool:
    """Tell whether these variants were cut to a subset.

    Only a folder can be cut, so with several kinds of data the generated ones are whole.
    """
    kinds = set(variants)
    if study.is_ablation:
        kinds.update(each.test for each in study.ablation.datasets)
    has_other_folder = not all(each.startswith(GENERATED) for each in kinds)
    is_generated = all(each.startswith(GENERATED) for each in variants)
    return study.declaration.subset and not (is_generated and has_other_folder)


def _where(variants: list[str], layouts: list[str]) -> str:
    layouts = list(dict.fromkeys(layouts))
    if len(layouts) <= _MOST_NAMED:
        return ", ".join(layouts)
    has_regimes = set(map(style_of, variants)) <= {"PGM", PGM_STYLE}
    return counted(len(layouts), "regime" if has_regimes else "layout")


def benchmark_name(experiment: Experiment, benchmark: Benchmark) -> str:
    """Name a dataset, with the variants that are trained on and scored if they differ."""
    name = plain_name(experiment, benchmark)
    if not benchmark.is_transfer or benchmark.name in experiment.report.names:
        return name
    train, test = (each.replace("_", " ") for each in (benchmark.train, benchmark.test))
    facts = [f"trained on {train}"]
    if test != name:
        facts.append(f"scored on {test}")
    if len(benchmark.splits) > 1:
        facts.append("all splits")
    return f"{name} ({', '.join(facts)})"


def validation_name(experiment: Experiment, benchmark: Benchmark) -> str:
    """Name the data of a dataset's validation, which is the data that it trains on."""
    name = plain_name(experiment, benchmark)
    if benchmark.train == benchmark.test:
        return name
    return f"{benchmark.train.replace('_', ' ')} (the training data for {name})"


def parameter_text(parameter: Parameter) -> str:
    """Put a parameter's range and conditions into words."""
    choices = (setting_text(x) if isinstance(x, tuple) else str(x) for x in parameter.choices)
    text = f"one of {', '.join(choices)}"
    if not parameter.choices:
        text = f"{parameter.low:g} to {parameter.high:g}{', log scale' if parameter.log else ''}"
        text += f", in steps of {parameter.step:g}" if parameter.step else ""
    conditions = (f"{key} is {' or '.join(map(str, x))}" for key, x in parameter.when.items())
    return ", when ".join([text, *conditions])


def duration(seconds: float) -> str:
    """Put a span of time into words."""
    minutes = round(seconds / 60)
    if seconds < 90:
        return f"{seconds:.0f} s"
    if minutes > 72 * 60:
        return f"{minutes / 60 / 24:,.0f} days"
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60} min"
