"""Score a trained run. Every scoring goes on record, and the first one's answers never change."""

import json
import uuid
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime

import torch

from raven_data.cache.dataset import Dataset
from raven_data.problem import Split
from raven_data.records import rule_labels
from raven_platform.errors import WorkError
from raven_platform.stored_runs import model_of
from raven_platform.workspace import Workspace
from raven_reports.store.results import Results
from raven_reports.store.schema import Row
from raven_solvers.composing import NearestToComposed
from raven_solvers.model import Model
from raven_solvers.training.scoring import Answers, NotFiniteError, score
from raven_solvers.training.streams import seeded_globals, stream_seed


class ScoringError(WorkError):
    """One run cannot be scored. Others still can."""


@dataclass(frozen=True)
class Evaluation:
    rows: list[Row]  # of `evaluations`, which follow from the stored predictions
    n_changed: int  # answers of this scoring that differ from the stored ones
    is_first: bool


def key_of(run_id: str, dataset: Dataset, split: Split) -> str:
    return f"{run_id}-{dataset.fingerprint}-{split}"


def first_scoring(results: Results, key: str) -> list[Row]:
    """Return the rows of `evaluations` that count for a run on one split of a dataset."""
    rows = results.rows("evaluations", key)
    first = min((row["time"] for row in rows), default=None)
    return [row for row in rows if row["time"] == first]


def count_composed(
    workspace: Workspace, run: Row, dataset: Dataset, split: Split, device: torch.device
) -> list[int]:
    """By layout, the problems whose right option is the nearest to the run's composed panel."""
    model = NearestToComposed(model_of(workspace, run, device))
    return [each.counts[1] for each in _answers(model, run, dataset, split, device)]


def evaluate(
    workspace: Workspace,
    run: Row,
    dataset: Dataset,
    split: Split,
    device: torch.device,
    *,
    is_marked: bool = True,
) -> Evaluation:
    """Score the run's best weights, and store whatever its first scoring on these problems lacks.

    `is_marked` says whether the dataset is marked with the problems that the run trained on.
    """
    results, key = workspace.results, key_of(run["run_id"], dataset, split)
    answers = _answers(model_of(workspace, run, device), run, dataset, split, device)
    scoring = {"run_id": run["run_id"], "dataset": dataset.name, "split": split}
    # On the run's own training split, the score is its training accuracy, and all problems count.
    is_training = (dataset.name, split) == (run["dataset"], "train")
    fresh = [scoring | row for each in answers for row in _predictions(each)]
    if is_training or not is_marked:
        fresh = [row | {"trained_on": is_training or None} for row in fresh]

    first, stored = first_scoring(results, key), results.get("predictions", key)
    if first and not (stored and _give(stored, first, is_training)):
        if not _give(fresh, first, is_training):
            raise ScoringError(
                f"the predictions of run {run['run_id']} are missing or were overwritten, and "
                "scoring it again does not give its stored score. Restore them, or move "
                f"{results.folder}/*/{key}* away and repeat the command to replace that score"
            )
        stored = []
    predictions = [
        old if old["trained_on"] is not None else old | {"trained_on": new["trained_on"]}
        for old, new in zip(stored or fresh, fresh, strict=True)
    ]
    if predictions != stored:
        results.put("predictions", key, predictions)

    n_changed = sum(
        old["choice"] != new["choice"] for old, new in zip(predictions, fresh, strict=True)
    )
    counts = _counts(predictions, leaves_out=not is_training)
    scoring |= {"step": run["best_step"], "time": datetime.now(UTC)}
    rows = [
        scoring
        | counts[each.part.layout]
        | {"measures": None if n_changed else json.dumps(each.measures)}
        for each in answers
    ]
    if not first:
        put_scoring(results, key, rows)
    elif any(row["left_out"] for row in rows):
        _leave_out(results, key, rows)
    return Evaluation(rows, n_changed, is_first=not first)


def put_scoring(results: Results, key: str, rows: list[Row]) -> None:
    results.put("evaluations", f"{key}-{uuid.uuid4().hex[:8]}", rows)


def _answers(
    model: Model, run: Row, dataset: Dataset, split: Split, device: torch.device
) -> list[Answers]:
    try:
        with seeded_globals(stream_seed(run["seed"], "scoring")):  # a model may sample in eval mode
            return score(model, dataset.split(split), device).answers
    except NotFiniteError as error:
        raise ScoringError(f"run {run['run_id']} cannot be scored: {error}") from error


def _predictions(answers: Answers) -> list[Row]:
    return [
        {
            "layout": answers.part.layout,
            "problem": int(record["number"]),
            "choice": int(choice),
            "correct": bool(correct),
            "rules": rule_labels(record),
            "trained_on": bool(trained_on),
        }
        for record, choice, correct, trained_on in zip(
            answers.problems, answers.choices, answers.correct, answers.part.trained_on, strict=True
        )
    ]


def _counts(predictions: list[Row], *, leaves_out: bool) -> dict[str, Row]:
    """Return the columns of `evaluations` that count predictions, by layout."""
    totals = Counter(row["layout"] for row in predictions)
    counted = [row for row in predictions if not (leaves_out and row["trained_on"])]
    n = Counter(row["layout"] for row in counted)
    correct = Counter(row["layout"] for row in counted if row["correct"])
    is_known = predictions[0]["trained_on"] is not None
    return {
        layout: {
            "layout": layout,
            "n": n[layout],
            "correct": correct[layout],
            "left_out": total - n[layout] if is_known else None,
        }
        for layout, total in totals.items()
    }


def _give(predictions: list[Row], scoring: list[Row], is_training: bool) -> bool:
    """Return whether the predictions add up to the rows of that scoring."""
    counts = _counts(predictions, leaves_out=not is_training and scoring[0]["left_out"] is not None)
    return all(
        row[name] == counts[row["layout"]][name] for row in scoring for name in ("n", "correct")
    )


def _leave_out(results: Results, key: str, rows: list[Row]) -> None:
    """Correct earlier scorings that were never checked for problems that the run trained on."""
    for name in results.keys("evaluations", key):
        earlier = results.get("evaluations", name)
        if earlier[0]["left_out"] is None:
            results.put("evaluations", name, (row | {"time": earlier[0]["time"]} for row in rows))
