from typing import get_args

import pytest
import torch
from torch.testing import assert_close

import literal_mixers
from common import REPOSITORY
from raven_platform.study.load import load_study, single_run_setup
from raven_solvers.layers.mixers import attention
from raven_solvers.layers.mixers.mixer import TokenMixer
from raven_solvers.layers.mixers.settings import Mixer, MixerSettings
from raven_solvers.layers.mixers.spin import squash
from raven_solvers.solver import PROFILES


def built(mixer, n_tokens=4, stage="encoder", **changes):
    torch.manual_seed(0)
    settings = MixerSettings(mixer=mixer, width=6, heads=2, representation_dim=5, **changes)
    tokens = torch.randn(2, n_tokens, 6, dtype=torch.double, requires_grad=True)
    return TokenMixer(settings, stage, n_tokens).double(), tokens


# Attention takes one path up to nine tokens, and another above.
@pytest.mark.parametrize("n_tokens", [4, 10])
@pytest.mark.parametrize("name", get_args(Mixer))
def test_values_and_gradients_equal_the_literal_equations(name, n_tokens):
    mixer, tokens = built(name, n_tokens, encoder_depth=3)
    literal = getattr(literal_mixers, name)
    expected = torch.stack([torch.stack(literal(mixer, list(each))) for each in tokens])
    ours = mixer(tokens)
    assert_close(ours, expected)
    inputs, direction = [tokens, *mixer.parameters()], torch.randn_like(ours)
    assert_close(*(torch.autograd.grad(each, inputs, direction) for each in (ours, expected)))


@pytest.mark.parametrize("name", ["spin", "straw"])
def test_depth_one_is_the_plain_transformer_and_depth_two_is_not(name):
    def output(name, depth):
        mixer, tokens = built(name, encoder_depth=depth)
        return mixer(tokens)

    assert torch.equal(output(name, 1), output("attention", 1))
    assert not torch.allclose(output(name, 2), output("attention", 2))
    assert "mixer" in MixerSettings(mixer=name, encoder_depth=1).idle()


@pytest.mark.parametrize("n_tokens", [4, 10])
def test_no_token_attends_to_straws_extra_token_which_attends_to_all_others(n_tokens):
    mixer, tokens = built("straw", n_tokens + 1)
    norm, attention = mixer.layers.straw[0].encode.mix
    sequence = norm(tokens[:1].transpose(0, 1))

    def influence():
        """Of each input token (columns) on each output token (rows)."""
        jacobian = torch.autograd.functional.jacobian(attention, sequence)
        return jacobian.abs().sum((1, 2, 4, 5)) > 0

    assert influence()[:, 1:].all()
    assert not influence()[1:, 0].any()
    attention.project.weight.data[:6] = 0  # without a query, only its own value could reach it
    assert not influence()[0, 0]


def test_squash_by_hand_and_at_zero():
    vectors = torch.tensor([[3.0, 4.0], [0.0, 0.0]], requires_grad=True)
    squashed = squash(vectors)
    assert_close(squashed, torch.tensor([[15 / 26, 20 / 26], [0, 0]]))
    assert torch.autograd.grad(squashed.sum(), vectors)[0][1].tolist() == [0, 0]


@pytest.mark.parametrize(("location_dim", "equivariant"), [(0, True), (4, False)])
def test_only_its_locations_tell_aggexc_the_order_of_the_tokens(location_dim, equivariant):
    mixer, tokens = built("aggexc", location_dim=location_dim)
    order = [2, 0, 3, 1]
    assert torch.allclose(mixer(tokens[:, order]), mixer(tokens)[:, order]) == equivariant


@pytest.mark.parametrize(
    ("place", "swapped"),
    [("encoder", [True, False]), ("reasoner", [False, True]), ("both", [True, True])],
)
def test_the_mixer_goes_where_it_is_put(place, swapped):
    mixers = [built("spin", stage=stage, mixer_in=place)[0] for stage in ("encoder", "reasoner")]
    assert [hasattr(each.layers[0], "poses") for each in mixers] == swapped


@pytest.mark.parametrize("profile", PROFILES)
def test_act4_always_has_a_spin_layer(profile):
    setups = [
        single_run_setup("johnny-act4", profile, {}),
        single_run_setup("johnny-act4-straw", profile, {}),
        load_study(str(REPOSITORY / "search_spaces/act4.yaml"), profile, {}).setup,
    ]
    models = [setup.settings(corner)[0] for setup in setups for corner in setup.space.corners()]
    assert {each.mixer_of("encoder") for each in models} == {"spin", "straw"}
    assert min(each.encoder_depth for each in models) >= 2


def test_a_batch_too_large_for_one_kernel_call_gives_the_same_attention(monkeypatch):
    layer, tokens = attention.SelfAttention(8, 2, n_unseen=1), torch.randn(12, 7, 8)
    whole = layer(tokens)
    monkeypatch.setattr(attention, "_MOST_SEQUENCES", 3)
    assert_close(layer(tokens), whole)
