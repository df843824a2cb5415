import numpy as np
import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from building import built, n_parameters
from common import TINY, assignments, finish, tiny_job
from raven_data.cache.prepare import prepare
from raven_data.families.sources import generated_sources
from raven_data.generator.puzzle import Recipe
from raven_platform.errors import InputError
from raven_platform.study.load import single_run_setup
from raven_platform.study.overrides import assignment_layer
from raven_solvers.hooks import Moment, losses_of
from raven_solvers.model import Batch

MOMENT = Moment(progress=0.0, late=True, rng=torch.Generator())
SCL_CONSTANTS = 5 * 8  # of the experts' residual blocks of width 1, which we leave out


def tiny(solver, settings=None):
    return built(solver, "laptop", *assignments(settings, solver)).double().eval()


def problems():
    return torch.rand(2, 16, TINY["data.size"], TINY["data.size"], dtype=torch.double)


@pytest.mark.parametrize(
    ("solver", "profile", "count"),
    [
        ("scl", "paper", 137_286 - SCL_CONSTANTS),
        ("scl", "gpu", 131_286 - SCL_CONSTANTS),
        ("copinet", "paper", 1_685_949),
        ("wren", "paper", 1_216_173),
    ],
)
def test_published_sizes_have_the_published_parameters(solver, profile, count):
    assert n_parameters(built(solver, profile)) == count


def literal_scl(model, matrix):
    features = []
    for objects in model.to_objects(model.cnn(matrix[None])[0]):
        groups = [model.attribute(part.flatten()) for part in objects.chunk(model.n_groups, 1)]
        features.append(model.mix_groups(torch.cat(groups)))
    relations = [
        torch.cat([expert(values) for expert in model.experts]).softmax(0)
        for values in torch.stack(features).T
    ]
    return model.head(torch.cat(relations))[0]


def literal_wren(model, matrix):
    maps = model.cnn(matrix[None])[0].flatten(1)
    vectors = model.embed(torch.cat([maps, torch.eye(9)], 1))
    pairs = [(i, j) for i in range(9) for j in range(9) if (i, j) != (8, 8)]
    return model.head(sum(model.relate(torch.cat([vectors[i], vectors[j]])) for i, j in pairs))[0]


@pytest.mark.parametrize(("solver", "literal"), [("scl", literal_scl), ("wren", literal_wren)])
@torch.no_grad()
def test_scores_equal_those_of_each_completed_matrix_alone(solver, literal):
    model, batch = tiny(solver), problems()
    expected = [
        literal(model, panels[[*range(8), option]]) for panels in batch for option in range(8, 16)
    ]
    assert_close(model(batch).flatten(), torch.stack(expected), atol=1e-12, rtol=0)


def literal_copinet(model, panels):
    def encoded(encoder, matrix, n_lines):
        grid = encoder.stem(matrix[:, None]).unflatten(0, (3, 3))
        rows, columns = encoder.directions
        return (rows(grid.sum(1)).relu() + columns(grid.sum(0)).relu())[:n_lines].sum(0)

    matrices = [panels[[*range(8), option]] for option in range(8, 16)]
    logits = model.rule_logits(encoded(model.rule_encoder, matrices[0], 2).mean((1, 2)))
    rule = sum(model.rule_basis(each.softmax(0)) for each in logits.split(6))
    maps = torch.stack([encoded(model.encoder, matrix, 3) for matrix in matrices])
    for stage in model.stages:
        rule_map = stage.read_rule(rule)[:, None, None].expand(-1, *maps.shape[2:])
        maps = maps - stage.common(torch.cat([maps.sum(0), rule_map])[None])
        maps = (stage.body(maps) + stage.skip(maps)).relu()
    return model.head(maps.mean((2, 3)))[:, 0]


@torch.no_grad()
def test_copinet_equals_a_version_that_encodes_each_matrix_whole():
    model, batch = tiny("copinet"), problems()
    expected = torch.stack([literal_copinet(model, panels) for panels in batch])
    assert_close(model(batch), expected, atol=1e-12, rtol=0)


def test_copinet_classes_each_option_as_right_or_wrong():
    model = tiny("copinet")
    model.forward = lambda panels: torch.tensor([[0.75] + [0.25] * 7]).logit()
    loss = losses_of(model, Batch(problems()[:1], torch.tensor([0]), np.empty(0), []), MOMENT)[
        "total"
    ]
    assert_close(loss, -torch.tensor(0.75).log())


@pytest.mark.parametrize("shape", [(8, 9), (4, 12)], ids=["RAVEN", "PGM"])
def test_wren_learns_which_rule_bits_occur_in_any_row(shape):
    model, targets = tiny("wren", {"model.rule_weight": 10}), torch.tensor([0, 5])
    torch.nn.init.zeros_(model.head[-1].weight)
    torch.nn.init.constant_(model.head[-1].bias, 1 / 8)  # eight options add up to a logit of 1
    matrix = np.zeros(shape, np.uint8)
    matrix[0, 0] = matrix[1, 0] = matrix[3, -1] = 1
    records = np.array([(matrix,)] * 2, [("rule_matrix", "u1", matrix.shape)])
    terms = losses_of(model, Batch(problems(), targets, records, []), MOMENT)
    present, absent = F.softplus(torch.tensor([-1.0, 1.0])).tolist()
    rules = (2 * present + (shape[1] - 2) * absent) / shape[1]
    assert terms["total"].item() == pytest.approx(np.log(8) + 10 * rules)


@pytest.mark.parametrize(("profile", "labels"), [("laptop", set()), ("paper", {"rules"})])
def test_wren_needs_rule_labels_only_if_it_trains_on_them(profile, labels):
    assert single_run_setup("wren", profile, {}).settings({})[0].labels_needed() == labels


@pytest.mark.parametrize(
    ("solver", "setting", "message"),
    [
        ("scl", "model.groups=7", "model.groups must divide model.features"),
        ("wren", "data.size=30", "data.size must be at least 31, got 30"),
        ("copinet", "data.size=8", "data.size must be at least 9, got 8"),
    ],
)
def test_sizes_that_cannot_work_are_refused(solver, setting, message):
    with pytest.raises(InputError, match=message):
        single_run_setup(solver, "paper", assignment_layer([setting]))


@pytest.mark.slow
@pytest.mark.parametrize(("style", "least", "most"), [("RAVEN", 0.4, 1), ("I-RAVEN", 0.05, 0.2)])
def test_options_only_finds_the_bias_of_raven_and_none_in_i_raven(
    style, least, most, workspace, stop_checking_shapes
):
    stop_checking_shapes()
    dataset = prepare(generated_sources(Recipe(style), ("center_single",), 1000), TINY["data.size"])
    settings = {"train.steps": 150, "train.batch_size": 32, "train.validations": 1}
    run = finish(tiny_job(dataset, workspace, settings, "options-only"))
    assert least < run.val_accuracy <= most
