"""What this machine offers."""

import torch

from raven_platform.errors import InputError
from raven_platform.execution.placement import Device, Nodes


def choose_device(asked: Device | None) -> Device:
    if asked == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda: PyTorch finds no GPU here; use --device cpu")
    return asked or ("cuda" if torch.cuda.is_available() else "cpu")


def this_machine() -> Nodes:
    from ray._private.utils import get_num_cpus  # knows the limits of a container

    return Nodes("this machine", max(1, int(get_num_cpus())), torch.cuda.device_count())
