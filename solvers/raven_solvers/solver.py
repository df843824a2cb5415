"""Describe solvers and their families without importing torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Literal, get_args

from raven_data.code.edits import edits
from raven_data.code.imports import is_ours, syntax_of_module
from raven_data.records import Label
from raven_solvers.settings import ModelSettings

if TYPE_CHECKING:
    from torch import nn

Profile = Literal["laptop", "long", "gpu", "paper"]
PROFILES: tuple[Profile, ...] = get_args(Profile)

# Values by dotted key, such as {"model.width": 32}.
Preset = Mapping[str, object]
# The digests of modules, in the order of their names.
Code = tuple[tuple[str, str], ...]

_TRAINING = "raven_solvers.training.loop"
SHARED_SCORING = ("raven_data.cache.prepare", "raven_solvers.training.scoring")


def without_model(preset: Preset) -> Preset:
    """Return the preset's data and training settings, which suit a model of any family."""
    return {key: value for key, value in preset.items() if not key.startswith("model.")}


@dataclass(frozen=True, kw_only=True)
class Family:
    """Describes one model class. Its solvers may share a first stage of training."""

    name: str
    # Part of every run's name: raise it when the same settings would train differently. A
    # plug-in's is a hash of its source.
    revision: int | str
    settings: type[ModelSettings]
    model: str  # module:class
    # Defaults that suit RAVEN only: the key, that value, and the one to take on PGM.
    pgm_defaults: tuple[tuple[str, object, object], ...] = ()

    @property
    def model_class(self) -> "type[nn.Module]":
        """Import the model's class, and torch with it."""
        found: type[nn.Module] = resolve_name(self.model)
        return found

    def build(self, settings: ModelSettings, size: int) -> "nn.Module":
        """Build the model for panels of `size` pixels a side."""
        from raven_solvers.hooks import with_lazy_layers_sized

        return with_lazy_layers_sized(self.model_class(settings, size), size)

    @property
    def takes_answer_loss(self) -> bool:
        """Whether `train.loss` reaches the model's loss."""
        from raven_solvers.hooks import asked_for, has_hook

        model: type = self.model_class
        return not has_hook(model, "losses") or "answer_loss" in asked_for(model, "losses")

    def labels_given(self, settings: ModelSettings) -> set[Label]:
        """Return the labels that training hands to the model, beyond the answer."""
        return settings.labels_needed()

    def labels_to_score(self, settings: ModelSettings) -> set[Label]:
        """Return the labels without which the model cannot answer a problem."""
        return settings.labels_to_score()

    @property
    def model_modules(self) -> tuple[str, ...]:
        return self.model.partition(":")[0], self.settings.__module__

    @property
    def roots(self) -> tuple[str, ...]:
        """Return the modules of ours from which all code that a run computes with is imported."""
        return (*self.model_modules, *SHARED_SCORING, _TRAINING)

    def code(self) -> Code:
        """Return the modules of a run that the revision does not cover."""
        return tuple(self._first_edits.items())

    def changed_modules(self, recorded: Code) -> list[str]:
        """Return the modules whose files now differ from the recorded ones, or are gone."""
        then = dict(recorded)
        now = edits(self.roots) | {
            name: syntax.digest
            for name in then
            if not is_ours(name) and (syntax := syntax_of_module(name))
        }
        return sorted(name for name in then | now if then.get(name) != now.get(name))

    @cached_property
    def _first_edits(self) -> dict[str, str]:
        """Return the edits as they were when first asked for.

        A process keeps the code that it has imported, whatever happens to the files later.
        """
        return edits(self.roots)


@dataclass(frozen=True, kw_only=True)
class Solver:
    """Names a family together with a preset of settings for each profile."""

    name: str
    summary: str
    family: Family
    presets: Mapping[Profile, Preset]

    def variant(
        self, name: str, summary: str, difference: Preset, **by_profile: Preset
    ) -> "Solver":
        """Return this solver with `difference` in every profile, and more in the profiles named."""
        presets = {
            profile: {**preset, **difference, **by_profile.get(profile, {})}
            for profile, preset in self.presets.items()
        }
        return Solver(name=name, summary=summary, family=self.family, presets=presets)
