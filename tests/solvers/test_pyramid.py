import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from common import CPU, final_weights, finish, same_weights, tiny_job
from raven_platform.workspace.workspace import Workspace
from raven_solvers.layers.mixers.settings import MixerSettings
from raven_solvers.layers.pyramid import Pyramid
from raven_solvers.training import checkpoints

# Each window's top, left and side, in a panel of 48 px.
HALVES = [(top, left, 24) for top in (0, 12, 24) for left in (0, 12, 24)]
THIRDS = [(top, left, 16) for top in (0, 16, 32) for left in (0, 16, 32)]
SIXTHS = [(top, left, 8) for top in (16, 24) for left in (16, 24)]


def test_the_windows_are_area_averages_of_their_squares():
    images = torch.rand(3, 48, 48, generator=torch.Generator().manual_seed(0))
    pyramid = Pyramid(MixerSettings(patch=24, window=6), 48)
    found = torch.cat(list(pyramid.windows(images))).view(23, 3, 6, 6)
    fine = images.repeat_interleave(3, 1).repeat_interleave(3, 2)
    for window, (top, left, side) in zip(
        found, [(0, 0, 48), *HALVES, *THIRDS, *SIXTHS], strict=True
    ):
        square = fine[:, 3 * top : 3 * (top + side), 3 * left : 3 * (left + side)]
        assert_close(window, F.avg_pool2d(square, side // 2))


def test_only_the_symmetric_filters_respond_alike_to_flips_and_turns():
    torch.manual_seed(0)
    weights = Pyramid(MixerSettings(patch=8, window=8, symmetric_filters=48), 8).filter_weights()
    squares = weights.view(64, 8, 8)
    for moved in (squares.flip(1), squares.flip(2), squares.mT):
        assert (moved == squares).flatten(1).all(1).tolist() == [False] * 16 + [True] * 48
    assert torch.linalg.matrix_rank(weights[16:]) == 10  # an 8 x 8 square has ten orbits


@pytest.mark.parametrize("levels", [1, 4])
def test_in_scoring_a_panels_tokens_depend_on_it_alone(levels):
    torch.manual_seed(0)
    pyramid = Pyramid(MixerSettings(patch=8, width=4, levels=levels), 16).eval()
    images = torch.rand(130, 16, 16)  # more than a chunk
    assert_close(pyramid(images)[[0, 129]], torch.cat([pyramid(images[[x]]) for x in (0, 129)]))


@pytest.mark.slow
def test_a_resumed_run_on_a_shared_first_stage_equals_an_uninterrupted_one(
    dataset, workspace, tmp_path
):
    settings = {"model.stem": "pyramid", "model.levels": 4, "model.window": 4}
    alone = Workspace.create(str(tmp_path / "alone"))
    run_id = finish(tiny_job(dataset, alone, settings)).run_id
    for _ in range(2):
        rows = tiny_job(dataset, workspace, settings, "johnny-act2").run(CPU)
        assert [next(rows).status for _ in range(3)] == ["partial"] * 3
    job = tiny_job(dataset, workspace, settings)
    assert checkpoints.load(workspace.checkpoints, checkpoints.fork_name(job.spec.first_stage_id))
    assert finish(job).shared_seconds > 0
    assert same_weights(final_weights(workspace, run_id), final_weights(alone, run_id))
