"""Build a solver from a plug-in's source.

Its classes cannot be imported elsewhere. So its family and its settings are pickled as the source,
and whichever process unpickles a study or a run loads the plug-in for itself.
"""

import copyreg
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from raven_data.records import Label
from raven_solvers import recipes
from raven_solvers.plugins.importing import executed, noting_added_paths
from raven_solvers.plugins.modules import imported_by, users_modules, watched
from raven_solvers.plugins.source import Source
from raven_solvers.settings import ModelSettings
from raven_solvers.solver import Code, Family, Preset, Profile, Solver, without_model

if TYPE_CHECKING:
    from torch import nn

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

    def build(self, settings: ModelSettings, size: int) -> "nn.Module":
        with noting_added_paths():
            return super().build(settings, size)

    def labels_given(self, settings: ModelSettings) -> set[Label]:
        """Return the labels that `losses` has a parameter for, unless the settings decline them."""
        from raven_solvers.hooks import labels_asked_for

        asked = labels_asked_for(self.model_class, "losses")
        if type(settings).labels_needed is not ModelSettings.labels_needed:
            asked &= settings.labels_needed()
        return asked | self.labels_to_score(settings)

    def labels_to_score(self, settings: ModelSettings) -> set[Label]:
        from raven_solvers.hooks import labels_asked_for

        return labels_asked_for(self.model_class, "forward")

    @property
    def model_modules(self) -> tuple[str, ...]:
        return tuple(imported_by(self.source))

    def code(self) -> Code:
        """Return the digests of our edited modules, and of the user's that do not travel."""
        return tuple(sorted([*super().code(), *users_modules(self.source).items()]))

    def __reduce__(self) -> tuple[Any, ...]:
        return _family, (self.source,)


# The plug-ins that this process has loaded, by their settings class.
LOADED: dict[type[ModelSettings], PluginFamily] = {}


@cache
def load_plugin(source: Source) -> Solver:
    """Run the source and return its solver. Raise PluginError if it breaks the interface."""
    from raven_solvers.plugins.interface import check_model_class, settings_class
    from raven_solvers.training.streams import seeded_globals, seeded_new_generators

    # It may draw random numbers as it is imported, even from a generator that it does not seed.
    with watched(source), seeded_globals(0), seeded_new_generators():
        module = executed(source)
    settings = settings_class(module, source)
    check_model_class(module, source)
    family = LOADED[settings] = PluginFamily(
        name="plug-in",
        revision=_revision(source, module.Model),
        settings=settings,
        model=f"{module.__name__}:Model",
        source=source,
    )
    copyreg.pickle(settings, lambda values: (_settings, (source, values.model_dump(mode="json"))))
    summary = (module.__doc__ or "a plug-in").strip().partition("\n")[0]
    return Solver(name=source.name, summary=summary, family=family, presets=_PRESETS)


def source_revision(revision: object) -> str:
    """Return the part of a plug-in's revision that names its source."""
    return str(revision).partition("+")[0]


def _revision(source: Source, model: Any) -> str:
    """Name the source and the hooks that 0.1.0 ignored, whose runs there had other results."""
    from raven_solvers.hooks import asked_for, has_hook

    hooks = [*asked_for(model, "forward"), *asked_for(model, "losses")]
    is_ignored_before = hooks or has_hook(model, "configure_optimizers")
    return f"{source.revision}+hooks" if is_ignored_before else source.revision


def _family(source: Source) -> Family:
    return load_plugin(source).family


def _settings(source: Source, values: dict[str, Any]) -> ModelSettings:
    return _family(source).settings(**values)
