import json
from itertools import islice

import numpy as np
import pytest
import torch
from PIL import Image
from torch import distributed
from torch.testing import assert_close

from common import CPU, same_weights, table, write_dataset
from raven_data.cache.prepare import prepare
from raven_data.families.layouts import LAYOUTS, RAVEN_LAYOUTS
from raven_data.families.sources import generated_sources
from raven_data.generator.puzzle import Recipe, make_puzzle
from raven_data.generator.render import render
from raven_data.problem import DataError
from raven_data.records import fill, record_type
from raven_platform.study.load import single_run_setup
from raven_platform.study.overrides import assignment_layer
from raven_solvers.hooks import Moment, explanation_of, losses_of, measured, metrics_of
from raven_solvers.model import Batch
from raven_solvers.models.alans.cases import groups_of
from raven_solvers.models.alans.crops import crops_of
from raven_solvers.models.alans.losses import object_loss
from raven_solvers.models.alans.measures import accuracies
from raven_solvers.models.alans.model import _perceived_from_labels
from raven_solvers.training.batches import to_ink
from raven_solvers.training.distributed import ALONE, Team
from raven_solvers.training.learner import Learner
from raven_solvers.training.loop import train
from raven_solvers.training.scoring import score

CENTER, FOUR, NINE = "center_single", "distribute_four", "distribute_nine"
SMALL = {"model.width": 4, "model.crop_size": 16, "data.size": 32}
SHORT = {"train.steps": 4, "train.batch_size": 4, "train.validations": 2}


def setup_of(solver="alans", settings=None, profile="laptop"):
    words = [f"{key}={value}" for key, value in (SMALL | (settings or {})).items()]
    return single_run_setup(solver, profile, assignment_layer(words))


def build(solver="alans", settings=None, profile="laptop", seed=0):
    setup = setup_of(solver, settings, profile)
    torch.manual_seed(seed)
    return setup.solver.family.build(setup.settings({})[0], setup.data.size)


def batch_of(names, count=1, size=32, recipe=None, first=0):
    records, layouts = [], []
    for number in range(first, first + count):
        for layout in map(LAYOUTS.get, names):
            records.append(np.zeros(1, record_type(layout, size))[0])
            puzzle = make_puzzle(recipe or Recipe(), layout, number)
            fill(records[-1], number, puzzle.drawn(size), layout)
            layouts.append(layout)
    panels, targets = (
        torch.from_numpy(np.stack([each[field] for each in records]))
        for field in ("panels", "target")
    )
    return Batch(to_ink(panels), targets, np.stack(records), layouts)


def at(progress):
    return Moment(float(progress), late=False, rng=torch.Generator())


@pytest.fixture(scope="module")
def mixed():
    return batch_of(RAVEN_LAYOUTS, first=1)


@pytest.fixture(scope="module")
def two_layouts(private_cache):
    return prepare(generated_sources(Recipe(), (CENTER, FOUR), 20), 32)


def test_the_paper_profile_has_the_authors_parameter_count():
    assert sum(each.numel() for each in build(profile="paper").parameters()) == 245_571


@pytest.mark.parametrize("layout", RAVEN_LAYOUTS.values(), ids=lambda each: each.column)
def test_each_crop_holds_its_own_object_alone(layout):
    batch = batch_of([layout.name], size=80)
    scene = make_puzzle(Recipe(), layout, 0).scene
    for index, component in enumerate(layout.components):
        crops = crops_of(batch.panels, layout, index, 32)[0]
        inked = crops[..., 4:-4, 4:-4].amax((2, 3)) > 0.2 if len(component.slots) > 1 else None
        for cell, panel in enumerate(scene.panels):
            if inked is not None:
                assert set(inked[cell].nonzero().flatten().tolist()) >= set(panel[index].slots)
                assert layout.column == "O-IG" or inked[cell].sum() == len(panel[index].slots)
            # Darken the objects of one component: only its crops change.
            for changed, figure in enumerate(panel):
                shades = [(each + 5) % 10 for each in figure.colors]
                if layout.components[changed].name == "Out":
                    continue
                other = (
                    *panel[:changed],
                    figure.with_levels("Color", shades),
                    *panel[changed + 1 :],
                )
                ink = to_ink(torch.tensor(render(layout, other, 80))[None, None])
                change = (crops_of(ink, layout, index, 32)[0, 0] - crops[cell]).abs().amax((1, 2))
                moved = set((change > 0.2).nonzero().flatten().tolist())
                assert moved == (set(figure.slots) if changed == index else set())


@pytest.mark.parametrize("solver", ["alans", "alans-ind", "alans-v"])
def test_a_mixed_batch_scores_each_problem_as_if_alone_and_trains_every_parameter(solver, mixed):
    model = build(solver, {"model.shared_matrices": False})
    losses_of(model, mixed, at(1))["total"].backward()
    assert [name for name, each in model.named_parameters() if not each.grad.any()] == []
    model.eval()
    alone = [
        measured(model, Batch(*(each[row : row + 1] for each in mixed)))[0] for row in range(7)
    ]
    assert_close(measured(model, mixed)[0], torch.cat(alone), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("solver", "profile", "start"),
    [
        ("alans", "laptop", "stable"),
        ("alans", "paper", "random"),
        ("alans-v", "paper", "random"),
        ("alans-ind", "laptop", "random"),
    ],
)
def test_no_seed_meets_a_singular_matrix_or_a_nan(solver, profile, start, stop_checking_shapes):
    stop_checking_shapes()
    for seed in range(20):
        model = build(solver, {"model.start": start}, profile, seed)
        # Center has no rule on position or number, so their terms would be 0/0.
        loss = losses_of(model, batch_of([[CENTER, FOUR][seed % 2]], first=seed), at(1))["total"]
        loss.backward()
        gradients = [each.grad.flatten() for each in model.parameters() if each.grad is not None]
        assert torch.cat([loss[None], *gradients]).isfinite().all(), seed


@pytest.mark.parametrize(
    ("solver", "profile"), [("alans", "laptop"), ("alans", "paper"), ("alans-v", "laptop")]
)
def test_all_tensors_follow_the_model_to_its_device(solver, profile, mixed, monkeypatch):
    # ALANS reads its labels on the host, and the meta device cannot give them back.
    monkeypatch.setattr("raven_solvers.hooks.sent", lambda labels, _: labels)
    model = build(solver, {"model.object_weight": 1}, profile).to("meta")
    batch = mixed._replace(panels=mixed.panels.to("meta"), targets=mixed.targets.to("meta"))
    scores, tallies = measured(model, batch)
    results = [scores, *tallies.values(), *losses_of(model, batch, at(1)).values()]
    assert {each.device.type for each in results} == {"meta"}


def test_the_curriculum_trains_the_parts_in_turn():
    model, batch = build(profile="paper"), batch_of([FOUR])

    def learning(progress):
        model.zero_grad()
        losses_of(model, batch, at(progress))["total"].backward()
        names = [name for name, each in model.named_parameters() if each.grad is not None]
        return {name.split(".")[2].split("_")[0] for name in names}

    first = {"objectiveness", "presence", "zero", "successor"}
    traits = [{"type"}, {"size"}, {"color"}]
    assert [learning(stage / 8) for stage in range(8)] == [first, *traits * 2, first.union(*traits)]


def without(batch, *fields):
    records = batch.records.copy()
    for field in fields:
        records[field] = -1 if field == "objects" else 0
    return batch._replace(records=records)


@pytest.mark.parametrize(
    ("settings", "needed"),
    [
        ({}, {"rules"}),
        ({"model.rule_weight": 0}, set()),
        ({"model.object_weight": 1}, {"rules", "objects"}),
        ({"model.object_weight": 1, "model.rule_weight": 0}, {"objects"}),
    ],
)
def test_training_reads_exactly_the_labels_that_it_declares(settings, needed, mixed):
    model = build(settings=settings)
    fields = {"rules": ("rule_matrix", "meaningful"), "objects": ("objects", "rule_parameters")}
    loss = losses_of(model, mixed, at(1))["total"]
    read = {
        label
        for label, own in fields.items()
        if losses_of(model, without(mixed, *own), at(1))["total"] != loss
    }
    assert read == model.settings.labels_needed() == needed


def test_the_rule_loss_is_the_surprise_at_the_named_operators():
    model = build("alans-v", {"model.operator_sharpness": 1e-12})  # all five weigh the same
    batch = batch_of([CENTER], count=10)
    rules = np.stack([record["rule_matrix"][1:4, :4] for record in batch.records])
    expected = (rules * -np.log([1 / 5, 1 / 5, 2 / 5, 2 / 5])).sum() / 10
    assert losses_of(model, batch, at(1))["rules"].item() == pytest.approx(expected)


def test_object_labels_fit_a_grid_that_was_given_a_half_turn():
    batch = batch_of([NINE], count=2)
    groups = groups_of(batch.layouts, objects=torch.tensor(batch.records["objects"][..., :3]))
    truth = {
        name: each.clamp(min=-9) for name, each in _perceived_from_labels(groups[0], CPU).items()
    }
    turned, shifted = (
        {name: move(each) for name, each in truth.items()}
        for move in (lambda each: each.flip(2), lambda each: each.roll(1, 2))
    )
    assert object_loss(groups, [truth]) == object_loss(groups, [turned]) == 0
    assert object_loss(groups, [shifted]) > 1


def test_values_are_matched_only_where_no_label_named_them():
    reversed_scale = torch.tensor([[1, 3], [4, 0]])
    tallies = {
        "perception/size": reversed_scale,
        "perception/objectiveness": reversed_scale,
        "reasoning/size": torch.tensor([3, 4]),
        "reasoning/number": torch.tensor([0, 0]),
    }
    named = {"perception/size": 1 / 8, "perception/objectiveness": 1 / 8, "reasoning/size": 3 / 4}
    assert accuracies(tallies, match_values=False) == named
    assert accuracies(tallies, match_values=True) == named | {"perception/size": 7 / 8}


def test_measures_without_labels_or_cases_are_left_out(mixed):
    model = build().eval()

    def names(batch):
        return set(metrics_of(model, measured(model, batch)[1]))

    traits = {
        f"{kind}/{name}"
        for kind in ("perception", "reasoning")
        for name in ("type", "size", "color")
    }
    assert names(batch_of([CENTER])) == traits
    assert names(mixed) - traits == {
        "perception/objectiveness",
        "reasoning/position",
        "reasoning/number",
    }
    assert names(without(mixed, "objects")) == {
        each for each in names(mixed) if "reasoning" in each
    }
    assert names(without(mixed, "objects", "rule_matrix")) == set()


@pytest.mark.slow
@pytest.mark.parametrize("generalization", [None, "systematicity", "productivity", "localism"])
def test_the_reasoner_solves_most_problems_untrained(generalization):
    sources = generated_sources(
        Recipe(generalization=generalization),
        (NINE,) if generalization else tuple(RAVEN_LAYOUTS),
        150,
    )
    test = prepare([each for each in sources if each.split == "test"], 8).parts
    metrics = score(build("alans-v"), test, CPU).metrics
    assert metrics["accuracy"] > 0.75  # a split has 30 problems here
    assert metrics["reasoning/position"] > 0.9
    assert min(metrics[f"reasoning/{name}"] for name in ("number", "type", "size", "color")) > 0.4


@pytest.mark.slow
@pytest.mark.parametrize("object_weight", [0, 1])
def test_it_learns_to_see_shades(object_weight, dataset, stop_checking_shapes):
    stop_checking_shapes()
    settings = {"model.object_weight": object_weight, "model.width": 8, "train.lr": 0.01}
    setup = setup_of(settings=settings | {"train.steps": 100, "train.batch_size": 8})
    learner = Learner(setup.spec({}, dataset, 0), dataset, CPU, ALONE)
    metrics = learner.advance(learner.start(None), 100).history[-1]["metrics"]
    assert metrics["val/reasoning/color"] > 0.45  # by chance, 0.2
    assert metrics["val/perception/color"] > (0.5 if object_weight else 0.3)


@pytest.mark.slow
def test_a_run_stopped_in_each_stage_equals_an_uninterrupted_one(two_layouts, workspace):
    settings = SHORT | {"model.curriculum": "in_turn", "train.steps": 8, "train.validations": 4}
    spec = setup_of(settings=settings).spec({}, two_layouts, 0)
    learner = Learner(spec, two_layouts, CPU, ALONE)
    whole = learner.advance(learner.start(None), 8)
    for _ in range(4):
        _, reached = islice(train(spec, two_layouts, workspace.checkpoints, CPU), 2)
    assert same_weights(reached.weights, whole.weights)


@pytest.mark.filterwarnings("error:.*broadcast_buffers")
def test_workers_may_leave_parameters_without_a_gradient(two_layouts, tmp_path):
    """DDP refuses a second step if it waits in vain for a gradient, however few the workers."""

    class Pretended(Team):
        def part(self, count):
            return slice(0, count)

        def collected(self, item):
            return [item]

    spec = setup_of(settings=SHORT | {"model.curriculum": "in_turn"}).spec({}, two_layouts, 0)
    distributed.init_process_group("gloo", f"file://{tmp_path}/store", rank=0, world_size=1)
    try:
        learners = [Learner(spec, two_layouts, CPU, team) for team in (ALONE, Pretended(0, 2))]
        alone, wrapped = (each.advance(each.start(None), 4).weights for each in learners)
    finally:
        distributed.destroy_process_group()
    assert_close(wrapped, alone)


@pytest.mark.slow
def test_the_predicted_panel_is_the_answer_when_the_rules_fix_it(stop_checking_shapes):
    stop_checking_shapes()
    model, n_fixed, n_right = build("alans-v"), 0, 0
    for name in RAVEN_LAYOUTS:
        for number in range(12):
            puzzle = make_puzzle(Recipe(), LAYOUTS[name], number)
            answer = puzzle.scene.options[puzzle.target]
            if any(
                group.rules[0].attribute == "Number" or (len(own.slots) > 1 and not group.uniform)
                for group, own in zip(puzzle.scene.groups, LAYOUTS[name].components, strict=True)
            ):
                continue
            upright = tuple(each.with_levels("Angle", [3] * len(each.slots)) for each in answer)
            drawn = explanation_of(model, batch_of([name], size=8, first=number)).panel
            n_fixed += 1
            n_right += np.array_equal(drawn, render(LAYOUTS[name], upright, 160))
    assert n_right > 0.8 * n_fixed > 40


def test_no_rule_is_claimed_where_a_grids_objects_are_mixed():
    model, verdicts = build("alans-v"), set()
    for number in range(12):
        panels = make_puzzle(Recipe(), LAYOUTS[NINE], number).scene.panels[:8]
        is_mixed = any(len(set(figure.colors)) > 1 for (figure,) in panels)
        said = explanation_of(model, batch_of([NINE], size=8, first=number)).findings
        verdicts.add((is_mixed, "color: mixed, no rule" in said))
    assert verdicts == {(True, True), (False, False)}


def flags(settings):
    return [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]


@pytest.mark.parametrize("solver", ["alans", "alans-v"])
def test_solve_shows_the_rules_and_draws_the_panel(solver, platform, workspace, tmp_path):
    assert platform("train", solver, "--test", *flags(SMALL | SHORT | {"data.count": 20}))[0] == 0
    (run_id,) = table(workspace, "runs").run_id
    (measures,) = table(workspace, "evaluations").query("split == 'test'").measures
    assert ("perception/size" in json.loads(measures)) == (solver == "alans")
    assert "val/reasoning/size" in set(table(workspace, "metrics").name)

    layout = "in_distribute_four_out_center_single"
    assert platform("data", "generate", "made", "--layout", layout, "--count", 10)[0] == 0
    status, output = platform("solve", run_id, f"made/{layout}/RAVEN_0_train.npz")
    assert status == 0
    assert [
        line.split(",")[0] for line in output.splitlines() if line.startswith(("In,", "Out,"))
    ] == ["Out"] * 3 + ["In"] * 4
    ninth = np.asarray(Image.open("answer.png").convert("L"))[296:412, 266:382]
    assert np.ptp(np.flatnonzero((ninth < 128).any(0))) > 60  # an outer shape, not a question mark

    bare = write_dataset(tmp_path / "bare")
    for words in (
        ["solve", run_id, bare / "RAVEN_0_train.npz"],
        ["evaluate", run_id, "--data", bare],
    ):
        status, output = platform(*words)
        assert (status, ".xml" in output) == ((2, True) if solver == "alans-v" else (0, False))


def test_data_that_it_cannot_use_is_refused_before_training(platform, tmp_path, mixed):
    bare = write_dataset(tmp_path / "bare")
    for words in (["alans-v"], ["alans", "--set", "model.object_weight=1"]):
        status, output = platform("train", *words, "--data", bare)
        assert (status, "needs" in output, "step" in output) == (2, True, False), output
    assert platform("data", "generate", "made", "--layout", CENTER, "--count", 10)[0] == 0
    next(tmp_path.glob("made/*/*_test.xml")).unlink()
    status, output = platform("train", "alans-v", "--data", "made", "--test")
    assert (status, "test problems of center_single lack" in output) == (2, True), output
    with pytest.raises(DataError, match="neutral is a regime of PGM"):
        measured(build(), mixed._replace(layouts=[LAYOUTS["neutral"]] * 7))
