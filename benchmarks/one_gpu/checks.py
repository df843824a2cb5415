"""Check every solver on the GPU against the CPU, and its preset's fast path against a plain one."""

import copy
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from one_gpu.session import Figures, Session, attempted, dataset_of
from raven_data.prepared import Dataset
from raven_data.workers import Workers, n_workers
from raven_solvers.interface import Model, Moment
from raven_solvers.precision import allowing_tf32
from raven_solvers.registry import SOLVERS
from raven_solvers.team import ALONE
from raven_solvers.training.batches import Batches
from raven_solvers.training.learner import Learner
from raven_solvers.training.spec import RunSpec
from raven_solvers.transfer import card_memory

_N_PROBLEMS = 8
_N_STEPS = 4  # a CUDA graph is warmed up, recorded, and then replayed
_BYTES_PER_CHECK = 8 * 2**30
# Relative errors. The fast path's is that of bf16.
_MOST = {"pixels": 1e-6, "scores": 1e-3, "loss": 1e-3, "gradients": 2e-2, "fast path": 0.1}


def check_all(session: Session) -> None:
    """Check several at once, since compiling takes most of the time. Later runs find it cached."""
    figures = session.figures()
    names = [name for name in SOLVERS if "error" in figures.get(f"check {name}", {"error": ""})]
    if not names:
        return
    # Checks that failed before must not use up every slice.
    session.has_worked = any(f"check {name}" not in figures for name in names)
    tasks = []
    for name in names:
        study = session.study(name, {"data.count": 20})
        data = dataset_of(study.data)
        tasks.append((study.spec({}, data, 0), data, session.device))
    count = min(n_workers(), card_memory(session.device) // _BYTES_PER_CHECK) or 1
    for name, found in zip(names, Workers(count).map(_check, tasks, "Checking"), strict=True):
        session.record(f"check {name}", found)


def repairs(session: Session, solver: str) -> dict[str, object]:
    """Return the settings with which a solver that failed its check may still be trained."""
    return {"train.compile": False} if "error" in session.figures()[f"check {solver}"] else {}


def _check(spec: RunSpec, data: Dataset, device: torch.device) -> Figures:
    torch.set_num_threads(1)
    errors = attempted(partial(_against_the_cpu, spec, data, device))
    errors |= attempted(partial(_of_the_fast_path, spec, data, device))
    torch.cuda.empty_cache()
    if wrong := [name for name, most in _MOST.items() if not errors.get(name, 0) <= most]:
        errors["error"] = f"too large a difference in {', '.join(wrong)}"
    return errors


@allowing_tf32(False)
def _against_the_cpu(spec: RunSpec, data: Dataset, device: torch.device) -> Figures:
    torch.manual_seed(0)
    model = spec.family.build(spec.model, spec.size)
    ours, exact = (
        _outcome(copy.deepcopy(model).to(each), spec, data, each)
        for each in (device, torch.device("cpu"))
    )
    return {name: _error(ours[name].cpu(), exact[name]) for name in exact}


def _outcome(model: Model, spec: RunSpec, data: Dataset, device: torch.device) -> dict[str, Tensor]:
    settings = spec.train.model_copy(update={"batch_size": _N_PROBLEMS})
    batch = next(Batches(data.split("train"), settings, 0, device).over(range(2)))
    model.eval()  # each device draws its own dropout
    scores = model.assess(batch)[0]
    loss = model.losses(batch, Moment(0.9, True, torch.Generator().manual_seed(0)))["total"]
    loss.backward()
    gradients = [each.grad.flatten() for each in model.parameters() if each.grad is not None]
    found = {"pixels": batch.panels, "scores": scores, "loss": loss}
    return found | {"gradients": torch.cat(gradients)}


def _of_the_fast_path(spec: RunSpec, data: Dataset, device: torch.device) -> Figures:
    """Compare the losses of some steps on both sides of the late stage's start."""
    first = max(spec.late_step - _N_STEPS, 0)
    plain = spec.train.model_copy(update={"compile": False, "precision": "fp32"})
    losses = []
    for settings in (spec.train, plain):
        # At the full rate, rounding alone would part the two runs within these steps.
        slow = settings.model_copy(update={"lr": 1e-5})
        learner = Learner(replace(spec, train=slow), data, device, ALONE)
        steps = range(first, spec.late_step + _N_STEPS)
        losses.append([learner.train(range(step, step + 1))["loss/total"] for step in steps])
    return {"fast path": _error(*map(torch.tensor, losses))}


def _error(found: Tensor, exact: Tensor) -> float:
    return ((found - exact).norm() / exact.norm().clamp(min=1e-12)).item()
