"""A sweep's tables, each a pure function of its rows."""

import json
import statistics
from collections import defaultdict
from collections.abc import Sequence

from raven_reports.schema import Row
from raven_reports.study import StudyRecord
from raven_reports.typeset import Table

_SYMBOLS = {
    "model.codebook_size": "K",
    "model.codebook_weight": "λ",
    "model.temperature": "τ",
}


def percent(fraction: float | None) -> str:
    return "" if fraction is None else f"{100 * fraction:.1f}"


def mean_and_spread(fractions: Sequence[float]) -> str:
    """In per cent, with the sample standard deviation where there is more than one value."""
    if len(fractions) < 2:
        return percent(next(iter(fractions), None))
    return f"{percent(statistics.fmean(fractions))} ± {percent(statistics.stdev(fractions))}"


def heading(key: str) -> str:
    return _SYMBOLS.get(key, key.partition(".")[2])


def setting_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.3g}" if isinstance(value, float) else str(value)


def _params(study: StudyRecord, trial: Row) -> list[str]:
    params = json.loads(trial["params"])
    return [setting_text(params.get(key, "")) for key in study.declaration["space"]]


def _data_name(variant: str) -> str:
    """Our own variants are called generated_<style>, or generated_<style>_<ALANS-style split>."""
    origin, *details = variant.split("_")
    if origin != "generated":
        return variant
    wordings = ("{}-style options", "our reconstruction of ALANS's {} split")
    notes = [wording.format(detail) for wording, detail in zip(wordings, details, strict=False)]
    return f"generated problems ({'; '.join(['not a published dataset', *notes])})"


def _scope(study: StudyRecord) -> str:
    declared = study.declaration
    data = _data_name(study.row["dataset"].partition("@")[0])
    scale = (
        "laptop size" if declared["profile"] == "laptop" else f"the {declared['profile']} profile"
    )
    return f"{declared['solver']} at {scale} on {data}, {', '.join(declared['layouts'].values())}"


def _count(trials: list[Row], n_used: int) -> str:
    """Seeds that gave no figure are shown, never dropped in silence."""
    n_failed = sum(trial["state"] == "failed" for trial in trials)
    n_waiting = len(trials) - n_failed - n_used
    notes = [f"{n} {what}" for n, what in ((n_failed, "failed"), (n_waiting, "unfinished")) if n]
    return f"{n_used} ({', '.join(notes)})" if notes else str(n_used)


def accuracy_table(study: StudyRecord) -> Table | None:
    """The chosen settings by split and layout, as the papers lay it out."""
    trials = study.arms().get(study.row["chosen_arm"])
    if not trials:
        return None
    accuracy: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    for each in study.evaluations:
        if each["dataset"] == study.row["dataset"]:  # the first scoring is the one that counts
            by_layout = accuracy[each["run_id"], each["split"]]
            by_layout.setdefault(each["layout"], each["correct"] / each["n"])
    layouts = study.declaration["layouts"]
    rows = []
    for split, label in (("val", "Validation"), ("test", "Test")):
        runs = [run for trial in trials if (run := accuracy.get((trial["run_id"], split)))]
        columns = [[run[layout] for run in runs if layout in run] for layout in layouts]
        if len(layouts) > 1:
            columns.insert(0, [statistics.fmean(run.values()) for run in runs])
        cells = map(mean_and_spread, columns)
        rows.append([study.declaration["solver"], label, *cells, _count(trials, len(runs))])
    scorings = {(each["run_id"], each["time"]) for each in study.test_scorings()}
    return Table(
        caption=(
            f"Study {study.row['study']}: accuracy (%) of {_scope(study)}. "
            "Mean ± standard deviation over n fresh seeds, for settings chosen on validation. "
            f"Scorings of the test split: {len(scorings)}, "
            f"of {len({run_id for run_id, _ in scorings})} runs."
        ),
        header=["Solver", "Split", *["Average"] * (len(layouts) > 1), *layouts.values(), "n"],
        rows=rows,
        n_text_columns=2,
    )


def candidates_table(study: StudyRecord) -> Table | None:
    arms = study.arms()
    if not arms:
        return None
    rows = []
    for arm, trials in arms.items():
        values = [trial["value"] for trial in trials if trial["state"] == "complete"]
        rows.append(
            [arm, *_params(study, trials[0]), mean_and_spread(values), _count(trials, len(values))]
        )
    chosen = study.row["chosen_arm"]
    return Table(
        caption=(
            "The best search trials, retrained on n fresh seeds: validation accuracy (%), "
            f"mean ± standard deviation. Chosen: {chosen or 'none yet'}."
        ),
        header=["Candidate", *map(heading, study.declaration["space"]), "Validation", "n"],
        rows=rows,
        bold_row=list(arms).index(chosen) if chosen in arms else None,
    )


def search_table(study: StudyRecord, limit: int | None = None) -> Table:
    order = {"complete": 0, "running": 1, "pruned": 2, "failed": 3}
    trials = sorted(
        study.phase("search"), key=lambda trial: (order[trial["state"]], -(trial["value"] or 0))
    )
    return Table(
        caption=(
            f"{'Search' if limit is None else 'The best search'} trials of {_scope(study)}: "
            "validation accuracy (%) on one seed. Late settings had no effect on pruned trials."
        ),
        header=["Trial", "State", *map(heading, study.declaration["space"]), "Steps", "Validation"],
        rows=[
            [
                str(each["number"]),
                each["state"],
                *_params(study, each),
                str(each["step"]),
                percent(each["value"]),
            ]
            for each in trials[:limit]
        ],
        n_text_columns=2,
    )


def chosen_settings(study: StudyRecord) -> list[str]:
    """As KEY=VALUE in full precision, so that `--set` reproduces the very runs."""
    trials = study.arms().get(study.row["chosen_arm"])
    params = json.loads(trials[0]["params"]) if trials else {}
    return [f"{key}={json.dumps(value).strip(chr(34))}" for key, value in params.items()]
