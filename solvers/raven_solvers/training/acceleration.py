"""Reduced precision and compilation. Both are for training steps alone."""

from contextlib import AbstractContextManager, nullcontext

import torch

from raven_solvers.interface import Model
from raven_solvers.settings import TrainSettings
from raven_solvers.team import Team


def in_precision(settings: TrainSettings, device: torch.device) -> AbstractContextManager[object]:
    is_reduced = settings.precision == "bf16"
    return torch.autocast(device.type, torch.bfloat16) if is_reduced else nullcontext()


def compile_model(model: Model, team: Team) -> None:
    """Compiled kernels are cached on disk, where all the trials of a node find them."""
    torch.compiler.reset()  # a reused process would count earlier runs towards torch's limit
    # In a team, the size of a worker's share of a sample changes from step to step.
    model.compile(dynamic=None if team.size > 1 else False)


def uncompiled(settings: TrainSettings) -> AbstractContextManager[object]:
    """For scoring, which then agrees with `platform evaluate`, and compiles no further shapes."""
    return torch.compiler.set_stance("force_eager") if settings.compile else nullcontext()
