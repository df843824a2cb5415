"""Check every solver on the GPU against the CPU, and its preset's fast path against a plain one."""

import copy
import time
from dataclasses import replace
from functools import partial

import torch
import torch._inductor.config
from torch import Tensor
from torch.optim.optimizer import register_optimizer_step_pre_hook

from one_gpu.session import Figures, Session, attempted, dataset_of
from raven_data.cache.dataset import Dataset
from raven_solvers.hooks import Moment, losses_of, measured
from raven_solvers.registry import SOLVERS
from raven_solvers.training.batches import Batches
from raven_solvers.training.distributed import ALONE
from raven_solvers.training.learner import Learner
from raven_solvers.training.precision import allowing_tf32
from raven_solvers.training.spec import RunSpec

_N_PROBLEMS = 8
_N_STEPS = 4  # a CUDA graph is warmed up, recorded, and then replayed
# Relative errors. bf16 accounts for the fast path's; a lost or stale gradient has 1 or more.
_MOST = {"pixels": 1e-6, "scores": 1e-3, "loss": 1e-3, "gradients": 2e-2, "fast path": 0.6}


def check_all(session: Session, names: list[str]) -> None:
    """Check several at once, since compiling takes most of the time. Later runs find it cached."""
    tasks = {}
    for name in names or SOLVERS:
        if session.lacks(f"check {name}"):
            # Each device, and the compiler, draws its own dropout.
            fields = SOLVERS[name].family.settings.model_fields
            undropped = {f"model.{each}": 0 for each in fields if each.endswith("dropout")}
            study = session.study(name, {"data.count": 20} | undropped)
            data = dataset_of(study.data)
            tasks[f"check {name}"] = partial(_check, study.spec({}, data, 0), data, session.device)
    session.record_apart(tasks)


def _check(spec: RunSpec, data: Dataset, device: torch.device) -> Figures:
    torch.set_num_threads(1)
    torch._inductor.config.compile_threads = 1  # the other checks have the other cores
    started = time.monotonic()
    errors = attempted(partial(_against_the_cpu, spec, data, device))
    errors |= attempted(partial(_of_the_fast_path, spec, data, device))
    if wrong := [name for name, most in _MOST.items() if not errors.get(name, 0) <= most]:
        errors.setdefault("error", f"too large a difference in {', '.join(wrong)}")
    return errors | {"seconds": time.monotonic() - started}


@allowing_tf32(False)
def _against_the_cpu(spec: RunSpec, data: Dataset, device: torch.device) -> Figures:
    torch.manual_seed(0)
    model = spec.family.build(spec.model, spec.size)
    ours, exact = (
        _outcome(copy.deepcopy(model).to(each), spec, data, each)
        for each in (device, torch.device("cpu"))
    )
    return {name: _error(ours[name].cpu(), exact[name]) for name in exact}


def _outcome(
    model: torch.nn.Module, spec: RunSpec, data: Dataset, device: torch.device
) -> dict[str, Tensor]:
    settings = spec.train.model_copy(update={"batch_size": _N_PROBLEMS})
    batch = next(Batches(data.split("train"), settings, 0, device).over(range(2)))
    model.eval()
    scores = measured(model, batch)[0]
    loss = losses_of(model, batch, Moment(0.9, True, torch.Generator().manual_seed(0)))["total"]
    loss.backward()
    gradients = [each.grad.flatten() for each in model.parameters() if each.grad is not None]
    found = {"pixels": batch.panels, "scores": scores, "loss": loss}
    return found | {"gradients": torch.cat(gradients)}


def _of_the_fast_path(spec: RunSpec, data: Dataset, device: torch.device) -> Figures:
    """Compare each weight's gradient, at a replayed step of each stage, with eager fp32's.

    All untrained models have about the same loss, so it takes gradients to tell two apart.
    """
    plain = spec.train.model_copy(update={"compile": False, "precision": "fp32"})
    ours, exact = (_gradients(replace(spec, train=x), data, device) for x in (spec.train, plain))
    # The median, because a gradient that cancels out is all rounding.
    by_stage = [
        torch.tensor([_error(*pair) for pair in zip(*stage, strict=True) if pair[1].any()]).median()
        for stage in zip(ours, exact, strict=True)
    ]
    return {"fast path": torch.stack(by_stage).max().item()}


def _gradients(spec: RunSpec, data: Dataset, device: torch.device) -> list[list[Tensor]]:
    still = spec.train.model_copy(update={"lr": 1e-12})  # so that both sides keep their weights
    learner = Learner(replace(spec, train=still), data, device, ALONE)
    by_stage: list[list[Tensor]] = []

    def keep(optimizer: torch.optim.Optimizer, *_: object) -> None:
        weights = (each for group in optimizer.param_groups for each in group["params"])
        by_stage[-1].extend(x.grad.to("cpu", copy=True) for x in weights if x.grad is not None)

    for first in sorted({0, spec.late_step}):
        last = first + _N_STEPS - 1
        learner.train(range(first, last))
        by_stage.append([])
        with register_optimizer_step_pre_hook(keep):
            learner.train(range(last, last + 1))
    return by_stage


def _error(found: Tensor, exact: Tensor) -> float:
    return ((found - exact).norm() / exact.norm().clamp(min=1e-12)).item()
