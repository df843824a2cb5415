"""Copy tensors to a GPU without making the host wait, and measure the GPU's memory."""

import torch
from torch import Tensor


def staged(tensor: Tensor, device: torch.device) -> Tensor:
    """Pin the tensor's memory if it is bound for a GPU, which can then copy it asynchronously."""
    return tensor.pin_memory() if device.type == "cuda" else tensor


def sent(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy the tensor to the device without waiting.

    A plain `.to(device)` would first wait for every kernel in the queue.
    """
    return staged(tensor, device).to(device, non_blocking=True)


def card_memory(device: torch.device) -> int:
    """Return a GPU's memory in bytes, and 0 for any other device."""
    return torch.cuda.get_device_properties(device).total_memory if device.type == "cuda" else 0


def free_memory(device: torch.device) -> int:
    """Return the bytes of a GPU that no process holds, and 0 for any other device."""
    return torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else 0
