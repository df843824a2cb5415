import math

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import literal_johnny
from raven_solvers.hooks import Moment, losses_of
from raven_solvers.model import Batch
from raven_solvers.models.johnny import reasoner
from raven_solvers.models.johnny.codebook import Codebook, usage_summary
from raven_solvers.models.johnny.model import Johnny
from raven_solvers.models.johnny.settings import JohnnySettings

SMALL = {
    "patch": 4,
    "width": 8,
    "heads": 2,
    "encoder_depth": 2,
    "reasoner_depth": 1,
    "codebook_size": 5,
    "temperature": 0.5,
}
TERMS = ("l0_answer", "l1_commitment", "l2_codebook", "l3_reconstruction", "l4_enumeration")


def small(**changes):
    torch.manual_seed(0)
    model = Johnny(JohnnySettings(**SMALL | changes), 8).double()
    model.codebook.vectors.data *= 0.1  # among the tokens, so that several are in use
    return model, torch.randn(2, 16, 8, 8, dtype=torch.double), torch.tensor([2, 7])


def moment(late=True, seed=0, progress=1.0):
    return Moment(progress, late, torch.Generator().manual_seed(seed))


def gradients(model, loss):
    return torch.autograd.grad(
        loss, list(model.parameters()), retain_graph=True, materialize_grads=True
    )


@pytest.mark.parametrize("columns", [pytest.param(True, marks=pytest.mark.slow), False])
def test_values_and_gradients_equal_the_literal_equations(columns):
    model, panels, targets = small(columns=columns)
    scores, literal = zip(*map(literal_johnny.losses, [model] * 2, panels, targets), strict=True)
    assert_close(model(panels), torch.stack(scores))
    expected = dict(zip(TERMS, (sum(each) / 2 for each in zip(*literal, strict=True)), strict=True))
    expected_gradients = {name: gradients(model, loss) for name, loss in expected.items()}

    def total(l0, l1, l2, l3, l4):
        return l0 + l1 + 0.25 * l2 + l3 + l4

    expected["total"] = total(*expected.values())
    # Adding the gradients saves a second pass through the literal version's large graph.
    expected_gradients["total"] = tuple(map(total, *expected_gradients.values()))
    ours = losses_of(model, Batch(panels, targets, np.empty(0), []), moment())
    assert_close(ours, expected)
    assert_close({name: gradients(model, loss) for name, loss in ours.items()}, expected_gradients)


def test_chunks_change_neither_values_nor_gradients(monkeypatch):
    model, panels, targets = small()
    whole = losses_of(model, Batch(panels, targets, np.empty(0), []), moment())["total"]
    monkeypatch.setattr(reasoner, "CHUNK_ACTIVATIONS", 7000)
    chunked = losses_of(model, Batch(panels, targets, np.empty(0), []), moment())["total"]
    assert_close(chunked, whole)
    assert_close(gradients(model, chunked), gradients(model, whole))


def test_means_are_the_sums_over_their_number_of_terms():
    summed, averaged = (
        losses_of(model, Batch(panels, targets, np.empty(0), []), moment())
        for model, panels, targets in (small(reduction="sum"), small(reduction="mean"))
    )
    ratios = [(summed[name] / averaged[name]).item() for name in TERMS]
    assert ratios == pytest.approx([1, 16 * 4 * 8, 16 * 4 * 8, 16 * 8 * 8, 4])


@pytest.mark.parametrize(
    ("term", "share", "n_terms"),
    [("l3_reconstruction", "reconstruction_share", 16), ("l4_enumeration", "enumeration_share", 4)],
)
@torch.no_grad()
def test_sampling_leaves_a_loss_unbiased(term, share, n_terms, stop_checking_shapes):
    stop_checking_shapes()

    def loss(model, seed=0):
        return losses_of(model, Batch(panels[:1], targets[:1], np.empty(0), []), moment(seed=seed))[
            term
        ].item()

    exact, panels, targets = small(columns=False, temperature=0.01)
    sampling, _, _ = small(columns=False, temperature=0.01, **{share: 1 / n_terms})
    draws = {round(loss(sampling, seed), 9) for seed in range(6 * n_terms)}
    assert len(draws) == n_terms  # one for each panel, or position
    assert sum(draws) / n_terms == pytest.approx(loss(exact))


def test_sub_enumeration_waits_for_the_late_stage():
    model, panels, targets = small()
    assert set(losses_of(model, Batch(panels, targets, np.empty(0), []), moment(late=False))) == {
        "total",
        *TERMS[:4],
    }


def test_synthetic_options_join_the_softmax_in_the_late_stage_alone():
    plain, panels, targets = small(enumeration_weight=0)
    model, *_ = small(enumeration_weight=0, synthetic_options=6)
    batch, offered = Batch(panels, targets, np.empty(0), []), []
    model.reasoner.register_forward_hook(lambda _, given, out: offered.append((given[1], out)))
    assert_close(losses_of(model, batch, moment(False)), losses_of(plain, batch, moment(False)))
    loss = losses_of(model, batch, moment())["l0_answer"]
    candidates, scores = offered[-1]
    scores = scores.view(2, 4, 8 + 6).mean(1)
    assert_close(scores[:, :8], plain(panels))
    assert_close(loss, torch.nn.functional.cross_entropy(scores, targets))
    assert torch.autograd.grad(loss, model.codebook.vectors, allow_unused=True) == (None,)

    codes = model.codebook.nearest(candidates[:, 8:])
    assert_close(candidates[:, 8:], model.codebook.vectors[codes])
    in_context = model.codebook.nearest(model.encoder(panels)[:, :8])
    for position in range(4):
        borrowed = codes.view(2, 4, 6)[:, position, 3:]
        assert torch.isin(borrowed, in_context[..., position]).all()


def test_synthetic_options_need_a_codebook():
    with pytest.raises(ValueError, match="synthetic options need a codebook_size"):
        JohnnySettings(codebook_size=0, enumeration_weight=0, synthetic_options=16)


def test_the_warm_up_scales_the_codebook_losses():
    model, panels, targets = small(codebook_warmup=0.5)
    early, later = (
        losses_of(model, Batch(panels, targets, np.empty(0), []), moment(False, progress=each))
        for each in (0.125, 0.75)
    )
    assert_close(4 * (early["total"] - early["l0_answer"]), later["total"] - later["l0_answer"])


def test_a_step_leaves_no_tensor_on_another_device():
    model, panels, targets = small(
        reseed_after=3, codebook_update="moving_average", enumeration_share=0.5, synthetic_options=3
    )
    terms = losses_of(
        model.to("meta"), Batch(panels.to("meta"), targets.to("meta"), np.empty(0), []), moment()
    )
    assert {term.device.type for term in terms.values()} == {"meta"}


def codebook_at(vectors, **settings):
    codebook = Codebook(JohnnySettings(width=2, heads=1, codebook_size=len(vectors), **settings))
    codebook.vectors.data = torch.tensor(vectors)
    codebook.idle_steps.zero_()
    return codebook


def test_an_idle_vector_is_replaced_by_a_live_token():
    codebook = codebook_at([[0.0, 0.0], [9.0, 9.0]], reseed_after=2)
    seen = []
    for _ in range(3):
        codebook.maintain(torch.ones(1, 2), torch.Generator())
        seen.append(codebook.vectors.tolist())
    assert seen == [[[0, 0], [9, 9]], [[0, 0], [9, 9]], [[0, 0], [1, 1]]]


def test_a_moving_average_draws_used_vectors_towards_their_tokens():
    codebook = codebook_at([[0.0, 0.0], [9.0, 9.0]], codebook_update="moving_average")
    codebook.maintain(torch.tensor([[1.0, 0.0], [3.0, 2.0]]), torch.Generator())
    assert_close(codebook.vectors.data, torch.tensor([[0.02, 0.01], [9.0, 9.0]]))


def test_usage_and_perplexity_by_hand():
    expected = {"codebook_usage": 0.75, "codebook_perplexity": 2 * math.sqrt(2)}
    assert usage_summary(torch.tensor([4, 2, 2, 0])) == pytest.approx(expected)
