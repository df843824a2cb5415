"""Resolve a study: the solver's preset, then the file, its profile and the command's options."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from raven_data.families.layouts import RAVEN_LAYOUTS
from raven_platform.errors import InputError, suggestion
from raven_platform.study.document import find_study, is_ablation, read_document
from raven_platform.study.layers import Entry, Layer, file_layers
from raven_platform.study.parameters import read_space
from raven_platform.study.plugins import check_plugin, is_plugin, read_plugin
from raven_platform.study.sections import (
    ConfirmSettings,
    DataSettings,
    ResourceSettings,
    SearchSettings,
)
from raven_platform.study.study import CombinationError, Study
from raven_platform.study.values import fields_of, section, typed
from raven_solvers.models.johnny.presets import ACT3
from raven_solvers.plugins.loading import PluginFamily
from raven_solvers.recipes import COUNTS
from raven_solvers.registry import SOLVERS
from raven_solvers.solver import Profile, Solver


def load_study(name: str, profile: Profile, options: Layer) -> Study:
    file = find_study(name)
    document = read_document(file)
    if is_ablation(document):
        raise InputError(f"{file} declares arms; run it with `platform ablate`")
    base, profiles = file_layers(document, str(file))
    entries = base | profiles[profile] | options
    if "solver" not in entries:
        raise InputError(f"{file}: name a solver, such as `solver: johnny-act3`")
    study = resolve_study(Path(file.name).stem, str(file), profile, entries)
    # A slip in another profile should show now, not when its GPUs are paid for.
    for layer in (base, *profiles.values()):
        solver = find_solver(layer.get("solver", entries["solver"]))
        read_space(_searched(layer), fields_of(solver), _fixed(layer, solver))
    for other, layer in profiles.items():
        if layer and other != profile and "solver" in base | layer:
            resolve_study(study.name, f"{file}, profile {other}", other, base | layer)
    return study


def single_run_study(solver: str, profile: Profile, options: Layer) -> Study:
    """The settings of `platform train`, as a study that searches nothing."""
    return resolve_study(solver, solver, profile, {"solver": Entry(solver, "SOLVER")} | options)


def data_options(options: Layer) -> dict[str, Any]:
    """Checked values by their names in `DataSettings`, for commands that train nothing."""
    for key, entry in options.items():
        if not key.startswith("data."):
            raise InputError(f"{entry.origin}: only data.* can be set here, got {key}")
    return section(_fixed(options, ACT3), "data")


def data_settings(options: Layer, profile: Profile = "laptop") -> DataSettings:
    """The data that Johnny would be given under these options."""
    preset = default_count(profile, [ACT3]) | section(ACT3.presets[profile], "data")
    return data_of(preset | data_options(options), profile)


def find_solver(entry: Entry) -> Solver:
    """One of ours, or a plug-in, whose path is relative to any file that `entry.origin` names."""
    name = str(entry.value)
    if is_plugin(name):
        return read_plugin(entry)
    if name not in SOLVERS:
        raise InputError(f"{entry.origin}: unknown solver {name}; {suggestion(name, SOLVERS)}")
    return SOLVERS[name]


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
    if profile == "laptop" or data.folder or data.layouts or data.generalization:
        return data
    return data.model_copy(update={"layouts": tuple(RAVEN_LAYOUTS)})  # a laptop learns Center alone


def resolve_study(name: str, origin: str, profile: Profile, entries: Layer) -> Study:
    solver = find_solver(entries["solver"])
    values: dict[str, Any] = {**solver.presets[profile], **_fixed(entries, solver)}
    study = Study(
        name=name,
        solver=solver,
        profile=profile,
        seed=values.get("seed", 0),
        fixed={key: each for key, each in values.items() if key.startswith(("model.", "train."))},
        stated=tuple(sorted(key for key, entry in entries.items() if not entry.searched)),
        space=read_space(_searched(entries), fields_of(solver), values),
        data=data_of(default_count(profile, [solver]) | section(values, "data"), profile),
        search=SearchSettings(**section(values, "search")),
        confirm=ConfirmSettings(**section(values, "confirm")),
        resources=ResourceSettings(**section(values, "resources")),
    )
    _check_corners(study, origin)
    check_plugin(study)
    return replace(study, code=solver.family.code())  # the check shows what a plug-in loads


def _check_corners(study: Study, origin: str) -> None:
    for params in study.space.corners():
        try:
            model, _ = study.settings(params)
        except CombinationError as error:
            corner = ", ".join(f"{key}={value}" for key, value in params.items())
            raise InputError(f"{origin}: {error}{f' (at {corner})' if corner else ''}") from error
        for name, cause in model.idle().items():
            if f"model.{name}" in params:
                raise InputError(
                    f"{origin}: model.{name} is searched, but has no effect when {cause}; "
                    "give it a fixed value, or a `when` condition"
                )
