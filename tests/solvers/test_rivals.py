"""PredRNet, Rel-Base, MRNet and RS-CNN, against their sizes and against literal versions."""

from itertools import combinations, product
from math import exp, log

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from building import built, matrices, n_parameters, published
from raven_platform.errors import InputError
from raven_platform.study.load import single_run_setup
from raven_platform.study.overrides import assignment_layer
from raven_solvers.models.mrnet.model import weighted_loss
from raven_solvers.models.rel_base.model import PlaceDropout

SIZE = 36  # it halves to odd sides, and leaves each encoder more than one place
TARGETS = torch.tensor([2, 7])


def small(solver, *settings):
    return built(solver, "laptop", f"data.size={SIZE}", *settings).double().eval()


def problems():
    return torch.rand(len(TARGETS), 16, SIZE, SIZE, dtype=torch.double)


def assert_scores_each_matrix_alone(model, literal):
    batch = problems()
    expected = [literal(matrix) for matrix in matrices(batch)]
    assert_close(model(batch).flatten(), torch.stack(expected), atol=1e-12, rtol=0)


@pytest.mark.parametrize(
    ("solver", "count"),
    [
        ("predrnet", 1_277_889),
        ("rel-base", 1_226_673),
        ("mrnet", 5_162_212),
        ("rs-cnn", 3_571_808),
    ],
)
def test_published_sizes_have_the_published_parameters(solver, count):
    assert n_parameters(published(solver)) == count


def test_each_part_of_predrnet_has_the_published_parameters():
    model = published("predrnet")
    parts = [*model.encoder, *model.reasoner, model.head]
    encoder = [19_008, 94_720, 228_096, 418_816, 4_160]
    assert list(map(n_parameters, parts)) == [*encoder, *[83_392] * 3, 262_913]


@pytest.mark.parametrize("columns", [False, True])
@torch.no_grad()
def test_predrnet_equals_a_literal_version(columns):
    model = small("predrnet", f"model.columns={columns}")

    def score(matrix):
        cells = model.encoder(matrix[:, None]).flatten(2).transpose(0, 1)[None]
        for block in model.reasoner:
            errors = cells.clone()
            errors[:, :, 8] = cells[:, :, 8].relu() - block.predict(cells[:, :, :8])[:, :, 0]
            cells = block.mix(errors) + block.skip(cells)
        return model.head(cells)[0, 0]

    assert_scores_each_matrix_alone(
        model, lambda matrix: score(matrix) + columns * score(matrix[[0, 3, 6, 1, 4, 7, 2, 5, 8]])
    )


@torch.no_grad()
def test_rel_base_reads_the_nine_cells_as_channels():
    model = small("rel-base")

    def score(matrix):
        signal = model.encoder(matrix[:, None]).flatten(1)
        return model.head(model.reasoner(signal[None, :, None]))[0, 0]

    assert_scores_each_matrix_alone(model, score)


def test_rel_base_drops_whole_places_of_a_signal():
    torch.manual_seed(0)
    dropped = PlaceDropout(0.5)(torch.ones(2, 5, 1, 40))
    assert set(dropped.unique().tolist()) == {0, 2}
    assert torch.equal(dropped, dropped[:, :1].expand_as(dropped))
    assert not torch.equal(dropped[0], dropped[1])


def literal_lines(encoder, matrix):
    """By scale and direction, the maps of the matrix's three lines."""
    maps = matrix[:, None]
    for stage, network in zip(encoder.stages, encoder.networks, strict=True):
        maps = stage(maps)
        grid = maps.unflatten(0, (3, 3))
        yield [
            last(network.shared(lines.flatten(1, 2)))
            for last, lines in zip(network.directions, (grid, grid.transpose(0, 1)), strict=False)
        ]


@pytest.mark.parametrize("columns", [False, True])
@torch.no_grad()
def test_mrnet_equals_a_literal_version(columns):
    model = small("mrnet", f"model.columns={columns}")

    def score(matrix):
        vectors = []
        for reducer, ways in zip(model.reducers, literal_lines(model.encoder, matrix), strict=True):
            assert len(ways) == 1 + columns
            alike = sum(1 - sum((a - b) ** 2 for a, b in combinations(way, 2)) for way in ways)
            vectors.append(reducer(alike[None]))
        return model.head(torch.cat(vectors, 1))[0, 0]

    assert_scores_each_matrix_alone(model, score)


@pytest.mark.parametrize("weighs", [False, True])
@torch.no_grad()
def test_mrnet_adds_the_losses_of_its_scales_to_that_of_the_answer(weighs):
    model, panels = small("mrnet", f"model.weigh_scales={weighs}"), problems()
    biases = torch.tensor([1.0, 2.0, 6.0], dtype=torch.double)
    for head, bias in zip(model.scale_heads, biases, strict=True):
        head[-1].weight.zero_()
        head[-1].bias.fill_(bias)
    terms = model.losses(panels, TARGETS, lambda scores, targets: scores.mean())
    scales = weighted_loss(biases.view(3, 1, 1).expand(3, 2, 8), TARGETS) if weighs else 3
    assert_close(terms["total"], model(panels).mean() + scales)


def test_mrnets_second_phase_favours_the_scale_that_is_right():
    # Two scales give the true label of each of two options these probabilities.
    by_scale = torch.tensor([[[0.9, 0.1]], [[0.5, 0.5]]]).logit().requires_grad_()
    weight = exp(0.9) / (exp(0.9) + exp(0.5))
    loss = weighted_loss(by_scale, torch.tensor([0]))
    assert loss.item() == pytest.approx(-weight * log(0.9) - (1 - weight) * log(0.5))
    loss.backward()  # and no gradient passes through the weights
    assert by_scale.grad[0, 0, 0].item() == pytest.approx(weight * (0.9 - 1) / 2)


def literal_pairs(model, matrix, direction):
    """By the numbers of its two lines, each pair's unit vector."""
    scales = [ways[direction] for ways in literal_lines(model.encoder, matrix)]
    return {
        (a, b): F.normalize(
            torch.cat(
                [
                    reducer(torch.cat([lines[a], lines[b]])[None])
                    for reducer, lines in zip(model.reducers, scales, strict=True)
                ],
                1,
            )
        )[0]
        for a, b in product(range(3), repeat=2)
    }


@pytest.mark.parametrize("columns", [False, True])
@torch.no_grad()
def test_rs_cnn_equals_a_literal_version(columns):
    model = small("rs-cnn", f"model.columns={columns}", "model.temperature=0.05")

    def score(matrix):
        ways = [literal_pairs(model, matrix, direction) for direction in range(1 + columns)]
        compared = product(ways, [(0, 1), (1, 0)], [(0, 2), (1, 2)])
        return (
            torch.stack([way[known] @ way[tried] for way, known, tried in compared]).mean() / 0.05
        )

    assert_scores_each_matrix_alone(model, score)


@torch.no_grad()
def test_rs_cnn_also_trains_against_the_pairs_that_start_with_the_answer():
    model, batch = small("rs-cnn", "model.temperature=0.05"), problems()
    losses = []
    for panels, target in zip(batch, TARGETS, strict=True):
        options = [literal_pairs(model, matrix, 0) for matrix in matrices([panels])]
        for known, tried in product([(0, 1), (1, 0), (2, 0), (2, 1)], [(0, 2), (1, 2)]):
            cosines = torch.stack([options[target][known] @ each[tried] for each in options])
            losses.append(F.cross_entropy(cosines / 0.05, target))
    total = model.losses(batch, TARGETS, F.cross_entropy)["total"]
    assert_close(total, torch.stack(losses).mean(), atol=1e-12, rtol=0)


@pytest.mark.parametrize("key", ["model.kernel", "model.reasoner_kernel"])
def test_rel_base_refuses_an_even_kernel(key):
    with pytest.raises(InputError, match="must be odd"):
        single_run_setup("rel-base", "paper", assignment_layer([f"{key}=4"]))
