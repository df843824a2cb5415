"""A plug-in gives one result under one run id, and none if its scores are not finite."""

import random
import re

import numpy as np
import pytest
import torch

from common import (
    CPU,
    final_weights,
    finish,
    forget_plugins,
    same_weights,
    stored_runs,
    table,
    tiny_flags,
    tiny_job,
    write_dataset,
)
from raven_platform.errors import InputError
from raven_platform.runs.loading import model_of
from raven_platform.runs.scoring import ScoringJob, score_all
from raven_platform.workspace.workspace import Workspace
from raven_solvers.models.johnny.model import Johnny
from raven_solvers.training.scoring import score

PLUGIN = """
import random
import numpy as np
import torch
from torch import nn
from raven_solvers import ModelSettings

AT_IMPORT = random.random() + np.random.rand() + torch.rand(1).item()
AT_IMPORT += np.random.default_rng().random() + random.Random().random()

class Settings(ModelSettings):
    def labels_needed(self):
        return {"rules", "objects"}

class Model(nn.Module):
    def __init__(self, settings, size):
        super().__init__()
        self.mask = torch.tensor(np.random.rand(size * size) * random.random()).float()
        self.judge = nn.Linear(size * size, 1)

    def forward(self, panels):
        scores = self.judge(panels[:, 8:].flatten(2) * self.mask * AT_IMPORT).squeeze(2)
        return scores + NOISE
"""
NOISE = "torch.tensor(np.random.rand(8) * random.random()).float() * torch.rand(8)"


@pytest.fixture
def job_of(dataset, tmp_path):
    def make(noise, workspace="workspace"):
        forget_plugins()
        (tmp_path / "mine.py").write_text(PLUGIN.replace("NOISE", noise))
        workspace = Workspace.create(str(tmp_path / workspace))
        return tiny_job(dataset, workspace, solver=str(tmp_path / "mine.py"))

    return make


def test_random_numbers_of_any_kind_repeat_even_across_a_resume(job_of, dataset):
    def result(name, stop=None):
        for seed in (random.seed, np.random.seed, torch.manual_seed):
            seed(len(name))
        if stop:
            next(run for run in job_of(NOISE, name).run(CPU) if run.steps == stop)
        job = job_of(NOISE, name)
        ScoringJob(job, dataset).run(CPU)
        choices = list(table(job.workspace, "predictions").choice)
        return final_weights(job.workspace, job.spec.run_id), choices

    (weights, choices), (other_weights, other_choices) = result("one"), result("resumed", stop=4)
    assert same_weights(weights, other_weights)
    assert choices == other_choices


def test_what_a_model_draws_outside_its_weights_is_the_same_when_it_is_scored(job_of, dataset):
    run = finish(job := job_of("0"))
    curve = table(job.workspace, "metrics").query("name == 'val/loss'").set_index("step").value
    again = score(model_of(job.workspace, run, CPU), dataset.split("val"), CPU)
    assert again.metrics["loss"] == curve[run.best_step]


@pytest.mark.parametrize(
    ("noise", "message"),
    [
        ("np.random.default_rng().random()", "different results"),
        ("torch.arange(8.0).log()", "infinite score"),
    ],
)
def test_a_model_that_no_seed_repeats_or_that_masks_options_is_refused(noise, message, job_of):
    with pytest.raises(InputError, match=message):
        job_of(noise)


def test_a_plugin_is_neither_marked_nor_refused_for_labels_it_never_gets(
    job_of, platform, workspace, tmp_path
):
    job_of("0")
    write_dataset(tmp_path / "data")  # without object labels
    assert platform("train", "mine.py", "--data", "data", *tiny_flags(solver="mine.py"))[0] == 0
    assert [run.labels for run in stored_runs(workspace)] == [[]]


def spoil_one_score(monkeypatch, value):
    score = Johnny._option_scores

    def spoiled(self, *given):
        scores = score(self, *given)
        if not self.training:
            scores[0, 1] = value
        return scores

    monkeypatch.setattr(Johnny, "_option_scores", spoiled)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.slow
def test_one_score_that_is_not_finite_fails_the_scoring(
    value, dataset, workspace, platform, monkeypatch, tmp_path
):
    run_id = finish(job := tiny_job(dataset, workspace)).run_id
    spoil_one_score(monkeypatch, value)
    (fault,) = score_all([ScoringJob(job, dataset)], CPU)
    assert re.search(rf"{run_id} .* NaN or infinite on 1 of 40 test problems", fault)
    assert platform("evaluate", run_id)[0] == 1
    assert platform("solve", run_id, write_dataset(tmp_path / "d", 1) / "RAVEN_0_train.npz")[0] == 1
    assert table(workspace, "predictions").empty
    assert list(table(workspace, "evaluations").split) == ["val"]

    run = finish(tiny_job(dataset, workspace, seed=1))
    assert (run.status, run.val_accuracy) == ("diverged", None)
    assert "val/accuracy" not in [row.name for row in workspace.results.metrics(run.run_id)]
