"""What this machine offers."""

import torch

from raven_platform.errors import InputError
from raven_platform.execution.placement import Device, Executor, Placement
from raven_platform.study.sections import ResourceSettings


def choose_device(asked: Device | None) -> Device:
    if asked == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda: PyTorch finds no GPU here; use --device cpu")
    return asked or ("cuda" if torch.cuda.is_available() else "cpu")


def place(resources: ResourceSettings, device: Device, executor: Executor | None) -> Placement:
    from raven_platform.execution.local_ray import count_cpus

    n_cpus = count_cpus()
    if resources.cpus > n_cpus:
        raise InputError(f"resources.cpus is {resources.cpus}, but this machine offers {n_cpus}")
    limits = [n_cpus // resources.cpus, resources.parallel or n_cpus]
    if device == "cuda":
        limits.append(torch.cuda.device_count() * int(1 / resources.gpus))
    return Placement(
        executor=executor or ("train" if device == "cuda" else "actor"),
        cpus=resources.cpus,
        gpus=resources.gpus if device == "cuda" else 0,
        parallel=min(limits),
    )
