"""Provide random streams in which each draw depends only on the seed, its purpose and its step.

So the step in a checkpoint is the whole data position and random state, and a loss that samples
cannot disturb the order of the data.
"""

import hashlib
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal
from unittest.mock import patch

import numpy as np
import torch

Purpose = Literal["initialisation", "order", "augmentation", "loss", "layers", "scoring"]


def stream_seed(seed: int, purpose: Purpose, index: int = 0) -> int:
    return int.from_bytes(hashlib.sha256(f"{seed}/{purpose}/{index}".encode()).digest()[:7])


def stream(seed: int, purpose: Purpose, index: int) -> torch.Generator:
    """Return a new generator on the CPU for one purpose at one step or epoch."""
    return torch.Generator().manual_seed(stream_seed(seed, purpose, index))


def seed_globals(seed: int) -> None:
    """Seed the generators that a model can draw from without being handed one."""
    torch.manual_seed(seed)
    random.seed(seed)
    np.random.seed(seed % 2**32)


@contextmanager
def seeded_globals(seed: int) -> Iterator[None]:
    """Seed the global generators for the block, and then restore their states on the CPU."""
    of_python, of_numpy = random.getstate(), np.random.get_state()
    try:
        with torch.random.fork_rng(devices=[]):
            seed_globals(seed)
            yield
    finally:
        random.setstate(of_python)
        np.random.set_state(of_numpy)


@contextmanager
def seeded_new_generators() -> Iterator[None]:
    """Seed each new generator that is given no seed from Python's global one, not the system."""
    seed = random.Random.seed

    def seed_repeatably(self: random.Random, a: Any = None, version: int = 2) -> None:
        seed(self, random.getrandbits(128) if a is None else a, version)

    with (
        patch.object(np.random.bit_generator, "randbits", random.getrandbits),
        patch.object(random.Random, "seed", seed_repeatably),
    ):
        yield
