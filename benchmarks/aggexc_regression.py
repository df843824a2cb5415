"""The regression benchmark of Lux, "Aggregate and Exchange Approximations", with its plots.

    python benchmarks/aggexc_regression.py --out docs/pictures

Fits cos(2πj|x|), j = 1, 2, 3, on the unit disc: with AggExc at several location sizes, and with a
plain MLP as large as the post's AggExc. A seed fixes the points and the initialisation.
"""

import argparse
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import torch
from matplotlib.figure import Figure
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from aggexc_network import MLP, AggExc, random_ball

N_TRAINING, N_VALIDATION = 900, 100
N_INPUTS, N_OUTPUTS = 2, 3
POSTED_LOCATION_DIM = 4
POSTED_ERROR = 2.2e-3  # its best on validation, with targets divided by their variance
ADAM_RATE = 1e-2
LOCATION_DIMS = (0, 1, 2, POSTED_LOCATION_DIM, 8, 16)


@dataclass(frozen=True)
class Fit:
    n_parameters: int
    errors: Tensor  # step, then training or validation; in the post's units; short if it diverged
    raw_error: float  # mean squared error on validation, in the targets' own units
    predict: Callable[[Tensor], Tensor]

    @property
    def error(self) -> float:
        return self.errors[:, 1].min().item()


def target_function(points: Tensor) -> Tensor:
    return torch.cos(2 * math.pi * torch.arange(1, N_OUTPUTS + 1) * points.norm(dim=1)[:, None])


class PostedOptimizer:
    """Like Adam, but the rate and the two averages adapt to whether the loss fell."""

    def __init__(self, weights: Tensor) -> None:
        self.weights = weights
        self.rate, self.mean_share, self.variance_share = 0.01, 0.1, 0.01
        self.mean, self.variance = torch.zeros_like(weights), torch.ones_like(weights)
        self.last_loss = math.inf

    def step(self, loss: float, gradient: Tensor) -> None:
        of_rate, of_shares = (1.01, 0.99) if loss < self.last_loss else (0.99, 1.01)
        self.last_loss = loss
        self.rate *= of_rate
        # A share above 1 would make the variance negative.
        self.mean_share = min(self.mean_share * of_shares, 1.0)
        self.variance_share = min(self.variance_share * of_shares, 1.0)
        self.mean.lerp_(gradient, self.mean_share)
        self.variance.lerp_((gradient - self.mean).square(), self.variance_share)
        # A dead unit's variance decays to zero.
        self.weights.addcdiv_(self.mean, self.variance.sqrt().clamp(min=1e-12), value=-self.rate)


class OneCycleAdam:
    """A steadier control, which tells the network's failures from those of the post's optimiser."""

    def __init__(self, weights: Tensor, n_steps: int) -> None:
        self.weights = weights
        self.adam = torch.optim.Adam([weights], fused=True)
        self.schedule = torch.optim.lr_scheduler.OneCycleLR(self.adam, ADAM_RATE, n_steps)

    def step(self, loss: float, gradient: Tensor) -> None:
        self.weights.grad = gradient
        self.adam.step()
        self.schedule.step()


def fit(build: Callable[[], nn.Module], seed: int, n_steps: int, adam: bool) -> Fit:
    torch.manual_seed(seed)
    points = random_ball(N_TRAINING + N_VALIDATION, N_INPUTS)
    values = target_function(points)
    # The post divides by variances, not standard deviations. Kept, so that errors compare.
    (point_scale, point_mean), (value_scale, value_mean) = (
        torch.var_mean(each[:N_TRAINING], dim=0) for each in (points, values)
    )
    inputs, targets = (points - point_mean) / point_scale, (values - value_mean) / value_scale
    model = build()
    parameters = list(model.parameters())
    weights = parameters_to_vector(parameters).detach()
    vector_to_parameters(weights, parameters)  # they are now views of `weights`
    optimizer = OneCycleAdam(weights, n_steps) if adam else PostedOptimizer(weights)
    errors, least, best = [], math.inf, weights.clone()
    for _ in range(n_steps):
        squares = (model(inputs) - targets).square()
        loss, validation = squares[:N_TRAINING].mean(), squares[N_TRAINING:].mean().item()
        if not loss.isfinite():
            break
        errors.append((loss.item(), validation))
        if validation < least:
            least, best = validation, weights.clone()
        optimizer.step(loss.item(), parameters_to_vector(torch.autograd.grad(loss, parameters)))
    weights.copy_(best)

    @torch.no_grad()
    def predict(points: Tensor) -> Tensor:
        return model((points - point_mean) / point_scale) * value_scale + value_mean

    raw_error = F.mse_loss(predict(points[N_TRAINING:]), values[N_TRAINING:]).item()
    return Fit(len(weights), torch.tensor(errors), raw_error, predict)


def aggexc(location_dim: int) -> AggExc:
    return AggExc(input_dim=N_INPUTS, output_dim=N_OUTPUTS, location_dim=location_dim)


def matched_width() -> int:
    """The width at which a plain MLP comes closest to the size of the post's AggExc."""

    def size(model: nn.Module) -> int:
        return sum(each.numel() for each in model.parameters())

    wanted = size(aggexc(POSTED_LOCATION_DIM))
    return min(range(32, 64), key=lambda width: abs(size(MLP(N_INPUTS, N_OUTPUTS, width)) - wanted))


def typical(fits: list[Fit]) -> Fit:
    return sorted(fits, key=lambda each: each.error)[len(fits) // 2]


def error_figure(fits: dict[str, list[Fit]], curves: tuple[str, str]) -> Figure:
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    by_step, by_model = figure.subplots(1, 2, sharey=True)
    for name, colour in zip(curves, ("C0", "C1"), strict=True):
        training, validation = typical(fits[name]).errors.T
        by_step.plot(training, ":", color=colour, linewidth=1, label=f"{name}: training")
        by_step.plot(validation, color=colour, linewidth=1, label=f"{name}: validation")
    by_step.set(
        yscale="log", xlabel="Step", ylabel="Error, in the post's units", title="Median seed"
    )
    by_step.legend()
    for place, of_model in enumerate(fits.values()):
        by_model.plot([place] * len(of_model), [each.error for each in of_model], "ko", alpha=0.5)
    by_model.set_xticks(range(len(fits)), [name.replace(", ", "\n") for name in fits])
    by_model.axhline(POSTED_ERROR, color="C3", linewidth=1, label="the post's")
    by_model.set(title="Best on validation, by seed")
    by_model.legend()
    return figure


def fit_figure(fitted: Fit) -> Figure:
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    radii, angles = torch.linspace(0, 1, 100), torch.linspace(0, 2 * math.pi, 200)
    x, y = radii.outer(angles.cos()), radii.outer(angles.sin())
    points = torch.stack([x, y], dim=-1).flatten(0, 1)
    predicted = fitted.predict(points)
    worst = (predicted - target_function(points)).abs().amax(0)
    for index, axes in enumerate(figure.subplots(1, N_OUTPUTS)):
        disc = axes.contourf(
            x, y, predicted[:, index].view_as(x), torch.linspace(-1.1, 1.1, 12), extend="both"
        )
        axes.set(aspect="equal", xticks=(-1, 0, 1), yticks=(-1, 0, 1))
        axes.set_title(f"cos({2 * index + 2}π|x|), largest error {worst[index]:.2f}")
    figure.colorbar(disc, ticks=(-1, 0, 1), label="Prediction")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="folder for the two pictures")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--steps", type=int, default=3000)
    parser.add_argument("--adam", action="store_true", help="in the place of the post's optimiser")
    options = parser.parse_args()
    if min(options.seeds, options.steps) < 1:
        parser.error("--seeds and --steps must be at least 1")
    options.out.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    builders = {f"AggExc, L = {dim}": partial(aggexc, dim) for dim in LOCATION_DIMS}
    builders["MLP"] = partial(MLP, N_INPUTS, N_OUTPUTS, matched_width())
    print("| Model | Parameters | Median | Best | Worst | Match the post | Diverged | Raw median |")
    print("|---" * 8 + "|")
    fits = {}
    for name, build in builders.items():
        fits[name] = [
            fit(build, seed, options.steps, options.adam) for seed in range(options.seeds)
        ]
        errors = [each.error for each in fits[name]]
        print(
            f"| {name} | {fits[name][0].n_parameters:,} "
            f"| {median(errors):.1e} | {min(errors):.1e} | {max(errors):.1e} "
            f"| {sum(error <= POSTED_ERROR for error in errors)} of {len(errors)} "
            f"| {sum(len(each.errors) < options.steps for each in fits[name])} "
            f"| {median(each.raw_error for each in fits[name]):.1e} |",
            flush=True,
        )
    posted = f"AggExc, L = {POSTED_LOCATION_DIM}"
    error_figure(fits, (posted, "MLP")).savefig(options.out / "aggexc-errors.png", dpi=90)
    fit_figure(typical(fits[posted])).savefig(options.out / "aggexc-fit.png", dpi=90)


if __name__ == "__main__":
    main()
