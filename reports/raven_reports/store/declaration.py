"""Declare the model of a study, which the platform writes and the reports read.

It is stored as JSON in the `declaration` column of `studies`, under the fields' names. A field
that format 1 did not always hold has a default.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache
from typing import Any, Literal

from pydantic import TypeAdapter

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

    A range takes whole numbers only if its ends are integers. The setting is searched only in
    trials where each setting in `when` has one of the values listed there.
    """

    choices: tuple[Value, ...] = ()
    low: int | float = 0
    high: int | float = 0
    log: bool = False
    when: Mapping[str, tuple[Value, ...]] = field(default_factory=dict)

    @property
    def extremes(self) -> tuple[Value, ...]:
        return self.choices or (self.low, self.high)

    def applies(self, params: Params) -> bool:
        return all(params.get(key) in values for key, values in self.when.items())

    def admits(self, value: Value) -> bool:
        return value in self.choices if self.choices else self._holds(value)

    def _holds(self, value: Value) -> bool:
        return not isinstance(value, tuple) and self.low <= float(value) <= self.high


@dataclass(frozen=True, kw_only=True)
class SweepDeclaration:
    """Describes a sweep: one solver, its fixed settings, the space that is searched, and data."""

    solver: str
    profile: str
    seed: int = 0
    objective: str = "val/accuracy"
    layouts: dict[str, str]  # with the papers' headings
    fixed: dict[str, Any]  # every model.* and train.* setting that is not searched
    space: dict[str, Parameter]
    late: Sequence[str] = ()  # the searched settings that do nothing in the first stage
    data: dict[str, Any] = field(default_factory=dict)  # like `search` and `confirm`, a section
    subset: bool = False  # whether a folder's problems were cut at a limit
    search: dict[str, Any]
    confirm: dict[str, Any] = field(default_factory=dict)
    scores_test: bool = True  # false for a sweep that only retunes an ablation's arm

    @property
    def n_trials(self) -> int:
        """Return the search's budget at its latest launch."""
        return int(self.search["trials"])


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

    @property
    def is_transfer(self) -> bool:
        return self.train != self.test or list(self.splits) != ["test"]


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


Declaration = SweepDeclaration | AblationDeclaration

_adapter = cache(TypeAdapter)


def parse_declaration(text: str) -> Declaration:
    content = with_tuples(json.loads(text))
    kind = AblationDeclaration if content.get("kind") == "ablation" else SweepDeclaration
    declaration: Declaration = _adapter(kind).validate_python(content)
    return declaration


def declaration_json(declaration: Declaration, indent: int | None = None) -> str:
    content = asdict(declaration)
    for parameter in content.get("space", {}).values():
        for unused in ("low", "high", "log") if parameter["choices"] else ("choices",):
            del parameter[unused]
    return json.dumps(content, indent=indent)
