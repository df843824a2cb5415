"""Try a plug-in on random panels, so that its faults show before any trial starts."""

import io
import pickle
from numbers import Real

import numpy as np
import torch
from torch import Tensor, nn

from raven_data.families.layouts import Layout
from raven_data.generator.puzzle import Recipe, make_puzzle
from raven_data.problem import N_OPTIONS, N_PANELS
from raven_data.records import fill, record_type
from raven_solvers import hooks
from raven_solvers.model import Batch
from raven_solvers.plugins.loading import PluginFamily
from raven_solvers.plugins.modules import watched
from raven_solvers.plugins.source import PluginError
from raven_solvers.settings import ModelSettings, TrainSettings
from raven_solvers.training.optimizer import Optimizer
from raven_solvers.training.streams import seeded_globals

_N_PROBLEMS = 3  # no other axis has this length, so swapped axes show
_OF_THE_OPTIMIZER = ("optimizer", "lr", "weight_decay", "momentum", "group_rates")
_OF_THE_SCHEDULE = (
    *("warmup", "hold", "decay", "final_lr_share"),
    *("milestones", "decay_patience", "decay_factor"),
)
_OUR_METRICS = ("accuracy", "loss")


def rehearse(
    family: PluginFamily, settings: ModelSettings, train: TrainSettings, size: int, layout: Layout
) -> None:
    """Raise PluginError unless the model can be built, trained and scored, repeatably."""
    with watched(family.source):
        first, second = (_outputs(family, settings, train, size, layout) for _ in range(2))
    if not torch.allclose(first, second, rtol=1e-4, atol=1e-6, equal_nan=True):
        raise PluginError(
            f"{family.source.name}: two models built from one seed give different results, so no "
            "run could be repeated. Draw from the global generators of torch, numpy.random or "
            "random, which each run seeds, and not from one such as numpy.random.default_rng()"
        )


def unread_settings(
    family: PluginFamily, settings: ModelSettings, train: TrainSettings, size: int
) -> set[str]:
    """Return the training settings that the model's own optimiser replaces, and does not read."""
    if not hooks.has_hook(family.model_class, "configure_optimizers"):
        return set()
    read = set()

    class Noting(TrainSettings):
        def __getattribute__(self, name: str) -> object:
            read.add(name)
            return super().__getattribute__(name)

    with seeded_globals(0):
        model, noting = family.build(settings, size), Noting(**train.model_dump())
        read.clear()
        returned = model.configure_optimizers(noting)  # type: ignore[operator]
    has_scheduler = not isinstance(returned, torch.optim.Optimizer)
    replaced = {*_OF_THE_OPTIMIZER, *(_OF_THE_SCHEDULE if has_scheduler else ())}
    return set() if "__dict__" in read or "model_dump" in read else replaced - read


def _outputs(
    family: PluginFamily, settings: ModelSettings, train: TrainSettings, size: int, layout: Layout
) -> Tensor:
    source, name = family.source, family.source.name
    with seeded_globals(0):
        with source.blamed("Model(settings, size) fails"):
            model = family.build(settings, size)
        with source.blamed(
            f"forward fails on panels of shape {(_N_PROBLEMS, N_PANELS, size, size)}"
        ):
            batch = _batch(_N_PROBLEMS, size, layout)
            _check_scores(name, in_training := hooks.scores_of(model.train(), batch), batch)
        with source.blamed("a training step fails"):
            labels = family.labels_given(settings)
            moment = hooks.Moment(progress=0.0, late=True, rng=torch.Generator(), labels=labels)
            terms = hooks.losses_of(model, _batch(_N_PROBLEMS, size, layout), moment)
            _check_losses(name, terms)
            terms["total"].backward()
        with source.blamed("forward fails on a single problem in eval mode"), torch.no_grad():
            batch = _batch(1, size, layout)
            _check_scores(name, in_eval := hooks.scores_of(model.eval(), batch), batch)
        if hooks.has_hook(model, "forward_with_metrics"):
            with source.blamed("forward_with_metrics fails"), torch.no_grad():
                _check_metrics(name, model, _batch(_N_PROBLEMS, size, layout))
        with source.blamed("its optimiser fails"):
            _check_optimizer(Optimizer(model, train), train)
    return torch.cat([each.detach().flatten() for each in (in_training, terms["total"], in_eval)])


def _batch(count: int, size: int, layout: Layout) -> Batch:
    """Return random panels, with the labels of generated problems. PGM's rules are left empty."""
    records = np.zeros(count, record_type(layout, 8))
    for number in range(count) if layout.components else ():
        fill(records[number], number, make_puzzle(Recipe(), layout, number).drawn(8), layout)
    panels = torch.rand(count, N_PANELS, size, size)
    return Batch(panels, torch.arange(count), records, [layout] * count)


def _check_scores(name: str, scores: object, batch: Batch) -> None:
    shape, given = (len(batch.panels), N_OPTIONS), tuple(batch.panels.shape)
    if not (isinstance(scores, Tensor) and scores.shape == shape and scores.is_floating_point()):
        raise PluginError(
            f"{name}: forward must return a float tensor of shape {shape}, a score per problem "
            f"and option, for panels of shape {given}; got {_described(scores)}"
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
        is_figure = isinstance(term, Real) and key != "total"
        if not (is_figure or (isinstance(term, Tensor) and not term.ndim)):
            raise PluginError(f"{rule}; {key} is {_described(term)}")
    if not terms["total"].requires_grad:
        raise PluginError(f"{name}: the loss depends on no parameter, so nothing can be trained")


def _check_metrics(name: str, model: nn.Module, batch: Batch) -> None:
    """Check the metrics, and that the labels which they may read do not reach the scores."""
    with seeded_globals(0):
        expected = hooks.scores_of(model, batch._replace(panels=batch.panels.clone()))
    with seeded_globals(0):
        scores, tallies = hooks.measured(model, batch)
    if scores.shape != expected.shape or not torch.allclose(scores, expected, 1e-4, 1e-6):
        raise PluginError(f"{name}: forward_with_metrics must return the same scores as forward")
    if taken := [each for each in hooks.metrics_of(model, tallies) if each in _OUR_METRICS]:
        raise PluginError(f"{name}: the metric {taken[0]} is the platform's own; rename yours")


def _check_optimizer(optimizer: Optimizer, train: TrainSettings) -> None:
    """Take a step, and check that a checkpoint could hold the optimiser's state."""
    optimizer.step(train.lr)
    buffer = io.BytesIO()
    torch.save(optimizer.state_dict(), buffer)
    buffer.seek(0)
    try:
        state = torch.load(buffer, weights_only=True)
    except pickle.UnpicklingError as error:
        raise ValueError("its state_dict may hold only tensors and plain values") from error
    optimizer.load_state_dict(state)


def _described(value: object) -> str:
    if isinstance(value, Tensor):
        return f"a tensor of {str(value.dtype).removeprefix('torch.')}, shape {tuple(value.shape)}"
    return f"a value of type {type(value).__name__}"
