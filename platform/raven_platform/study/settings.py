"""Define the sections of a study other than the solver's own settings."""

import re
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, ValidationError

from raven_data.cache.dataset import Dataset
from raven_data.families.layouts import PGM_REGIMES, layout_names
from raven_data.families.sources import AnyRecipe
from raven_data.generator.options import Style
from raven_data.generator.puzzle import Recipe
from raven_data.generator.regimes import Generalization
from raven_data.pgm_style.puzzle import DISTRACTION, PgmStyleRecipe
from raven_data.problem import FULL_SIZE, DataError
from raven_platform.watchdog.limits import DEFAULT_STALL_MINUTES, Limits
from raven_reports.analysis.objectives import ACCURACY, Objective
from raven_reports.analysis.sequential import FEWEST_SEEDS
from raven_solvers.settings import Integer, Settings

MAX_SEEDS = 1000
MAX_TRIALS = 100_000

_MAX_OBJECTIVES = 4
_SEED_COUNT = TypeAdapter[int](Annotated[Integer, Field(ge=1, le=MAX_SEEDS)])


def _one_or_many(value: object) -> object:
    return [each.strip() for each in value.split(",")] if isinstance(value, str) else value


def _style(value: object) -> object:
    by_letters = {style.replace("-", ""): style for style in get_args(Style)}
    return by_letters.get(re.sub(r"[-_ ]", "", str(value)).upper(), value)


class DataSettings(Settings):
    folder: str | None = None
    """A dataset's folder, archive or Parquet files, as a path or URI; by default, generated."""
    layouts: Annotated[
        tuple[str, ...], BeforeValidator(_one_or_many), AfterValidator(layout_names)
    ] = ()
    """Layouts, `all`, or a PGM regime. The default is all in a folder, or Center if generated."""
    size: Integer = Field(80, ge=8, le=FULL_SIZE)
    """Side of a panel in pixels, after resizing."""
    max_train: Integer | None = Field(None, ge=1)
    """Train on each layout's first so many problems."""
    max_held_out: Integer | None = Field(None, ge=1)
    """The same for validation and for test; 5,000 by default if the problems are generated."""
    count: Integer = Field(10_000, ge=10, le=10**7)
    """Generated problems per layout, split 6:2:2."""
    seed: Integer = Field(0, ge=0)
    """Seed of the generated problems."""
    style: Annotated[Style, BeforeValidator(_style)] = "I-RAVEN"
    """Whose way of making wrong options the generated problems follow."""
    generalization: Generalization | None = None
    """An ALANS-style split or an A-I-RAVEN regime, whose test rules training never sees."""
    distraction: float = Field(DISTRACTION, ge=0, le=1)
    """How often, in PGM-style problems, what no rule governs is present and varies."""

    @property
    def recipe(self) -> AnyRecipe:
        """Return how the problems are generated. Raise DataError for a setting of another kind."""
        stated = self.identity().keys()
        if not set(self.layouts) & set(PGM_REGIMES):
            if "distraction" in stated:
                raise DataError("data.distraction is for PGM-style problems; add --layout neutral")
            return Recipe(self.style, self.generalization, self.seed)
        if keys := sorted(stated & {"style", "generalization"}):
            raise DataError(f"data.{keys[0]} is not for PGM-style problems; leave it out")
        return PgmStyleRecipe(self.distraction, self.seed)

    def cuts(self, dataset: Dataset) -> bool:
        """Return whether some split of a folder's problems has reached its limit."""
        return self.folder is not None and any(
            part.count == (self.max_train if part.split == "train" else self.max_held_out)
            for part in dataset.parts
        )


def _objectives(texts: tuple[str, ...]) -> tuple[str, ...]:
    objectives = list(map(Objective.parse, texts))
    if not 0 < len({each.name for each in objectives}) == len(objectives) <= _MAX_OBJECTIVES:
        raise ValueError(f"must be 1 to {_MAX_OBJECTIVES} different ones")
    return tuple(map(str, objectives))


def _seed_count(value: object) -> object:
    try:
        return value if value == "auto" else _SEED_COUNT.validate_python(value)
    except ValidationError as error:
        raise ValueError(f"must be auto, or a whole number from 1 to {MAX_SEEDS}") from error


class SearchSettings(Settings):
    trials: Integer | None = Field(20, ge=1, le=MAX_TRIALS)
    """Settings to try, counting earlier launches. Unstated, a whole grid or all `hours` allow."""
    hours: float | None = Field(None, gt=0)
    """No trial is proposed after this long, counting earlier launches; then the sweep goes on."""
    sampler: Literal["tpe", "random", "grid", "qmc", "gp"] = "tpe"
    """What proposes the settings."""
    enqueue: tuple[dict[str, Any], ...] = ()
    """Settings to try first. The sampler chooses what one leaves out."""
    objectives: Annotated[tuple[str, ...], AfterValidator(_objectives)] = (ACCURACY,)
    """Of accuracy, parameters, flops, seconds and logged metrics; several give a Pareto front."""
    random_trials: Integer = Field(10, ge=0)
    """Trials that must end before `tpe` or `gp` takes over from random draws."""
    pruner: Literal["asha", "median", "none"] = "asha"
    """What stops weak trials. Only a search for accuracy alone prunes."""
    first_rung: float = Field(0.25, ge=0.001, le=1)
    """Share of the steps after which the pruner first judges a trial."""
    reduction: float = Field(2.0, ge=1.1)
    """ASHA keeps the best 1/reduction at a rung; rungs are this factor apart."""
    min_survivors: float = Field(0.5, ge=0, le=1)
    """Least share of the trials that pruning leaves; 1 turns pruning off."""


class ConfirmSettings(Settings):
    candidates: Integer = Field(3, ge=1, le=1000)
    """How many of the best trials are retrained."""
    seeds: Integer = Field(5, ge=1, le=MAX_SEEDS)
    """Fresh seeds for each candidate."""

    @property
    def n_runs(self) -> int:
        return self.candidates * self.seeds


class AblateSettings(Settings):
    seeds: Annotated[int | Literal["auto"], BeforeValidator(_seed_count)] = 5
    """Seeds that every arm is trained on, or `auto` to add them until each is decided."""
    margin: float | None = Field(None, gt=0, lt=100)
    """Points of accuracy within which an arm counts as equivalent to the reference."""
    max_seeds: Integer = Field(30, ge=FEWEST_SEEDS, le=MAX_SEEDS)
    """The most seeds that `auto` gives an arm."""
    reference: str | None = None
    """The arm that the others are compared with; by default, the first."""
    design: Literal["leave-one-out", "add-one"] = "leave-one-out"
    """How `parts` become arms."""
    per_layout: bool = False
    """Train a model for each layout, not one for all."""
    table: (
        Literal[
            "johnny-1",
            "johnny-2",
            "johnny-3",
            "johnny-4",
            "johnny-5",
            "alans-generalization",
            "alans-layouts",
            "a-i-raven",
        ]
        | None
    ) = None
    """A published table, whose form the report takes and whose rows it quotes."""


class ResourceSettings(Settings):
    cpus: Integer = Field(1, ge=1)
    """Cores, and so threads, per worker. Runs repeat bit for bit at 1."""
    gpus: float = Field(1.0, ge=0.01, le=1)
    """Share of a GPU per worker, when the device is cuda."""
    workers: Integer = Field(1, ge=1, le=1024)
    """Workers per trial, which divide each batch among them (DDP)."""
    parallel: Integer | None = Field(None, ge=1)
    """Most trials at once; without it, all that fit, but in a search by tpe or gp about 4 to 16."""
    hours: float | None = Field(None, gt=0)
    """A launch stops after this long, and the next goes on from its checkpoints."""
    trial_hours: float | None = Field(None, gt=0, allow_inf_nan=False)
    """A trial fails once it has trained for this long, counting earlier launches."""
    stall_minutes: float = Field(DEFAULT_STALL_MINUTES, gt=0, allow_inf_nan=False)
    """A trial fails if it finishes no batch for this long; a slow one is given longer."""
    wait_minutes: float = Field(30.0, gt=0)
    """A launch on a cluster stops once it has had no worker for this long."""

    @property
    def limits(self) -> Limits:
        return Limits(stall_minutes=self.stall_minutes, trial_hours=self.trial_hours)
