"""Random streams. Each draw is a function of the seed, its purpose and its step alone.

So the step in a checkpoint is the whole data position and random state, and a loss that samples
cannot disturb the order of the data.
"""

import hashlib
from typing import Literal

import torch

Purpose = Literal["initialisation", "order", "augmentation", "loss", "layers"]


def stream_seed(seed: int, purpose: Purpose, index: int = 0) -> int:
    return int.from_bytes(hashlib.sha256(f"{seed}/{purpose}/{index}".encode()).digest()[:7])


def stream(seed: int, purpose: Purpose, index: int) -> torch.Generator:
    return torch.Generator().manual_seed(stream_seed(seed, purpose, index))
