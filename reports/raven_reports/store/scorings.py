"""Put a scoring on record. The answers of a run's first scoring on a split never change."""

from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from raven_reports.store.results import Results, Scored
from raven_reports.store.rows import Evaluation, Prediction, Run


class ScoreMismatchError(ValueError):
    """A stored score has lost its predictions, and new ones do not add up to it."""


class Outcome(NamedTuple):
    """Holds the scores that follow from the stored predictions, and how a scoring compares."""

    rows: list[Evaluation]
    n_changed: int  # answers of this scoring that differ from the stored ones
    is_first: bool


def has_whole_scoring(results: Results, scored: Scored, n_left_out: int) -> bool:
    """Return whether a score and its predictions are stored, and need no correction.

    `n_left_out` counts the problems of the split that the run trained on.
    """
    rows = results.first_scoring(scored)
    if not (rows and results.has_predictions(scored)):
        return False
    if rows[0].left_out is not None:
        return True
    # Format 1 counted problems that were trained on, and let a later scoring overwrite answers.
    n_correct = sum(each.correct for each in results.predictions(scored))
    return n_correct == sum(row.correct for row in rows) and not n_left_out


def record_scoring(
    results: Results,
    run: Run,
    fresh: list[Prediction],
    measures: dict[str, dict[str, float]],
    n_composed: dict[str, int],
) -> Outcome:
    """Store what the first scoring of these problems lacks. The last two are by layout."""
    scored = Scored(run.run_id, fresh[0].dataset, fresh[0].split)
    # On the run's own training split, the score is its training accuracy, and all problems count.
    if is_training := (scored.dataset, scored.split) == (run.dataset, "train"):
        fresh = [replace(row, trained_on=True) for row in fresh]
    first, stored = results.first_scoring(scored), results.predictions(scored)
    if first and not (stored and _add_up_to(stored, first, is_training)):
        if not _add_up_to(fresh, first, is_training):
            raise ScoreMismatchError(
                f"the predictions of run {run.run_id} are missing or were overwritten, and "
                "scoring it again does not give its stored score. Restore them, or move "
                f"{results.files_of_scoring(scored)} away and repeat the command to replace that "
                "score"
            )
        stored = []
    predictions = [_completed(old, new) for old, new in zip(stored or fresh, fresh, strict=True)]
    if predictions != stored:
        results.put_predictions(scored, predictions)

    n_changed = sum(old.choice != new.choice for old, new in zip(predictions, fresh, strict=True))
    counts, now = _counts(predictions, leaves_out=not is_training), datetime.now(UTC)
    # The composed panels were counted on the problems that are marked now.
    if [bool(x.trained_on) for x in predictions] != [bool(x.trained_on) for x in fresh]:
        n_composed = {}
    rows = [
        Evaluation(
            **scored._asdict(),
            **counts[layout]._asdict(),
            step=run.best_step or 0,
            layout=layout,
            measures=None if n_changed else own,
            time=now,
            composed=n_composed.get(layout),
        )
        for layout, own in measures.items()
    ]
    if not first:
        results.add_scoring(rows)
    elif any(row.left_out for row in rows):
        results.correct_unchecked_scorings(rows)
    return Outcome(rows, n_changed, is_first=not first)


def has_validation_answers(results: Results, scored: Scored, *, composed: bool) -> bool:
    """Return whether all that `record_validation_answers` stores is there."""
    stored = results.prediction_columns(scored, ["target"])
    if stored is None or stored["target"].null_count:
        return False
    return not composed or all(x.composed is not None for x in results.validation(scored.run_id))


def record_validation_answers(
    results: Results, fresh: list[Prediction], n_composed: dict[str, int]
) -> None:
    """Store a run's answers on its own validation. Training has stored the score, so none is added.

    `n_composed`, which is by layout, goes into the rows of that score.
    """
    scored = Scored(fresh[0].run_id, fresh[0].dataset, fresh[0].split)
    stored = results.predictions(scored)
    predictions = [_completed(old, new) for old, new in zip(stored or fresh, fresh, strict=True)]
    if predictions != stored:
        results.put_predictions(scored, predictions)
    own = results.validation(scored.run_id)
    if n_composed and any(row.composed is None for row in own):
        rows = (replace(row, composed=n_composed[row.layout]) for row in own)
        results.put_validation(scored.run_id, rows)


def _completed(old: Prediction, new: Prediction) -> Prediction:
    """Fill in what was not known when the answer was stored."""
    if old.trained_on is None:
        old = replace(old, trained_on=new.trained_on)
    if old.target is None:
        old = replace(
            old, target=new.target, scores=new.scores if old.choice == new.choice else None
        )
    return old


class _Counts(NamedTuple):
    n: int
    correct: int
    left_out: int | None


def _counts(predictions: list[Prediction], *, leaves_out: bool) -> dict[str, _Counts]:
    totals = Counter(row.layout for row in predictions)
    counted = [row for row in predictions if not (leaves_out and row.trained_on)]
    n = Counter(row.layout for row in counted)
    correct = Counter(row.layout for row in counted if row.correct)
    is_known = predictions[0].trained_on is not None
    return {
        layout: _Counts(n[layout], correct[layout], total - n[layout] if is_known else None)
        for layout, total in totals.items()
    }


def _add_up_to(predictions: list[Prediction], scoring: list[Evaluation], is_training: bool) -> bool:
    counts = _counts(predictions, leaves_out=not is_training and scoring[0].left_out is not None)
    return all((row.n, row.correct) == counts[row.layout][:2] for row in scoring)
