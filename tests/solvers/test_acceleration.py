"""What a CPU can show of the GPU path."""

import subprocess
import sys

import pytest
import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from common import CPU, REPOSITORY, tiny_job
from raven_solvers.hooks import Moment, losses_of
from raven_solvers.layers.mixers import attention
from raven_solvers.models.johnny import reasoner
from raven_solvers.models.johnny.settings import JohnnySettings
from raven_solvers.registry import SOLVERS
from raven_solvers.training.acceleration import compile_model
from raven_solvers.training.batches import Batches
from raven_solvers.training.distributed import ALONE, Team
from raven_solvers.training.learner import Learner
from raven_solvers.training.precision import allowing_tf32

META = torch.device("meta")  # holds no values, so whatever would wait for one raises
NEURAL = [name for name, solver in SOLVERS.items() if solver.family.name != "alans"]


class Watch(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.blocking_copies, self.products = 0, set()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **kwargs or {})
        name = operator.__name__.partition(".")[0]
        if name == "_to_copy" and args[0].device != result.device:
            self.blocking_copies += not kwargs.get("non_blocking")
        if name in ("mm", "addmm", "convolution"):
            self.products.add(result.dtype)
        return result


class NoHostIndices(TorchFunctionMode):
    """torch copies such an index to the device and waits, where no dispatch mode sees it."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function is torch.Tensor.__getitem__ and args[0].is_meta:
            for index in args[1] if isinstance(args[1], tuple) else args[1:]:
                assert not isinstance(index, list | tuple)
                assert not getattr(index, "is_cpu", False)
        return function(*args, **kwargs or {})


@pytest.mark.parametrize("solver", NEURAL)
def test_a_step_stays_on_its_device_and_never_waits_for_it(solver, dataset, workspace):
    fewer = {"train.wrong_options": 3} if solver == "johnny-act2" else {}
    spec = tiny_job(dataset, workspace, fewer, solver).spec
    model = spec.family.build(spec.model, spec.size).to(META)
    with Watch() as watch, NoHostIndices():
        for batch in Batches(dataset.split("train"), spec.train, 0, META).over(range(2)):
            terms = losses_of(model, batch, Moment(1.0, late=True, rng=torch.Generator()))
            terms["total"].backward()
    assert {term.device for term in terms.values()} == {META}
    assert watch.blocking_copies == 0


@pytest.mark.parametrize(("n_tokens", "is_fused"), [(2, False), (9, False), (16, True)])
def test_a_gpu_gets_no_short_sequence_to_pad(n_tokens, is_fused, monkeypatch):
    fused = []
    monkeypatch.setattr(attention, "_fused", lambda *roles: fused.append(roles) or roles[0])
    attention.SelfAttention(8, 2).to(META)(torch.empty(n_tokens, 5, 8, device=META))
    assert bool(fused) == is_fused


def test_the_short_attention_of_a_gpu_has_the_values_and_gradients_of_a_cpus(monkeypatch):
    layer = attention.SelfAttention(8, 2, n_unseen=1).double()
    tokens = torch.randn(4, 5, 8, dtype=torch.double, requires_grad=True)

    def results():
        mixed = layer(tokens)
        return mixed, torch.autograd.grad(mixed.square().sum(), [tokens, *layer.parameters()])

    of_a_cpu = results()
    monkeypatch.setattr(torch.compiler, "is_compiling", lambda: True)  # which takes the same path
    torch.testing.assert_close(results(), of_a_cpu)


@pytest.mark.parametrize(("gib", "n_chunks"), [(16, 18), (80, 5)])
def test_a_larger_card_takes_larger_chunks(gib, n_chunks, monkeypatch):
    chunks = []
    monkeypatch.setattr(reasoner, "card_memory", lambda _: gib * 2**30)
    monkeypatch.setattr(
        reasoner, "checkpoint", lambda _, *chunk, **__: chunks.append(chunk) or chunk[0][..., 0]
    )
    tokens = torch.empty(500 * 16, 8, 128, device=META)  # a batch of the paper's
    reasoner.Reasoner(JohnnySettings()).to(META)(tokens, tokens)
    assert len(chunks) == n_chunks


def test_prefetched_batches_come_in_order(dataset, workspace):
    settings, steps = tiny_job(dataset, workspace).spec.train, range(25, 35)  # over an epoch's end
    plain, ahead = (
        [
            [record["number"] for record in batch.records]
            for batch in Batches(dataset.split("train"), settings, 0, device).over(steps)
        ]
        for device in (CPU, META)
    )
    assert plain == ahead


def late_step(learner):
    """Returns the loss, each weight's gradient, and whether any product was in bf16."""
    gradients = []

    def keep(optimizer, *_):
        weights = (each for group in optimizer.param_groups for each in group["params"])
        gradients.extend(each.grad.clone() for each in weights if each.grad is not None)

    with register_optimizer_step_pre_hook(keep), Watch() as watch:
        loss = learner.train(range(8, 9))["loss/total"]
    return loss, gradients, torch.bfloat16 in watch.products


def typical_error(gradients, exact):
    """The median, because a gradient that cancels out is all rounding."""
    errors = [
        (ours - true).norm() / true.norm() for ours, true in zip(gradients, exact, strict=True)
    ]
    return torch.stack(errors).nanmedian().item()


@pytest.mark.parametrize("solver", SOLVERS)
def test_bf16_changes_the_products_and_hardly_the_step(solver, dataset, workspace):
    """All untrained models have about the same loss, so it takes gradients to tell two apart."""

    def learner(precision):
        settings = {"train.precision": precision, "train.optimizer": "adamw"}
        return Learner(tiny_job(dataset, workspace, settings, solver).spec, dataset, CPU, ALONE)

    exact_loss, exact, exact_is_reduced = late_step(learner("fp32"))
    loss, gradients, is_reduced = late_step(learner("bf16"))
    assert not exact_is_reduced
    assert loss == pytest.approx(exact_loss, rel=0.05)
    if solver == "alans-v":  # it is all in double precision, and starts alike under every seed
        assert (is_reduced, typical_error(gradients, exact)) == (False, 0)
        return
    unrelated, spec = learner("bf16"), tiny_job(dataset, workspace, solver=solver).spec
    unrelated._model.load_state_dict(spec.family.build(spec.model, spec.size).state_dict())
    assert is_reduced
    assert typical_error(gradients, exact) < 0.6 < typical_error(late_step(unrelated)[1], exact)


@pytest.mark.slow
def test_compilation(tmp_path):
    """In a process of its own, since the compiler cannot trace the tests' checks of shapes."""
    subprocess.run(
        [sys.executable, REPOSITORY / "tests/support/compiling.py", tmp_path], check=True
    )


@pytest.mark.parametrize("precision", ["fp32", "tf32", "bf16"])
def test_tf32_is_for_training_steps_that_ask_for_it(precision, dataset, workspace):
    spec = tiny_job(dataset, workspace, {"train.precision": precision}).spec
    learner, seen = Learner(spec, dataset, CPU, ALONE), set()
    state, backends = learner.start(None), (torch.backends.cuda.matmul, torch.backends.cudnn)
    before = [each.allow_tf32 for each in backends]
    learner._model.encoder.register_forward_hook(
        lambda encoder, *_: seen.update((encoder.training, x.allow_tf32) for x in backends)
    )
    learner.advance(state, 1)
    assert seen == {(True, precision != "fp32"), (False, False)}
    assert [each.allow_tf32 for each in backends] == before


@pytest.mark.parametrize(
    ("device", "n_workers", "mode"),
    [("cuda", 1, "reduce-overhead"), ("cuda", 2, None), ("cpu", 1, None)],
)
def test_cuda_graphs_are_for_one_gpu_and_never_for_chunks(
    device, n_workers, mode, dataset, workspace, monkeypatch
):
    spec, modes = tiny_job(dataset, workspace).spec, []
    monkeypatch.setattr(torch, "compile", lambda _, **options: modes.append(options["mode"]))
    model = spec.family.build(spec.model, spec.size)
    compile_model(model, torch.device(device), Team(size=n_workers))
    assert modes == [mode, mode, None, mode]  # encoder, reasoner, its chunks, decoder


def test_a_plugin_may_have_chosen_tf32_in_torchs_newer_spelling():
    matrices = torch.backends.cuda.matmul
    with allowing_tf32(False):  # which undoes the choice afterwards
        matrices.fp32_precision = "tf32"
        with allowing_tf32(False):
            assert matrices.fp32_precision == "ieee"
        assert matrices.fp32_precision == "tf32"
