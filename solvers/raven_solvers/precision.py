"""Whether a GPU may round the inputs of fp32 products to TF32's ten bits."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def allowing_tf32(allowed: bool) -> Iterator[None]:
    """Decide it for the block. Left alone, torch allows it in convolutions and not in matrices."""
    matrices, convolutions = torch.backends.cuda.matmul, torch.backends.cudnn
    before = matrices.allow_tf32, convolutions.allow_tf32
    matrices.allow_tf32 = convolutions.allow_tf32 = allowed
    try:
        yield
    finally:
        matrices.allow_tf32, convolutions.allow_tf32 = before
