"""Define a class for the rows of each table, with the JSON columns decoded.

Fields have the names of their columns, which docs/results.md explains.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, Self

from raven_reports.store.declaration import (
    Declaration,
    declaration_json,
    parse_declaration,
    with_tuples,
)
from raven_reports.store.schema import Row

Phase = Literal["search", "confirm", "ablate"]
State = Literal["running", "complete", "pruned", "failed", "excluded"]
Status = Literal["partial", "complete", "diverged", "failed"]


def variant_of(dataset: str) -> str:
    """Return the kind of data, such as I-RAVEN, from a dataset's `variant@fingerprint`."""
    return dataset.partition("@")[0]


class TypedRow:
    """Converts between a row's fields and the columns that Parquet holds."""

    @classmethod
    def decode(cls, columns: Row) -> Self:
        return cls(**columns)

    def encode(self) -> Row:
        return dict(vars(self))


@dataclass(frozen=True, kw_only=True)
class StudyRow(TypedRow):
    """Records a sweep or an ablation."""

    study_id: str
    study: str
    declaration: Declaration
    dataset: str
    chosen_arm: str | None = None
    created: datetime

    @classmethod
    def decode(cls, columns: Row) -> Self:
        decoded: Row = {"declaration": parse_declaration(columns["declaration"])}
        return cls(**columns | decoded)

    def encode(self) -> Row:
        return vars(self) | {"declaration": declaration_json(self.declaration)}


@dataclass(frozen=True, kw_only=True)
class Trial(TypedRow):
    """Records one use of a run by a study.

    The fields from `dataset` on give the trial's place in an ablation's table. A sweep does not
    store them.
    """

    study_id: str
    study: str
    phase: Phase
    arm: str | None = None
    number: int
    run_id: str
    state: State = "running"
    value: float | None = None  # the latest validation accuracy; once complete, the one that counts
    step: int = 0
    seed: int
    params: dict[str, Any]  # the settings that were searched, or taken from a sweep
    dataset: str = ""  # its name in the study
    layouts: tuple[str, ...] = ()
    test: str = ""  # the id of the data that the run is scored on
    sweep: str | None = None  # the id of the sweep that found `params`
    replaced: tuple[str, ...] = ()  # the runs that held this place before the arm was redefined

    @classmethod
    def decode(cls, columns: Row) -> Self:
        params = with_tuples(json.loads(columns["params"]))
        if columns["phase"] != "ablate":
            return cls(**columns | {"params": params})
        return cls(
            **columns | {"params": params["settings"]},
            dataset=params["dataset"],
            layouts=tuple(params["layouts"]),
            test=params["test"],
            sweep=params["sweep"],
            replaced=tuple(params.get("replaced", ())),
        )

    def encode(self) -> Row:
        params = self.params
        if self.phase == "ablate":
            place = {"dataset": self.dataset, "layouts": self.layouts, "test": self.test}
            params = place | {"settings": self.params, "sweep": self.sweep}
            if self.replaced:
                params["replaced"] = self.replaced
        return vars(self) | {"params": json.dumps(params)}


@dataclass(frozen=True, kw_only=True)
class RunConfig:
    """Holds the settings of a run, by section, and identifies the code that computed it."""

    model: dict[str, Any]
    train: dict[str, Any]
    data: dict[str, Any] = field(default_factory=dict)
    revision: int | str = 0
    code: dict[str, str] = field(default_factory=dict)  # digests of edited and the user's modules
    left_out: int = 0  # validation problems that repeat a training context

    @property
    def size(self) -> int:
        """Return the side of a panel in pixels."""
        return int(self.data["size"])

    @property
    def settings(self) -> dict[str, Any]:
        """Return the panel size and the model and training settings, by their keys in a study."""
        settings: dict[str, Any] = {"data.size": self.size} if self.data else {}
        for section, values in (("model", self.model), ("train", self.train)):
            settings |= {f"{section}.{name}": with_tuples(each) for name, each in values.items()}
        return settings


@dataclass(frozen=True, kw_only=True)
class Run(TypedRow):
    """Records one model, trained with one seed. What is not yet known of it is None."""

    run_id: str
    solver: str
    seed: int
    status: Status = "partial"
    config: RunConfig
    dataset: str
    steps: int = 0
    val_accuracy: float | None = None
    best_step: int | None = None
    parameters: int | None = None
    flops: int | None = None
    labels: Sequence[str] = ()
    train_seconds: float | None = None
    first_stage_id: str | None = None
    shared_seconds: float | None = None
    error: str | None = None
    host: str | None = None
    device: str | None = None
    version: str | None = None
    commit: str | None = None
    started: datetime
    updated: datetime
    libraries: dict[str, str] | None = field(default=None, repr=False)
    threads: int | None = None

    @property
    def is_settled(self) -> bool:
        """Tell whether the run is a result as it stands, and is never trained further."""
        return self.status in ("complete", "diverged")

    @property
    def cause(self) -> str:
        """Return the first line of the run's error, or no text if it has none."""
        return (self.error or "").partition("\n")[0]

    @classmethod
    def decode(cls, columns: Row) -> Self:
        decoded = {
            "config": RunConfig(**json.loads(columns["config"])),
            "labels": columns["labels"] or [],
            "libraries": _loaded(columns["libraries"]),
        }
        return cls(**columns | decoded)

    def encode(self) -> Row:
        optional = ("code", "left_out")
        config = {key: x for key, x in vars(self.config).items() if x or key not in optional}
        return vars(self) | {"config": json.dumps(config), "libraries": _dumped(self.libraries)}


@dataclass(frozen=True, kw_only=True)
class Metric(TypedRow):
    """Records one value that a run logged."""

    run_id: str
    step: int
    name: str
    value: float
    time: datetime


@dataclass(frozen=True, kw_only=True)
class Evaluation(TypedRow):
    """Records one scoring of a run on one layout of one split."""

    run_id: str
    step: int
    dataset: str
    split: str
    layout: str
    n: int
    correct: int
    measures: dict[str, float] | None = None
    time: datetime
    left_out: int | None = None  # None if the problems were never checked against training's
    composed: int | None = None  # of the `n`, those that the run's composed panel answers rightly

    @classmethod
    def decode(cls, columns: Row) -> Self:
        return cls(**columns | {"measures": _loaded(columns["measures"])})

    def encode(self) -> Row:
        return vars(self) | {"measures": _dumped(self.measures)}


@dataclass(frozen=True, kw_only=True)
class Prediction(TypedRow):
    """Records a run's answer to one problem, at the first scoring of its split."""

    run_id: str
    dataset: str
    split: str
    layout: str
    problem: int
    choice: int
    correct: bool
    rules: Sequence[str]
    trained_on: bool | None
    target: int | None = None
    scores: Sequence[float] | None = None  # of the options


def _loaded(text: str | None) -> Any:
    return None if text is None else json.loads(text)


def _dumped(value: object) -> str | None:
    return None if value is None else json.dumps(value)
