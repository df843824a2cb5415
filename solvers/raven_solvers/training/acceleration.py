"""Speed up training steps with reduced precision, compilation, and reuse of freed memory."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import torch
from torch import nn

from raven_solvers.hooks import has_static_graph
from raven_solvers.settings import TrainSettings
from raven_solvers.training.distributed import Team

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3  # glibc's names for mallopt


def keep_freed_memory() -> None:
    """Tell glibc to keep freed memory.

    Otherwise each step gives its activations back to the system, and the next faults them in again.
    """
    if sys.platform == "linux":
        for option, size in ((_TRIM_THRESHOLD, 2**30), (_TOP_PAD, 2**26), (_MMAP_THRESHOLD, 2**25)):
            ctypes.CDLL(None).mallopt(option, size)


@contextmanager
def without_denormals() -> Iterator[None]:
    """Flush denormal numbers to zero within the block.

    A small τ fills gradients with them, and many CPUs handle them very slowly.
    """
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def in_precision(settings: TrainSettings, device: torch.device) -> AbstractContextManager[object]:
    """Return a context that autocasts to bf16 if the settings ask for it."""
    is_reduced = settings.precision == "bf16"
    return torch.autocast(device.type, torch.bfloat16) if is_reduced else nullcontext()


def compile_model(model: nn.Module, device: torch.device, team: Team) -> None:
    """Compile the model in place.

    Kernels are cached on disk, where all the trials of a node find them.
    """
    torch.compiler.reset()  # a reused process would count earlier runs towards torch's limit
    # In a team, the size of a worker's share of a sample changes from step to step.
    is_static = team.size == 1
    # A CUDA graph launches all the kernels of a compiled part at once, and needs fixed shapes.
    has_graphs = is_static and device.type == "cuda" and has_static_graph(model)
    model.compile(
        dynamic=False if is_static else None, mode="reduce-overhead" if has_graphs else None
    )


def uncompiled(settings: TrainSettings) -> AbstractContextManager[object]:
    """Return a context in which a compiled model runs eagerly.

    Scoring uses it, and so agrees with `platform evaluate` and compiles no further shapes.
    """
    return torch.compiler.set_stance("force_eager") if settings.compile else nullcontext()
