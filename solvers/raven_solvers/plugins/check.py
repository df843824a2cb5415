"""Try a plug-in on random panels, so that its faults show before any trial starts."""

import numpy as np
import torch
from torch import Tensor

from raven_data.problem import N_OPTIONS, N_PANELS
from raven_solvers.model import Batch, Moment
from raven_solvers.plugins.loading import PluginFamily
from raven_solvers.plugins.modules import watched
from raven_solvers.plugins.source import PluginError
from raven_solvers.settings import ModelSettings
from raven_solvers.training.streams import seeded_globals

_N_PROBLEMS = 3  # no other axis has this length, so swapped axes show


def rehearse(family: PluginFamily, settings: ModelSettings, size: int) -> None:
    """Raise PluginError unless the model can be built, trained and scored, repeatably."""
    with watched(family.source):
        first, second = (_outputs(family, settings, size) for _ in range(2))
    if not torch.allclose(first, second, rtol=1e-4, atol=1e-6, equal_nan=True):
        raise PluginError(
            f"{family.source.name}: two models built from one seed give different results, so no "
            "run could be repeated. Draw from the global generators of torch, numpy.random or "
            "random, which each run seeds, and not from one such as numpy.random.default_rng()"
        )


def _outputs(family: PluginFamily, settings: ModelSettings, size: int) -> Tensor:
    source = family.source
    with seeded_globals(0):
        with source.blamed("Model(settings, size) fails"):
            model = family.build(settings, size)
        panels = torch.rand(_N_PROBLEMS, N_PANELS, size, size)
        with source.blamed(f"forward fails on panels of shape {tuple(panels.shape)}"):
            _check_scores(source.name, in_training := model.train()(panels.clone()), panels)
        with source.blamed("a training step fails"):
            batch = Batch(panels.clone(), torch.arange(_N_PROBLEMS), np.empty(0, np.void), [])
            terms = model.losses(batch, Moment(progress=0.0, late=True, rng=torch.Generator()))
            _check_losses(source.name, terms)
            terms["total"].backward()
        with source.blamed("forward fails on a single problem in eval mode"), torch.no_grad():
            _check_scores(source.name, in_eval := model.eval()(panels[:1]), panels[:1])
    return torch.cat([each.detach().flatten() for each in (in_training, terms["total"], in_eval)])


def _check_scores(name: str, scores: object, panels: Tensor) -> None:
    shape = (len(panels), N_OPTIONS)
    if not (isinstance(scores, Tensor) and scores.shape == shape and scores.is_floating_point()):
        raise PluginError(
            f"{name}: forward must return a float tensor of shape {shape}, a score per problem "
            f"and option, for panels of shape {tuple(panels.shape)}; got {_described(scores)}"
        )
    if scores.isnan().any():
        raise PluginError(f"{name}: forward returns NaN before any training")
    if scores.isinf().any():
        raise PluginError(f"{name}: forward returns an infinite score; all must be finite")


def _check_losses(name: str, terms: object) -> None:
    rule = f"{name}: losses must return a dict of scalar tensors, one of them named total"
    if not isinstance(terms, dict):
        raise PluginError(f"{rule}; got {_described(terms)}")
    if "total" not in terms:
        raise PluginError(f"{rule}; got the names {list(terms)}")
    for key, term in terms.items():
        if not isinstance(term, Tensor) or term.ndim:
            raise PluginError(f"{rule}; {key} is {_described(term)}")
    if not terms["total"].requires_grad:
        raise PluginError(f"{name}: the loss depends on no parameter, so nothing can be trained")


def _described(value: object) -> str:
    if isinstance(value, Tensor):
        return f"a tensor of {str(value.dtype).removeprefix('torch.')}, shape {tuple(value.shape)}"
    return f"a value of type {type(value).__name__}"
