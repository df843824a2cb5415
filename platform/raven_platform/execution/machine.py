"""What this machine offers."""

import joblib
import torch

from raven_platform.errors import InputError
from raven_platform.execution.placement import Device, Nodes


def choose_device(asked: Device | None) -> Device:
    if asked == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda: PyTorch finds no GPU here; use --device cpu")
    return asked or ("cuda" if torch.cuda.is_available() else "cpu")


def this_machine() -> Nodes:
    # Unlike os.cpu_count, joblib knows the limits of a container.
    return Nodes("this machine", joblib.cpu_count(), torch.cuda.device_count())
