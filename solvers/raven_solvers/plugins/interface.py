"""Check that a plug-in's module defines what docs/plugins.md asks for."""

from difflib import SequenceMatcher
from types import ModuleType

from torch import nn

from raven_solvers.hooks import PARAMETERS, further_parameters, has_hook
from raven_solvers.plugins.source import PluginError, Source
from raven_solvers.settings import ModelSettings


def settings_class(module: ModuleType, source: Source) -> type[ModelSettings]:
    settings = getattr(module, "Settings", None)
    if not (
        isinstance(settings, type)
        and issubclass(settings, ModelSettings)
        and settings.__module__.partition(".")[0] == source.package
    ):
        raise PluginError(
            f"{source.name}: define `class Settings(ModelSettings)`, "
            "after `from raven_solvers import ModelSettings`"
        )
    for name, field in settings.model_fields.items():
        if hasattr(ModelSettings, name):
            raise PluginError(f"{source.name}: ModelSettings uses the name {name}; choose another")
        if not _is_plain(field.get_default(call_default_factory=True)) or field.is_required():
            raise PluginError(
                f"{source.name}: Settings.{name} needs a default that is a bool, int, float, str "
                "or None, or a tuple or list of those, as in `width: int = 32`"
            )
    with source.blamed("its default settings fail"):
        settings(**settings().model_dump(warnings=False))  # pydantic does not validate defaults
    return settings


def _is_plain(value: object) -> bool:
    if type(value) in (tuple, list):
        return all(map(_is_plain, value))  # type: ignore[call-overload]
    return value is None or type(value) in (bool, int, float, str)


def check_model_class(module: ModuleType, source: Source) -> None:
    """Refuse a model whose hook, or a parameter of one, would be ignored for a slip of spelling."""
    model = getattr(module, "Model", None)
    if not (isinstance(model, type) and issubclass(model, nn.Module)):
        raise PluginError(
            f"{source.name}: define `class Model(nn.Module)`, "
            "with `__init__(self, settings, size)` and `forward(self, panels)`"
        )
    kind: type = model
    methods = [
        x for x in dir(model) if x[0] != "_" and not hasattr(nn.Module, x) and has_hook(model, x)
    ]
    for hook, (_, names) in PARAMETERS.items():
        if getattr(model, hook, None) is getattr(nn.Module, hook, None):
            for method in methods:
                if _is_slip(method, hook) or (method, hook) == ("loss", "losses"):
                    raise PluginError(
                        f"{source.name}: Model.{method} would never be called; name it `{hook}`"
                    )
        further = further_parameters(kind, hook)
        absent = [name for name in names if name not in {each.name for each in further}]
        for each in further:
            is_needed = each.default is each.empty or any(_is_slip(each.name, x) for x in absent)
            if each.name not in names and is_needed:
                raise PluginError(
                    f"{source.name}: nothing is given for the parameter {each.name} of "
                    f"Model.{hook}; it may ask for {', '.join(names) or 'no more'}"
                )


def _is_slip(name: str, meant: str) -> bool:
    """Return whether the name is within a letter or so of the other, or a few if that is long."""
    return SequenceMatcher(None, name.lower(), meant).ratio() > (0.9 if len(meant) > 10 else 0.82)
