"""Copies to a GPU that do not make the host wait for it."""

import torch
from torch import Tensor


def staged(tensor: Tensor, device: torch.device) -> Tensor:
    """In pinned memory, from which alone a GPU can copy by itself."""
    return tensor.pin_memory() if device.type == "cuda" else tensor


def sent(tensor: Tensor, device: torch.device) -> Tensor:
    """A plain `.to(device)` would first wait for every kernel in the queue."""
    return staged(tensor, device).to(device, non_blocking=True)
