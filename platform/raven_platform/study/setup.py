"""Derive each run's settings, and a sweep's id, from the setup of one solver."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, cast

from pydantic import ValidationError

from raven_data.cache.dataset import Dataset
from raven_data.families.family import PGM
from raven_data.families.layouts import LAYOUTS
from raven_platform.errors import InputError
from raven_platform.study.settings import (
    MAX_TRIALS,
    ConfirmSettings,
    DataSettings,
    ResourceSettings,
    SearchSettings,
)
from raven_platform.study.space import Space
from raven_platform.study.values import default_of, reason, section
from raven_reports.analysis.objectives import ACCURACY
from raven_reports.store import Params, SweepDeclaration, with_tuples
from raven_solvers.settings import ModelSettings, TrainSettings
from raven_solvers.solver import Code, Profile, Solver
from raven_solvers.training.spec import RunSpec, content_name, departures


class CombinationError(ValueError):
    """Settings that are each valid do not fit together."""


@dataclass(frozen=True, kw_only=True)
class Setup:
    """Holds one solver with its settings, data, search space and budget.

    A sweep has one setup, and an ablation one for each arm and dataset.
    """

    name: str
    solver: Solver
    profile: Profile
    seed: int
    fixed: Mapping[str, Any]  # model.* and train.*, the solver's preset included
    stated: tuple[str, ...]  # the keys that the file or the command sets
    space: Space
    data: DataSettings
    search: SearchSettings
    confirm: ConfirmSettings
    confirming: Params  # the settings that confirming runs have in place of the search's
    resources: ResourceSettings
    code: Code = ()  # as it was where and when the study was loaded

    @property
    def late_keys(self) -> set[str]:
        """The settings that do nothing in the first stage, and so nothing to a pruned trial."""
        return {f"model.{name}" for name in self.solver.family.settings.late}

    @property
    def n_trials(self) -> int | None:
        """The trials that a search is to have, or None if only time limits it."""
        is_whole_grid = self.search.sampler == "grid" and not self.search.trials
        return len(self.space.grid(MAX_TRIALS) or ()) if is_whole_grid else self.search.trials

    def size(self, params: Params) -> int:
        """Return the side of a panel in a trial with these searched settings."""
        return cast(int, params.get("data.size", self.data.size))

    def corners(self) -> Iterator[Params]:
        """Yield the corners of the space, as a search trial and as a confirming one has them."""
        for params in self.space.corners():
            yield from [params, params | self.confirming] if self.confirming else [params]

    def confirms(self, params: Params) -> bool:
        """Return whether a confirming trial's settings are ones that the study still asks for."""
        searched = {key: each for key, each in params.items() if key not in self.confirming}
        return self.confirming.items() <= params.items() and self.space.admits(searched)

    def settings(self, params: Params) -> tuple[ModelSettings, TrainSettings]:
        values = {**self.fixed, **params}
        try:
            model = self.solver.family.settings(**section(values, "model"))
            model.check_panel_size(self.size(params))
            train = TrainSettings(**section(values, "train"))
            if train.batch_size % self.resources.workers:
                raise ValueError(
                    "resources.workers must divide train.batch_size, "
                    f"got {self.resources.workers} and {train.batch_size}"
                )
            if "wrong_options" in train.identity() and not model.takes_fewer_options:
                raise ValueError(f"{self.solver.name} needs all options; leave train.wrong_options")
            if train.compile and not model.compiles:
                raise ValueError(f"{self.solver.name} cannot be compiled; leave train.compile")
            if "loss" in train.identity() and not self.solver.family.takes_answer_loss:
                raise ValueError(
                    f"{self.solver.name} has its own `losses`, which takes no `answer_loss`; "
                    "leave train.loss"
                )
            return model, train
        except ValueError as error:
            message = reason(error) if isinstance(error, ValidationError) else str(error)
            raise CombinationError(message) from error

    def on(self, layouts: Iterable[str]) -> "Setup":
        """Return the setup with the defaults that suit these layouts. Stated values stay."""
        if not any(name in PGM.layouts for name in layouts):
            return self
        fields = self.solver.family.settings.model_fields
        suited = {
            key: on_pgm
            for key, usual, on_pgm in self.solver.family.pgm_defaults
            if key not in self.stated
            and self.fixed.get(key, fields[key.removeprefix("model.")].default) == usual
        }
        return replace(self, fixed={**self.fixed, **suited})

    def check_layouts(self, layouts: Iterable[str]) -> None:
        for layout, params in product(dict.fromkeys(layouts), self.corners()):
            try:
                self.settings(params)[0].check_layout(LAYOUTS[layout])
            except ValueError as error:
                raise InputError(str(error)) from error

    def spec(self, params: Params, dataset: Dataset, seed: int) -> RunSpec:
        model, train = self.settings(params)
        return RunSpec(
            solver=self.solver.name,
            model=model,
            train=train.in_steps(dataset.n_training_problems),
            dataset=dataset.name,
            size=dataset.size,
            seed=seed,
            code=self.code,
            n_left_out=dataset.n_left_out("val"),
        )

    def identify(self, dataset: Dataset) -> str:
        """Return the id of its sweep. Budgets and ranges are no part of that, so they may grow."""
        always_searched = {key for key, each in self.space.parameters.items() if not each.when}
        objectives = self.search.objectives
        defaults = {
            f"{prefix}.{name}": default_of(field)
            for prefix, settings in (
                ("model", self.solver.family.settings),
                ("train", TrainSettings),
            )
            for name, field in settings.model_fields.items()
        }
        return content_name(
            {
                "name": self.name,
                "solver": [self.solver.name, self.solver.family.revision],
                "profile": self.profile,
                "data": [dataset.name, None if "data.size" in always_searched else dataset.size],
                "seed": self.seed,
                "searched": sorted(self.space.parameters),
                "fixed": {
                    key: value
                    for key, value in self.fixed.items()
                    if key not in always_searched and value != defaults[key]
                },
                **departures(self.code, dataset.n_left_out("val")),
                **({} if objectives == (ACCURACY,) else {"objectives": objectives}),
            }
        )

    def unsearched(self) -> dict[str, Any]:
        """Return every setting of the solver and the loop that is not searched, defaults too."""
        model, train = self.settings(next(self.space.corners()))
        has_epochs = train.epochs or "train.epochs" in self.space.parameters
        left_out = {*self.space.parameters, *(["train.steps"] if has_epochs else [])}
        return {
            key: with_tuples(value)
            for prefix, settings in (("model", model), ("train", train))
            for name, value in settings.model_dump().items()
            if (key := f"{prefix}.{name}") not in left_out
        }

    def declaration(self, dataset: Dataset) -> SweepDeclaration:
        return SweepDeclaration(
            solver=self.solver.name,
            profile=self.profile,
            seed=self.seed,
            layouts={name: LAYOUTS[name].column for name in dataset.layouts},
            fixed=self.unsearched(),
            space=dict(self.space.parameters),
            late=sorted(self.late_keys & self.space.parameters.keys()),
            data=self.data.model_dump(),
            subset=self.data.cuts(dataset),
            search=self.search.model_dump(),
            confirm=self.confirm.model_dump() | self.confirming,
        )
