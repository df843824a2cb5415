import pytest
import torch
from torch.testing import assert_close

from aggexc_network import MLP, AggExc, random_ball


def built(seed=0, **sizes):
    torch.manual_seed(seed)
    return AggExc(**{"input_dim": 2, "output_dim": 3} | sizes)


def test_it_has_the_posts_size():
    counts = [sum(each.numel() for each in model.parameters()) for model in (built(), MLP(2, 3))]
    assert counts == [11_663, 5_475]


def test_it_equals_the_posts_formula():
    model = built(input_dim=5, output_dim=2, location_dim=3, representation_dim=7).double()
    inputs = torch.randn(4, 5, dtype=torch.double)
    for x, y in zip(inputs, model(inputs), strict=True):
        parts = [model.aggregator(torch.cat([x[i, None], model.locations[i]])) for i in range(5)]
        assert (len(parts[0]), len(y)) == (7, 2)
        assert_close(y, model.exchanger(sum(parts) / 5))


def test_locations_are_unit_vectors_that_follow_the_seed_the_checkpoint_and_the_device():
    first, other = built(), built(seed=1)
    assert_close(first.locations.norm(dim=1), torch.ones(2))
    assert torch.equal(first.locations, built().locations)
    assert not torch.equal(first.locations, other.locations)
    other.load_state_dict(first.state_dict())
    inputs = torch.randn(3, 2)
    assert torch.equal(first(inputs), other(inputs))
    assert first.to("meta")(inputs.to("meta")).is_meta


def test_inputs_of_another_length_are_refused():
    with pytest.raises(ValueError, match=r"batch by 2, got \(4, 3\)"):
        built()(torch.zeros(4, 3))


def test_random_ball_fills_the_ball_evenly_and_can_start_at_right_angles():
    torch.manual_seed(0)
    points = random_ball(4000, 3, orthogonal=True)
    radii = points.norm(dim=1)
    assert radii.max() <= 1
    assert (radii < 0.5).float().mean().item() == pytest.approx(1 / 8, abs=0.02)
    assert_close(points[:3] @ points[:3].T, radii[:3].square().diag())
