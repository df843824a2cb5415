"""Resolve one solver's setup from its preset and the entries that override it."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from raven_data.families.layouts import RAVEN_LAYOUTS
from raven_data.generator.regimes import ALANS_SPLITS
from raven_platform.errors import InputError
from raven_platform.study.overrides import Layer
from raven_platform.study.search import read_confirming, read_search
from raven_platform.study.settings import (
    ConfirmSettings,
    DataSettings,
    ResourceSettings,
)
from raven_platform.study.setup import CombinationError, Setup
from raven_platform.study.solvers import check_plugin, find_solver
from raven_platform.study.space import read_space
from raven_platform.study.values import fields_of, section, typed
from raven_solvers.models.johnny.presets import ACT3
from raven_solvers.plugins.loading import PluginFamily
from raven_solvers.recipes import COUNTS
from raven_solvers.solver import Profile, Solver


def data_options(options: Layer) -> dict[str, Any]:
    """Return the checked data.* values by their names in `DataSettings`, and refuse others."""
    for key, entry in options.items():
        if not key.startswith("data."):
            raise InputError(f"{entry.origin}: only data.* can be set here, got {key}")
    return section(_fixed(options, ACT3), "data")


def data_settings(options: Layer, profile: Profile = "laptop") -> DataSettings:
    """Return the data that Johnny would be given under these options."""
    preset = default_count(profile, [ACT3]) | section(ACT3.presets[profile], "data")
    return data_of(preset | data_options(options), profile)


def check_entries(entries: Layer, solver: Solver) -> None:
    """Check each key and value of one layer, though not whether they fit together."""
    read_space(_searched(entries), fields_of(solver), _fixed(entries, solver))


def _searched(entries: Layer) -> Layer:
    return {key: entry for key, entry in entries.items() if entry.searched}


def _fixed(entries: Layer, solver: Solver) -> dict[str, object]:
    fields = fields_of(solver)
    return {
        key: typed(fields, key, entry.value, entry.origin)
        for key, entry in entries.items()
        if not entry.searched
    }


def default_count(profile: Profile, solvers: Iterable[Solver]) -> dict[str, int]:
    """Return the profile's own `data.count`, if it has one, for solvers that share their data."""
    is_promised = profile == "gpu" and any(isinstance(x.family, PluginFamily) for x in solvers)
    return {} if is_promised or profile not in COUNTS else {"count": COUNTS[profile]}


def data_of(values: dict[str, Any], profile: Profile) -> DataSettings:
    data = DataSettings(**values)
    if profile == "laptop" or data.folder or data.layouts or data.generalization in ALANS_SPLITS:
        return data
    return data.model_copy(update={"layouts": tuple(RAVEN_LAYOUTS)})  # a laptop learns Center alone


def resolve_setup(
    name: str, origin: str, profile: Profile, entries: Layer, solver: Solver | None = None
) -> Setup:
    """Return the checked setup, of the solver that the entries name unless one is given."""
    solver = solver or find_solver(entries["solver"])
    fields = fields_of(solver)
    values: dict[str, Any] = {**solver.presets[profile], **_fixed(entries, solver)}
    space = read_space(_searched(entries), fields, values)
    if space.sizes and not space.parameters["data.size"].when:
        values["data.size"] = space.sizes[0]  # so that the preset's size is not prepared in vain
    setup = Setup(
        name=name,
        solver=solver,
        profile=profile,
        seed=values.get("seed", 0),
        fixed={key: each for key, each in values.items() if key.startswith(("model.", "train."))},
        stated=tuple(sorted(key for key, entry in entries.items() if not entry.searched)),
        space=space,
        data=data_of(default_count(profile, [solver]) | section(values, "data"), profile),
        search=read_search(entries, values, space, fields),
        confirm=ConfirmSettings(
            **{key: each for key, each in section(values, "confirm").items() if "." not in key}
        ),
        confirming=read_confirming(entries, values, space),
        resources=ResourceSettings(**section(values, "resources")),
    )
    _check_corners(setup, origin)
    check_plugin(setup)
    _check_groups(setup, origin)
    return replace(setup, code=solver.family.code())  # the check shows what a plug-in loads


def _check_groups(setup: Setup, origin: str) -> None:
    """Build the model if `train.group_rates` names parts of it, and refuse any that it lacks."""
    model, train = setup.settings(params := next(setup.space.corners()))
    if train.group_rates:
        from raven_solvers.training.optimizer import Optimizer, OptimizerError
        from raven_solvers.training.streams import seeded_globals

        try:
            with seeded_globals(0):
                Optimizer(setup.solver.family.build(model, setup.size(params)), train)
        except OptimizerError as error:
            raise InputError(f"{origin}: {error}") from error


def _check_corners(setup: Setup, origin: str) -> None:
    changed = setup.confirming
    for params in setup.corners():
        try:
            model, train = setup.settings(params)
        except CombinationError as error:
            corner = ", ".join(f"{key}={value}" for key, value in params.items())
            raise InputError(f"{origin}: {error}{f' (at {corner})' if corner else ''}") from error
        if train.epochs and "train.steps" in setup.stated and "train.epochs" not in changed:
            raise InputError(f"{origin}: train.steps and train.epochs are both set; remove one")
        idle = {f"model.{name}": cause for name, cause in model.idle().items()}
        idle |= {f"train.{name}": cause for name, cause in train.idle().items()}
        for key, cause in idle.items():
            if key in params and key in changed:
                raise InputError(f"{origin}: confirm.{key} has no effect when {cause}")
            if key in params:
                raise InputError(
                    f"{origin}: {key} is searched, but has no effect when {cause}; "
                    "give it a fixed value, or a `when` condition"
                )
