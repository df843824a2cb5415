"""Load a study from its file or a dict. Its profile overrides it, and the options override both."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from raven_platform.errors import InputError
from raven_platform.study.load_ablation import load_ablation
from raven_platform.study.overrides import Entry, Layer, as_text, file_layers
from raven_platform.study.report import read_report, without_report
from raven_platform.study.resolve import check_entries, resolve_setup
from raven_platform.study.setup import Setup
from raven_platform.study.solvers import find_solver
from raven_platform.study.study import Study
from raven_platform.study.yaml_reader import find_study, is_ablation, read_document
from raven_solvers.solver import Profile
from raven_solvers.training.spec import content_name


def load_study(
    source: str | Mapping[str, Any],
    profile: Profile,
    options: Layer,
    folders: Mapping[str, str] | None = None,
    name: str | None = None,
) -> Study:
    """Return the sweep or ablation. `folders` gives an ablation's datasets their data, by name."""
    if isinstance(source, Mapping):
        origin, document = "the study", as_text(source, "the study")
        name = name or _name_of(without_report(document))
    else:
        file = find_study(source)
        name, origin, document = name or Path(file.name).stem, str(file), read_document(file)
    plain = without_report(document)
    if is_ablation(document):
        study = load_ablation(name, origin, plain, profile, options, folders or {})
    else:
        study = _load_sweep(name, origin, plain, profile, options, folders or {})
    return replace(study, report=read_report(document, origin, [*study.arms, *study.twins]))


def _load_sweep(
    name: str,
    origin: str,
    document: dict[str, Any],
    profile: Profile,
    options: Layer,
    folders: Mapping[str, str],
) -> Study:
    if folders:
        raise InputError(f"{origin} is a sweep, which names no datasets; set data.folder")
    base, profiles = file_layers(document, origin)
    entries = base | profiles[profile] | options
    if "solver" not in entries:
        raise InputError(f"{origin}: name a solver, such as `solver: johnny-act3`")
    setup = resolve_setup(name, origin, profile, entries)
    # A slip in another profile should show now, not when its GPUs are paid for.
    for layer in (base, *profiles.values()):
        check_entries(layer, find_solver(layer.get("solver", entries["solver"])))
    for other, layer in profiles.items():
        if layer and other != profile and "solver" in base | layer:
            resolve_setup(name, f"{origin}, profile {other}", other, base | layer)
    return Study.of(setup)


def _name_of(document: dict[str, Any]) -> str:
    """Name a dict. An ablation's id leaves its arms out, so two must not get the same name."""
    content = {key: value for key, value in document.items() if not key.startswith("ablate")}
    return f"study-{content_name(content)[:6]}" if is_ablation(document) else "study"


def single_run_setup(solver: str, profile: Profile, options: Layer) -> Setup:
    """Return the settings of `platform train`, as a setup that searches nothing."""
    return resolve_setup(solver, solver, profile, {"solver": Entry(solver, "SOLVER")} | options)
