"""Build a solver from a plug-in's source.

Its classes cannot be imported elsewhere. So its family and its settings are pickled as the source,
and whichever process unpickles a study or a run loads the plug-in for itself.
"""

import copyreg
from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import TYPE_CHECKING, Any

from raven_data.records import Label
from raven_solvers import recipes
from raven_solvers.plugins.modules import imported_by, users_modules, watched
from raven_solvers.plugins.source import PluginError, Source
from raven_solvers.settings import ModelSettings
from raven_solvers.solver import Code, Family, Preset, Profile, Solver, without_model

if TYPE_CHECKING:
    from raven_solvers.model import Model

_PRESETS: dict[Profile, Preset] = {
    "laptop": recipes.PLAIN_LAPTOP,
    "long": without_model(recipes.LONG),
    "gpu": recipes.PLAIN_GPU,
    "paper": {},
}


@dataclass(frozen=True, kw_only=True)
class PluginFamily(Family):
    """Describes a plug-in's model class, and is pickled as the plug-in's source."""

    source: Source

    def build(self, settings: ModelSettings, size: int) -> "Model":
        from raven_solvers.plugins.adapter import Adapter

        return Adapter(super().build(settings, size), size)

    def labels_given(self, settings: ModelSettings) -> set[Label]:
        """Return no labels: a plug-in sees only panels and answers, whatever its settings ask."""
        return set()

    @property
    def model_modules(self) -> tuple[str, ...]:
        return "raven_solvers.plugins.adapter", *imported_by(self.source)

    def code(self) -> Code:
        """Return the digests of our edited modules, and of the user's that the plug-in reaches."""
        return tuple(sorted([*super().code(), *users_modules(self.source).items()]))

    def __reduce__(self) -> tuple[Any, ...]:
        return _family, (self.source,)


# The plug-ins that this process has loaded, by their settings class.
LOADED: dict[type[ModelSettings], PluginFamily] = {}


@cache
def load_plugin(source: Source) -> Solver:
    """Run the source and return its solver. Raise PluginError if it breaks the interface."""
    from raven_solvers.training.streams import seeded_globals, seeded_new_generators

    # It may draw random numbers as it is imported, even from a generator that it does not seed.
    with watched(source), seeded_globals(0), seeded_new_generators():
        module = source.executed()
    settings = _settings_class(module, source)
    _check_model_class(module, source)
    family = LOADED[settings] = PluginFamily(
        name="plug-in",
        revision=source.revision,
        settings=settings,
        model=f"{module.__name__}:Model",
        source=source,
    )
    copyreg.pickle(settings, lambda values: (_settings, (source, values.model_dump(mode="json"))))
    summary = (module.__doc__ or "a plug-in").strip().partition("\n")[0]
    return Solver(name=source.name, summary=summary, family=family, presets=_PRESETS)


def _family(source: Source) -> Family:
    return load_plugin(source).family


def _settings(source: Source, values: dict[str, Any]) -> ModelSettings:
    return _family(source).settings(**values)


def _settings_class(module: ModuleType, source: Source) -> type[ModelSettings]:
    settings = getattr(module, "Settings", None)
    if not (
        isinstance(settings, type)
        and issubclass(settings, ModelSettings)
        and settings.__module__ == module.__name__
    ):
        raise PluginError(
            f"{source.name}: define `class Settings(ModelSettings)`, "
            "after `from raven_solvers import ModelSettings`"
        )
    for name, field in settings.model_fields.items():
        if hasattr(ModelSettings, name):
            raise PluginError(f"{source.name}: ModelSettings uses the name {name}; choose another")
        if field.default is not None and type(field.default) not in (bool, int, float, str):
            raise PluginError(
                f"{source.name}: Settings.{name} needs a default that is a bool, int, float, str "
                "or None, as in `width: int = 32`"
            )
    with source.blamed("its default settings fail"):
        settings(**settings().model_dump(warnings=False))  # pydantic does not validate defaults
    return settings


def _check_model_class(module: ModuleType, source: Source) -> None:
    from torch import nn

    model = getattr(module, "Model", None)
    if not (isinstance(model, type) and issubclass(model, nn.Module)):
        raise PluginError(
            f"{source.name}: define `class Model(nn.Module)`, "
            "with `__init__(self, settings, size)` and `forward(self, panels)`"
        )
    if hasattr(model, "loss") and not hasattr(model, "losses"):
        raise PluginError(f"{source.name}: Model.loss would never be called; name it `losses`")
