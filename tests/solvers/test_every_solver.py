"""What any registered solver, and any bundled study, must do."""

from dataclasses import replace
from typing import get_args

import pytest
import torch
from torch.testing import assert_close

from common import CPU, REPOSITORY, TINY, final_weights, finish, tiny_job
from raven_data.cache.prepare import prepare
from raven_data.families.sources import generated_sources
from raven_data.generator.puzzle import Recipe
from raven_platform.study.load import load_study, single_run_setup
from raven_platform.study.overrides import assignment_layer
from raven_platform.study.yaml_reader import is_ablation, read_document
from raven_solvers.hooks import Moment, binary_cross_entropy, losses_of, measured
from raven_solvers.layers.mixers.settings import Mixer
from raven_solvers.registry import SOLVERS
from raven_solvers.settings import TrainSettings
from raven_solvers.solver import PROFILES
from raven_solvers.training.batches import Batches
from raven_solvers.training.loop import train, trained_model
from raven_solvers.training.optimizer import Optimizer
from raven_solvers.training.scoring import score

# A new family needs a row in `common.TINY_MODELS`, and perhaps in the tables here.

# By family: what its tiny model needs in order to learn six problems by heart.
TO_MEMORISE = {family: {"model.width": 16} for family in ("johnny", "rs-tran", "triple-cfn-like")}
TO_MEMORISE |= {
    family: {"model.shuffle_options": False} for family in ("resnet", "resnet-drt", "mxgnet")
}
# By solver: a change to its presets, where they would take too long.
SHRUNK = {solver: ["model.codebook_size=4"] for solver in ("johnny-act2", "johnny-act3")}
SHRUNK |= {solver: ["model.resize=33"] for solver in ("sran", "savir-t")}
# These have the layers of `paper` in `gpu` too, and millions of weights take seconds to draw.
NARROWED_IN_GPU = ("resnet", "resnet-drt", "sran", "savir-t", "mrnet", "rs-cnn")
# By solver and check (gradients, memorises, options_alike, reads_context): why it does not apply.
EXEMPT = {
    ("options-only", "reads_context"): "it is the control that sees the options alone",
    ("resnet", "options_alike"): "each option's place has weights of its own",
    ("resnet-drt", "options_alike"): "each option's place has weights of its own",
    ("mxgnet", "options_alike"): "each option's place has weights of its own",
}
# By searched key, or else by family: the weights in which a searched parameter must show.
WATCHED = {
    "model.codebook_weight": "codebook.vectors",
    "johnny": "encoder.embed.weight",
    "alans": "network.heads.type_head.weight",
}
SHORT = {"train.steps": 5, "train.validations": 2}  # the last step is in the late stage

# Besides the presets: each mixer in every place, with a codebook and sub-enumeration or in RS-Tran.
EVERYWHERE = {"model.mixer_in": "both", "model.encoder_depth": 2, "model.reasoner_depth": 2}
SLOW = pytest.mark.slow
QUICK = ("johnny-act1", "rs-tran", "alans-v", "scl", "wren", "options-only")
CASES = [
    pytest.param(solver, {}, id=solver, marks=() if solver in QUICK else SLOW) for solver in SOLVERS
] + [
    pytest.param(solver, EVERYWHERE | {"model.mixer": mixer}, id=f"{solver}+{mixer}", marks=SLOW)
    for solver in ("johnny-act3", "rs-tran")
    for mixer in get_args(Mixer)[1:]
]


@pytest.fixture(scope="module")
def dataset(private_cache):
    """A grid, since some of ALANS's parameters serve only those."""
    sources = generated_sources(Recipe(), ("distribute_four",), TINY["data.count"])
    return prepare(sources, TINY["data.size"])


def late_moment(step=0):
    return Moment(progress=1.0, late=True, rng=torch.Generator().manual_seed(step))


def first_batch(dataset, size):
    return Batches(dataset.split("train"), TrainSettings(batch_size=size), 0, CPU).at(0)


def scores(model, batch):
    """As validation asks for them."""
    return measured(model, batch)[0]


def rearranged(batch, panels):
    """With these of each problem's panels, and their object labels."""
    records = batch.records.copy()
    records["objects"] = records["objects"][:, panels]
    return batch._replace(panels=batch.panels[:, panels], records=records)


def assert_every_parameter_gets_a_gradient(model, batch):
    trainable = {name: each for name, each in model.named_parameters() if each.requires_grad}
    # Cross-entropy would be blind to the last bias of a head that only training uses.
    moment = replace(late_moment(), answer_loss=binary_cross_entropy)
    losses_of(model, batch, moment)["total"].backward()
    assert [name for name, each in trainable.items() if each.grad is None] == []
    # A bias that lifts all eight scores alike is connected, though the loss is blind to it.
    if (lifted := scores(model, batch)).requires_grad:
        lifted.square().sum().backward()
    assert [name for name, each in trainable.items() if not each.grad.any()] == []


def assert_memorises(model, batch, settings):
    model.zero_grad()
    optimizer = Optimizer(model, settings)
    for step in range(200):
        losses_of(model.train(), batch, late_moment(step))["total"].backward()
        optimizer.step(settings.lr)
        if step % 10 == 9 and torch.equal(scores(model.eval(), batch).argmax(1), batch.targets):
            return
    pytest.fail("six problems were not memorised")


@pytest.mark.parametrize(("solver", "settings"), CASES)
def test_a_solver_trains_reloads_and_treats_its_options_alike(
    solver, settings, dataset, workspace, stop_checking_shapes
):
    settings = SHORT | settings | TO_MEMORISE.get(SOLVERS[solver].family.name, {})
    job = tiny_job(dataset, workspace, settings, solver)
    batch = first_batch(dataset, 6)
    torch.manual_seed(0)
    model = job.spec.family.build(job.spec.model, job.spec.size)
    if (solver, "gradients") not in EXEMPT:
        assert_every_parameter_gets_a_gradient(model, batch)
    stop_checking_shapes()
    if (solver, "memorises") not in EXEMPT:
        assert_memorises(model, batch, job.spec.train)

    before = scores(model.eval(), batch)
    if (solver, "options_alike") not in EXEMPT:
        order = torch.tensor([3, 0, 7, 1, 6, 2, 4, 5])
        shuffled = rearranged(batch, [*range(8), *(8 + order).tolist()])
        assert_close(scores(model, shuffled), before[:, order], atol=1e-4, rtol=1e-4)
    other_context = rearranged(batch, [*range(8, 16), *range(8, 16)])
    is_blind = torch.equal(scores(model, other_context), before)
    assert is_blind == ((solver, "reads_context") in EXEMPT)

    *_, trained = train(job.spec, job.data, workspace.checkpoints, CPU)
    (stored,) = train(job.spec, job.data, workspace.checkpoints, CPU)
    torch.manual_seed(1)  # whatever the checkpoint lacks would now be drawn differently
    reloaded = score(trained_model(job.spec, stored, CPU), dataset.split("val"), CPU)
    assert reloaded.metrics["loss"] == trained.best["metrics"]["val/loss"]


@pytest.mark.parametrize(
    "profile", [pytest.param(each, marks=SLOW if each == "paper" else ()) for each in PROFILES]
)
@pytest.mark.parametrize("solver", [each for each in SOLVERS if (each, "gradients") not in EXEMPT])
def test_every_preset_gives_every_parameter_a_gradient(solver, profile, dataset):
    narrowed = ["model.channels=8"] if profile == "gpu" and solver in NARROWED_IN_GPU else []
    setup = single_run_setup(solver, profile, assignment_layer(SHRUNK.get(solver, []) + narrowed))
    size = setup.data.size
    torch.manual_seed(0)
    assert_every_parameter_gets_a_gradient(
        setup.solver.family.build(setup.settings({})[0], size),
        first_batch(dataset, 1)._replace(panels=torch.rand(1, 16, size, size)),
    )


def searched_parameters():
    """Each study's keys, with the range of the smallest profile that searches them."""
    found = {}
    for file in sorted(REPOSITORY.glob("search_spaces/*.yaml")):
        if is_ablation(read_document(file)):
            continue
        for profile in PROFILES:
            setup = load_study(str(file), profile, {}).setup
            for key, parameter in setup.space.parameters.items():
                found.setdefault(f"{setup.name}:{key}", (setup.solver.name, key, parameter))
    return [pytest.param(*case, id=name) for name, case in found.items()]


@pytest.mark.slow
@pytest.mark.parametrize(("solver", "key", "parameter"), searched_parameters())
def test_each_searched_parameter_changes_the_result(solver, key, parameter, dataset, workspace):
    low, high = (
        final_weights(workspace, finish(tiny_job(dataset, workspace, settings, solver)).run_id)
        for settings in (
            SHORT | {key: value, "train.validations": 1}
            for value in (parameter.extremes[0], parameter.extremes[-1])
        )
    )
    name = WATCHED.get(key) or WATCHED[SOLVERS[solver].family.name]
    # Well above rounding, which is all that would remain if Adam cancelled a loss weight.
    assert low[name].shape != high[name].shape or (low[name] - high[name]).abs().max() > 1e-5
