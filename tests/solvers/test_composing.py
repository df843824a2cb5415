import re

import numpy as np
import pytest
import torch
from PIL import Image
from torch.testing import assert_close

import literal_johnny
from common import CPU, finish, table, tiny_job, write_dataset
from raven_platform.runs.loading import model_of
from raven_solvers.composing import NearestToComposed
from raven_solvers.models.johnny.model import Johnny
from raven_solvers.models.johnny.settings import JohnnySettings
from raven_solvers.training.batches import to_ink


def small(patch=4, **changes):
    torch.manual_seed(0)
    shape = {"width": 8, "heads": 2, "encoder_depth": 1, "reasoner_depth": 1, "columns": False}
    model = Johnny(JohnnySettings(patch=patch, codebook_size=5, **shape, **changes), 8)
    model.decoder.paint.bias.data += 0.5  # so that little is clipped
    return model.double().requires_grad_(False), torch.randn(2, 16, 8, 8, dtype=torch.double)


def test_the_best_panel_is_decoded_from_the_best_vector_at_each_position():
    model, panels = small()
    codes = torch.stack([literal_johnny.vector_scores(model, each).argmax(1) for each in panels])
    assert len(codes.unique()) > 1
    expected = model.decoder(model.codebook.vectors[codes]).clamp(0, 1)
    assert_close(model.compose(panels[:, :8]), expected)


def test_samples_follow_the_odds_that_sub_enumeration_trains():
    model, panels = small(patch=8, temperature=0.1)
    samples = model.compose(panels[:1, :8].expand(2000, -1, -1, -1), torch.Generator())
    painted = model.decoder(model.codebook.vectors[:, None]).clamp(0, 1)
    shares = torch.isclose(samples[:, None], painted).flatten(2).all(2).double().mean(0)
    odds = (literal_johnny.vector_scores(model, panels[0])[0] / 0.1).softmax(0)
    assert 0.3 < odds.max() < 0.9
    assert_close(shares, odds, atol=0.04, rtol=0)


def test_an_option_that_equals_the_composed_panel_is_chosen():
    model, panels = small()
    panels[(0, 1), (8 + 3, 8 + 6)] = model.compose(panels[:, :8])
    assert NearestToComposed(model)(panels).argmax(1).tolist() == [3, 6]


@pytest.fixture
def problem(tmp_path):
    """The first problem of the `dataset` fixture, as a file."""
    return write_dataset(tmp_path / "data", count=1) / "RAVEN_0_train.npz"


def test_solve_draws_what_the_run_makes_of_the_problem(platform, dataset, workspace, problem):
    run = finish(tiny_job(dataset, workspace, {"train.lr": 0.05}))
    model = model_of(workspace, run, CPU).eval()
    panels = to_ink(torch.tensor(dataset.split("train")[0].open()[:1]["panels"]))

    def solved(*flags):
        status, output = platform("solve", run.run_id, problem, "--out", "to/a.png", *flags)
        assert status == 0
        return output, np.asarray(Image.open("to/a.png"))[-120:-20, 270:370]  # the ninth cell

    output, best = solved()
    shown = list(map(float, re.findall(r"^\d +(\d+\.\d)", output, re.MULTILINE)))
    assert shown == pytest.approx((100 * model(panels)[0].softmax(0)).tolist(), abs=0.06)
    assert f"Choice   option {model(panels).argmax()}" in output
    assert f"most like option {NearestToComposed(model)(panels).argmax()}" in output
    first, again, other = (solved("--sample", seed)[1] for seed in (1, 1, 2))
    assert (first == again).all()
    assert (first != other).any()
    assert (first != best).any()


def test_evaluate_scores_composed_panels_too(platform, dataset, workspace):
    run = finish(tiny_job(dataset, workspace))
    records = dataset.split("train")[0].open()[:]
    scores = NearestToComposed(model_of(workspace, run, CPU))(
        to_ink(torch.tensor(records["panels"]))
    )
    expected = (scores.argmax(1).numpy() == records["target"]).mean()
    status, output = platform("evaluate", run.run_id, "--split", "train", "--composed")
    (stored,) = table(workspace, "evaluations").query("split == 'train'").correct
    accuracies, _, measures = output.partition("The solver's own measures:")
    assert "codebook_usage" in measures
    assert (status, accuracies.split()[-2:]) == (
        0,
        [f"{stored / 1.2:.1f}", f"{100 * expected:.1f}"],
    )


def test_a_run_without_a_codebook_solves_but_cannot_compose(platform, dataset, workspace, problem):
    run_id = finish(tiny_job(dataset, workspace, solver="rs-tran")).run_id
    status, output = platform("solve", run_id, problem)
    assert (status, "Choice" in output, "Composed" in output) == (0, True, False)
    problem.with_name("cut.npz").write_bytes(problem.read_bytes()[:100])
    for words, message in [
        (["solve", run_id, problem, "--sample", 0], "no codebook"),
        (["evaluate", run_id, "--composed"], "no codebook"),
        (["solve", run_id, problem.parent], "is no file"),
        (["solve", run_id, problem.with_name("cut.npz")], "cut.npz: File is not a zip"),
        (["solve", run_id, problem, "--out", "a.txt"], "must end in .png"),
    ]:
        status, output = platform(*words)
        assert (status, message in output) == (2, True), output
