"""Resolve an ablation into a setup for each of its arms on each of its datasets."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from pydantic import Field

from raven_data.problem import SPLITS
from raven_platform.errors import InputError, suggestion
from raven_platform.study.arms import read_arms
from raven_platform.study.datasets import DatasetLayers, overlaid, read_datasets
from raven_platform.study.overrides import Layer, dotted, file_layers
from raven_platform.study.resolve import data_of, data_options, default_count, resolve_setup
from raven_platform.study.settings import AblateSettings
from raven_platform.study.solvers import find_solver
from raven_platform.study.study import Arm, Cell, Study
from raven_platform.study.values import fields_of, section, typed
from raven_platform.study.yaml_reader import DESIGN_KEYS
from raven_solvers.settings import Settings
from raven_solvers.solver import PROFILES, Profile

_SOLVER_SECTIONS = ("model.", "train.")


class _Tuning(Settings):
    """Holds the keys that say how an arm is tuned. They may also stand beside all arms."""

    retune: bool = False
    sweep: str | None = Field(None, min_length=1)


_TUNING = _Tuning.model_fields
_ABLATE = {f"ablate.{name}": field for name, field in AblateSettings.model_fields.items()}


def load_ablation(
    name: str,
    file: str,
    document: dict[str, Any],
    profile: Profile,
    options: Layer,
    folders: Mapping[str, str],
) -> Study:
    source = _Document(name, file, document)
    ablation = source.resolve(profile, options, folders)
    if ablation.twins and len(ablation.arms) == 1:
        raise InputError(f"{file}: with these settings all arms are the same run")
    if ablation.adds_seeds and len(ablation.arms) == 1:
        raise InputError(f"{file}: `seeds: auto` decides comparisons, so it needs a second arm")
    for other in PROFILES:  # a slip there should show now, not when its GPUs are paid for
        if other != profile and "solver" not in options:
            source.resolve(other, {}, {})
    return ablation


@dataclass(frozen=True)
class _Document:
    name: str
    file: str
    document: dict[str, Any]

    def resolve(self, profile: Profile, options: Layer, folders: Mapping[str, str]) -> Study:
        structure = (*DESIGN_KEYS, "datasets")
        plain = {key: value for key, value in self.document.items() if key not in structure}
        base, profiles = file_layers(plain, self.file)
        common = base | profiles[profile]
        own = {key: each for key, each in (common | options).items() if key.startswith("ablate.")}
        settings = AblateSettings(**section(_values(own, _ABLATE), "ablate"))
        for key, entry in (common | options).items():
            if key.startswith(("confirm.model.", "confirm.train.")):
                raise InputError(
                    f"{entry.origin}: {key} is for a sweep, whose winner an arm can take by `sweep`"
                )
        layers = base, *profiles.values(), options
        is_ever_auto = any(x["ablate.seeds"].value == "auto" for x in layers if "ablate.seeds" in x)
        if "ablate.max_seeds" in own and not is_ever_auto and "ablate.seeds" not in options:
            raise InputError(f"{self.file}: ablate.max_seeds needs `seeds: auto`")
        common, options = (
            {key: each for key, each in layer.items() if key not in own}
            for layer in (common, options)
        )
        datasets = read_datasets(self.document, self.file, options, folders)
        arms = read_arms(self.document, self.file, profile, settings.design)
        named = [(common | changes | options).get("solver") for changes in arms.values()]
        count = default_count(profile, map(find_solver, filter(None, named)))
        by_arm = {
            name: self._cells(name, changes, common, options, datasets, profile, count)
            for name, changes in arms.items()
        }
        is_retuned = any(cells[0].setup.space.parameters for cells in by_arm.values())
        if not is_retuned and any(entry.searched for entry in common.values()):
            raise InputError(f"{self.file}: no arm searches the `space`; give one `retune: true`")
        fields = {
            key: field
            for cells in by_arm.values()
            for key, field in fields_of(cells[0].setup.solver).items()
        }
        shared = {
            key: entry
            for key, entry in (common | options).items()
            if key.startswith(_SOLVER_SECTIONS) and not (entry.searched and key in fields)
        }
        reference = settings.reference or next(iter(arms))
        if reference not in arms:
            raise InputError(f"{self.file}: no arm is {reference}; {suggestion(reference, arms)}")
        cells = tuple(cell for each in by_arm.values() for cell in each)
        return Study(
            name=self.name,
            description=str(common["description"].value) if "description" in common else "",
            ablate=settings,
            reference=reference,
            cells=cells,
            shared=_values(shared, fields),
        ).without_twins()

    def _cells(
        self,
        name: str,
        changes: Layer,
        common: Layer,
        options: Layer,
        datasets: dict[str, DatasetLayers],
        profile: Profile,
        count: dict[str, int],
    ) -> list[Cell]:
        origin = f"{self.file}, arm {name}"
        for key, entry in changes.items():
            if key in ("seed", "data.layouts") or key.startswith(
                ("search.", "confirm.", "resources.", "ablate.")
            ):
                raise InputError(f"{entry.origin}: all arms share {key}; set it beside `arms`")
            if key in options and not entry.searched:
                raise InputError(
                    f"{options[key].origin}: arm {name} has its own {key}, and would no longer be "
                    "what its name says; change it in a copy of the file"
                )
        entries = common | changes | options
        if "solver" not in entries:
            raise InputError(f"{origin}: name a solver, such as `solver: johnny-act3`")
        fields = fields_of(find_solver(entries["solver"]))
        tuning = _Tuning(
            **_values({key: entries[key] for key in _TUNING & entries.keys()}, _TUNING)
        )
        if not tuning.retune and any(entry.searched for entry in changes.values()):
            raise InputError(f"{origin}: it has a `space`, so it needs `retune: true`")
        if tuning.retune and tuning.sweep and ("retune" in changes) == ("sweep" in changes):
            raise InputError(f"{origin}: give it `retune` or `sweep`, not both")
        # A setting for all arms is meant for those whose solver has it.
        entries = {
            key: entry
            for key, entry in entries.items()
            if key not in _TUNING
            and (key in fields or key in changes or not key.startswith("model."))
            and (tuning.retune or not entry.searched)
        }
        if enqueue := entries.get("search.enqueue"):
            points = typed(fields, "search.enqueue", enqueue.value, enqueue.origin)
            own = [
                {key: x for key, x in dotted(point, origin) if key in entries or key not in common}
                for point in points
            ]
            entries["search.enqueue"] = replace(enqueue, value=own)
        if tuning.retune and not any(entry.searched for entry in entries.values()):
            raise InputError(f"{origin}: it is to be retuned, but has no `space` to search")
        arm = Arm(
            name=name,
            changes=_values(
                {key: each for key, each in changes.items() if not each.searched}, fields | _TUNING
            ),
            stated=tuple(
                sorted(set(entries).union(*(each.training for each in datasets.values())))
            ),
            sweep=None if tuning.retune else tuning.sweep,
        )
        cells = []
        titles: dict[str, str] = {}
        for dataset, declared in datasets.items():
            data = overlaid(_of_data(common), declared.train)
            # An arm may train on other problems, but all are scored on the same.
            train = overlaid(data, _of_data(changes)) | _of_data(options) | _layouts(data)
            solving = {key: each for key, each in entries.items() if not key.startswith("data.")}
            solving |= {
                key: each for key, each in declared.training.items() if key not in changes | options
            }
            train = {key: each for key, each in train.items() if tuning.retune or not each.searched}
            setup = resolve_setup(self.name, origin, profile, solving | train)
            # Of the data, a solver's preset chooses only the size of the panels.
            trained_on, tested_on = (
                data_of(count | data_options(each) | {"size": setup.data.size}, profile)
                for each in (train, overlaid(data, declared.test))
            )
            # Datasets that differ only in what they score share one search, under the first's name.
            title = titles.setdefault(
                repr(replace(setup, data=trained_on, stated=())),
                ", ".join(filter(None, (self.name, name, dataset))),
            )
            cells.append(
                Cell(
                    arm=arm,
                    dataset=dataset,
                    setup=replace(setup, name=title, data=trained_on),
                    test=tested_on,
                    splits=SPLITS if declared.is_scored_whole else ("test",),
                )
            )
        return cells


def _of_data(layer: Layer) -> Layer:
    return {key: entry for key, entry in layer.items() if key.startswith("data.")}


def _layouts(layer: Layer) -> Layer:
    return {key: entry for key, entry in layer.items() if key == "data.layouts"}


def _values(layer: Layer, fields: Mapping[str, Any]) -> dict[str, Any]:
    return {key: typed(fields, key, entry.value, entry.origin) for key, entry in layer.items()}
