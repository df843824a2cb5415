"""Whether a GPU may round the inputs of fp32 products to TF32's ten bits."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch


@contextmanager
def allowing_tf32(allowed: bool) -> Iterator[None]:
    """Decide it for the block. Left alone, torch allows it in convolutions and not in matrices."""
    matrices, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    # torch has two spellings. Its compiler needs the old to be set, and only the new can be read
    # whichever a plug-in has used.
    parts: list[Any] = [matrices, cudnn.conv, cudnn.rnn]  # type: ignore[attr-defined]
    before = [each.fp32_precision for each in parts]
    matrices.allow_tf32 = cudnn.allow_tf32 = allowed
    try:
        yield
    finally:
        matrices.allow_tf32, cudnn.allow_tf32 = (each == "tf32" for each in before[:2])
        for part, precision in zip(parts, before, strict=True):
            part.fp32_precision = precision
