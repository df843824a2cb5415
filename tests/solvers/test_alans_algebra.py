"""ALANS's closed forms, against the long way round."""

from itertools import product
from random import Random

import pytest
import torch
from scipy.spatial.distance import jensenshannon
from torch.testing import assert_close

from raven_data.families.rules import PARAMETERS, Rule
from raven_data.generator.rows import level_rows, slot_rows
from raven_solvers.models.alans.attributes import TRAITS, Objects
from raven_solvers.models.alans.beliefs import count_belief, shared_belief
from raven_solvers.models.alans.operators import induce_ordered, induce_position
from raven_solvers.models.alans.reasoner import Reasoner, divergence
from raven_solvers.models.alans.settings import AlansSettings


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def enumerated(presence, trait):
    """Over every way to leave each slot empty (None) or give it a value."""
    n_slots, n_values = trait.shape
    counts, shared = [0.0] * n_slots, [0.0] * n_values
    presence, trait = presence.tolist(), trait.tolist()
    for panel in product([None, *range(n_values)], repeat=n_slots):
        chance = 1.0
        for value, filled, own in zip(panel, presence, trait, strict=True):
            chance *= 1 - filled if value is None else filled * own[value]
        if objects := [value for value in panel if value is not None]:
            counts[len(objects) - 1] += chance
            shared[objects[0]] += chance * (len(set(objects)) == 1)
    return [torch.tensor(each, dtype=torch.double) / sum(counts) for each in (counts, shared)]


@pytest.mark.parametrize(("n_slots", "n_values"), [(1, 10), (4, 6), (9, 2)])
@pytest.mark.parametrize("scale", [1, 1e-15])
def test_beliefs_equal_enumeration(n_slots, n_values, scale):
    presence = scale * torch.rand(n_slots, dtype=torch.double)
    trait = torch.randn(n_slots, n_values, dtype=torch.double).softmax(1)
    ours = [count_belief(presence), shared_belief(presence, trait)]
    assert_close(ours, enumerated(presence, trait), atol=1e-12, rtol=0)


def test_a_panel_believed_empty_has_finite_beliefs_and_gradients():
    presence = torch.zeros(4, dtype=torch.double, requires_grad=True)
    beliefs = torch.cat([count_belief(presence), shared_belief(presence, torch.eye(4).double())])
    beliefs.square().sum().backward()
    assert torch.cat([beliefs, presence.grad]).isfinite().all()


def test_the_divergence_is_jensen_shannon_with_a_class_for_mixed_objects():
    expected = jensenshannon([0.7, 0.3, 0], [0.1, 0.5, 0.4]) ** 2
    assert divergence(torch.tensor([0.7, 0.3]), torch.tensor([0.1, 0.5])) == pytest.approx(
        expected, abs=1e-6
    )


def minimised(errors, shape, ridge):
    """By L-BFGS: the matrix with the least mean squared error plus penalty, and that least."""
    matrix = torch.zeros(shape, dtype=torch.double, requires_grad=True)
    optimizer = torch.optim.LBFGS(
        [matrix],
        max_iter=300,
        tolerance_grad=1e-10,
        tolerance_change=1e-16,
        line_search_fn="strong_wolfe",
    )

    def loss():
        optimizer.zero_grad()
        value = errors(matrix).square().sum((1, 2)).mean() + ridge * matrix.square().sum()
        value.backward()
        return value.detach()

    optimizer.step(loss)
    return matrix.detach(), loss()


def regressed(pairs, last, ridge):
    """Each of a pair, and `last`, is (slot, row, column)."""
    inputs, targets = map(torch.cat, zip(*pairs, strict=True))
    operator, loss = minimised(
        lambda t: t @ inputs - targets, (targets.shape[1], last.shape[1]), ridge
    )
    return loss, operator @ last


def unary(inputs, a, ridge):
    pairs = [(inputs[i], a[i + 1]) for i in (1, 2, 4, 5, 7)]
    return regressed(pairs, inputs[8], ridge)


def ternaries(a, ridge):
    left = {(1, 2): 4, (2, 3): 5, (3, 1): 6, (4, 5): 7, (5, 6): 8}, (6, 4)
    right = {(1, 2): 5, (2, 3): 6, (3, 1): 4, (4, 5): 8, (6, 4): 7}, (5, 6)
    return [
        regressed(
            [(torch.cat([a[i], a[j]], 1), a[k]) for (i, j), k in known.items()],
            torch.cat([a[i] for i in last], 1),
            ridge,
        )
        for known, last in (left, right)
    ]


def assert_induced(ours, expected):
    losses, predictions = zip(*expected, strict=True)
    assert_close(ours.losses.flatten(), torch.stack(losses), atol=1e-9, rtol=0)
    flat = torch.cat([each.flatten() for each in predictions])
    assert_close(ours.predictions.flatten(), flat, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("ridge", [1e-6, 0.1])
def test_operators_on_values_equal_a_numerical_minimiser(ridge):
    context = torch.randn(8, 1, 2, 2, dtype=torch.double)
    a = dict(enumerate(context, 1))  # numbered as in the paper
    first, second, third = (torch.cat([a[i], a[i + 3]]) for i in (1, 2, 3))
    plus, plus_loss = minimised(lambda t: first @ t @ second - third, (2, 2), ridge)
    minus, minus_loss = minimised(lambda t: third @ t @ second - first, (2, 2), ridge)
    difference, _ = minimised(lambda answer: answer @ minus @ a[8] - a[7], (2, 2), 0)
    assert_induced(
        induce_ordered(context.view(1, 1, 8, 2, 2), torch.tensor([ridge], dtype=torch.double)),
        [
            unary(a, a, ridge),
            (plus_loss, a[7] @ plus @ a[8]),
            (minus_loss, difference),
            *ternaries(a, ridge),
        ],
    )


def test_operators_on_positions_equal_a_numerical_minimiser():
    context = torch.randn(8, 9, 2, 2, dtype=torch.double)
    a = dict(enumerate(context, 1))
    windows = {
        i: torch.stack([torch.cat([each[(s + d) % 9] for d in range(-2, 3)]) for s in range(9)])
        for i, each in a.items()
    }

    def products(i):
        by_slot = map(torch.kron, a[i].flatten(1), a[i + 1].flatten(1))
        return torch.stack(list(by_slot))[..., None]

    binary = regressed([(products(i), a[i + 2].view(9, 4, 1)) for i in (1, 4)], products(7), 0.1)
    assert_induced(
        induce_position(context[None], radius=2, binary_ridge=0.1),
        [unary(windows, a, 1e-4), binary, *ternaries(a, 1e-4)],
    )


def best_predictions(presence, colors, attribute, **settings):
    """From the first eight of nine certain panels."""
    traits = {
        name: torch.eye(count)[0].expand(*presence.shape, -1) for name, count in TRAITS.items()
    }
    traits["color"] = torch.eye(10)[colors][:, :, None].expand(*presence.shape, -1)
    finding = Reasoner(AlansSettings(**settings))(Objects(presence.double(), traits))[attribute]
    return finding.predictions[range(len(presence)), finding.log_weights.argmax(1)].argmax(-1)


@pytest.mark.parametrize("name", PARAMETERS)
def test_the_stable_start_predicts_each_rule_untrained(name):
    rng = Random(0)
    rules = [Rule("Color", name, each) for each in PARAMETERS[name]] * 100
    colors = torch.tensor([level_rows(rule, range(10), rng) for rule in rules])
    predicted = best_predictions(torch.ones(len(rules), 9, 1), colors, "color")
    assert (predicted == colors[:, 8]).float().mean() > 0.85


@pytest.mark.parametrize("step", PARAMETERS["Progression"])
def test_a_shift_of_positions_needs_a_window_as_wide(step):
    rng, presence = Random(0), torch.zeros(50, 9, 9)
    for case in presence:
        for panel, slots in zip(
            case, slot_rows(Rule("Position", "Progression", step), 9, rng), strict=True
        ):
            panel[list(slots)] = 1

    def share_right(**settings):
        predicted = best_predictions(presence, torch.zeros(50, 9).long(), "position", **settings)
        return (predicted == presence[:, 8]).all(1).float().mean()

    assert share_right() == 1
    assert (share_right(shift_radius=1) < 0.5) == (abs(step) == 2)
