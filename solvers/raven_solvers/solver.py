"""What the platform knows of a solver before it imports torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Literal, get_args

from raven_solvers.settings import ModelSettings

if TYPE_CHECKING:
    from raven_solvers.interface import Model

Profile = Literal["laptop", "gpu", "paper"]
PROFILES: tuple[Profile, ...] = get_args(Profile)

# Values by dotted key, such as {"model.width": 32}.
Preset = Mapping[str, object]


def without_model(preset: Preset) -> Preset:
    """The data and training settings, which suit a model of any family."""
    return {key: value for key, value in preset.items() if not key.startswith("model.")}


@dataclass(frozen=True, kw_only=True)
class Family:
    """One model class. Its solvers may share a first stage of training."""

    name: str
    # Part of every run's name: raise it when the same settings would train otherwise. A plug-in's
    # is a hash of its source.
    revision: int | str
    settings: type[ModelSettings]
    model: str  # module:class

    def build(self, settings: ModelSettings, size: int) -> "Model":
        model: Model = resolve_name(self.model)(settings, size)
        return model


@dataclass(frozen=True, kw_only=True)
class Solver:
    name: str
    summary: str
    family: Family
    presets: Mapping[Profile, Preset]

    def variant(
        self, name: str, summary: str, difference: Preset, **by_profile: Preset
    ) -> "Solver":
        """This solver with a difference in every profile, and more in those named."""
        presets = {
            profile: {**preset, **difference, **by_profile.get(profile, {})}
            for profile, preset in self.presets.items()
        }
        return Solver(name=name, summary=summary, family=self.family, presets=presets)
