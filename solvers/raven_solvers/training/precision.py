"""Control whether a GPU may round the inputs of fp32 products to TF32's ten bits."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch


@contextmanager
def allowing_tf32(allowed: bool) -> Iterator[None]:
    """Allow or forbid TF32 within the block.

    By default, torch allows it in convolutions and not in matrix products.
    """
    matrices, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    # torch has an old and a new API for this. Its compiler needs the old one to be set, but only
    # the new one can be read whichever of them a plug-in has used.
    parts: list[Any] = [matrices, cudnn.conv, cudnn.rnn]  # type: ignore[attr-defined]
    before = [each.fp32_precision for each in parts]
    matrices.allow_tf32 = cudnn.allow_tf32 = allowed
    try:
        yield
    finally:
        matrices.allow_tf32, cudnn.allow_tf32 = (each == "tf32" for each in before[:2])
        for part, precision in zip(parts, before, strict=True):
            part.fp32_precision = precision
