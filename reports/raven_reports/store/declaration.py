"""Declare the model of a study, which the platform writes and the reports read.

It is stored as JSON in the `declaration` column of `studies`, under the fields' names. A field
that format 1 did not always hold has a default.
"""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from decimal import Decimal
from functools import cache
from typing import Any, Literal

from pydantic import TypeAdapter

from raven_reports.store.presentation import Presentation

Value = bool | int | float | str | tuple[Any, ...]
Params = dict[str, Value]  # settings by their keys in a study, such as `train.lr`


def with_tuples(value: Any) -> Any:
    """Return the value with each list in it as a tuple, which is how settings hold sequences."""
    if isinstance(value, dict):
        return {key: with_tuples(each) for key, each in value.items()}
    return tuple(map(with_tuples, value)) if isinstance(value, list | tuple) else value


@dataclass(frozen=True, kw_only=True)
class Parameter:
    """Describes a searched setting. It has `choices`, or else a range that includes both ends.

    A range takes whole numbers only if its ends are integers, and with a `step` only every such
    value from `low` on. The setting is searched only in trials where each setting in `when` has
    one of the values listed there.
    """

    choices: tuple[Value, ...] = ()
    low: int | float = 0
    high: int | float = 0
    log: bool = False
    step: int | float = 0
    when: Mapping[str, tuple[Value, ...]] = field(default_factory=dict)

    @property
    def extremes(self) -> tuple[Value, ...]:
        return self.choices or (self.low, self.high)

    @property
    def n_values(self) -> float:
        """Return how many values there are to try, which is infinite for real numbers."""
        if self.choices:
            return len(self.choices)
        step = self.step or isinstance(self.low, int)
        return 1 + round((self.high - self.low) / step) if step else math.inf

    def value(self, index: int) -> Value:
        """Return one of a finite number of values. Three steps of 0.1 give exactly 0.3."""
        if self.choices:
            return self.choices[index]
        return type(self.low)(Decimal(str(self.low)) + index * Decimal(str(self.step or 1)))

    def applies(self, params: Params) -> bool:
        return all(params.get(key) in values for key, values in self.when.items())

    def admits(self, value: Value) -> bool:
        return value in self.choices if self.choices else self._holds(value)

    def _holds(self, value: Value) -> bool:
        if isinstance(value, tuple) or not self.low <= float(value) <= self.high:
            return False
        return not self.step or value == self.value(round((float(value) - self.low) / self.step))


@dataclass(frozen=True, kw_only=True)
class SweepDeclaration:
    """Describes a sweep: one solver, its fixed settings, the space that is searched, and data."""

    solver: str
    profile: str
    seed: int = 0
    objective: str = "val/accuracy"  # by which each run's weights are chosen
    layouts: dict[str, str]  # with the papers' headings
    fixed: dict[str, Any]  # every model.* and train.* setting that is not searched
    space: dict[str, Parameter]
    late: Sequence[str] = ()  # the searched settings that do nothing in the first stage
    data: dict[str, Any] = field(default_factory=dict)  # like `search` and `confirm`, a section
    subset: bool = False  # whether a folder's problems were cut at a limit
    search: dict[str, Any]
    confirm: dict[str, Any] = field(default_factory=dict)
    scores_test: bool = True  # false for a sweep that only retunes an ablation's arm
    withholds_test: bool = False  # whether its latest launch had --no-test
    front: Sequence[str] = ()  # the candidates that were chosen, if there are several objectives
    search_seconds: float = 0.0  # spent in launches that had `search.hours`
    report: Presentation = field(default_factory=Presentation)

    @property
    def confirming(self) -> Params:
        """Return the settings that confirming runs have in place of the search's."""
        return {key: each for key, each in self.confirm.items() if "." in key}

    @property
    def objectives(self) -> Sequence[str]:
        return tuple(self.search.get("objectives", ["accuracy"]))

    @property
    def n_trials(self) -> int:
        """Return the search's budget at its latest launch, or 0 if it had no number."""
        return int(self.search["trials"] or 0)


@dataclass(frozen=True, kw_only=True, eq=False)
class Arm:
    """Describes one of the variants that an ablation compares."""

    name: str
    solver: str
    changes: dict[str, Any]  # what the arm itself states
    settings: dict[str, Any] = field(default_factory=dict)  # all, before any tuning
    tuning: Literal["retuned", "sweep"] | None
    trained_on: dict[str, str] = field(default_factory=dict)  # the variant, by benchmark


@dataclass(frozen=True, kw_only=True, eq=False)
class Benchmark:
    """Describes one of a study's datasets: the variant that is trained on, and the one scored."""

    name: str
    layouts: dict[str, str]  # with the papers' headings
    splits: Sequence[str]
    train: str
    test: str
    generalization: str | None = None
    # The training data's layouts, if the test folder lacks some of them.
    wanted: dict[str, str] = field(default_factory=dict)

    @property
    def gaps(self) -> list[str]:
        """Return the headings of the layouts that could not be scored."""
        return [heading for name, heading in self.wanted.items() if name not in self.layouts]

    @property
    def is_transfer(self) -> bool:
        return self.train != self.test or list(self.splits) != ["test"]


@dataclass(frozen=True, kw_only=True)
class Rounds:
    """Says how far an ablation has come that adds seeds until each comparison is decided."""

    limits: tuple[int, ...]  # each `max_seeds` that it has had, in rising order
    n_seeds: dict[str, dict[str, int]]  # that each comparison has asked for, by dataset and arm
    has_looked: bool = False  # whether test has been scored, after which the design is fixed


@dataclass(frozen=True, kw_only=True)
class AblationDeclaration:
    """Describes an ablation: arms, each trained on the same datasets and seeds."""

    kind: Literal["ablation"] = "ablation"
    description: str = ""
    profile: str
    seed: int = 0
    seeds: list[int]
    reference: str
    table: str | None = None  # the published table whose form the report takes
    command: str | None = None  # which repeats the study; none can if it was given as a dict
    arms: list[Arm]
    datasets: list[Benchmark]
    subset: bool = False  # whether a folder's problems were cut at a limit
    withholds_test: bool = False  # whether its latest launch had --no-test
    margin: float | None = None  # within which a difference counts as none, as a fraction
    rounds: Rounds | None = None  # only with `seeds: auto`
    report: Presentation = field(default_factory=Presentation)

    def seeds_of(self, arm: str | None, dataset: str) -> list[int]:
        """Return the seeds that count for one arm on one dataset."""
        if not self.rounds:
            return self.seeds
        counts = self.rounds.n_seeds.get(dataset, {})
        own = counts.values() if arm == self.reference else [counts.get(arm or "", 0)]
        return self.seeds[: max(own, default=0)]


Declaration = SweepDeclaration | AblationDeclaration

_adapter = cache(TypeAdapter)


def parse_declaration(text: str) -> Declaration:
    content = with_tuples(json.loads(text))
    kind = AblationDeclaration if content.get("kind") == "ablation" else SweepDeclaration
    declaration: Declaration = _adapter(kind).validate_python(content)
    return declaration


def declaration_json(declaration: Declaration, indent: int | None = None) -> str:
    content = asdict(declaration)
    if declaration.report == Presentation():
        del content["report"]
    for parameter in content.get("space", {}).values():
        for unused in ("low", "high", "log", "step") if parameter["choices"] else ("choices",):
            del parameter[unused]
    return json.dumps(content, indent=indent)
