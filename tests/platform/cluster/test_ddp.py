from itertools import islice

import pytest
import torch
from torch.testing import assert_close

from common import CPU, Sweep, final_weights, retrained, stored_runs, table, tiny_setup
from raven_data.cache.prepare import prepare
from raven_platform.datasets.prepare import sources_of
from raven_platform.events import ignore
from raven_platform.execution.ray_executor import RayExecutor
from raven_platform.execution.resources import Nodes, place
from raven_platform.runs.loading import spec_of
from raven_solvers.training.distributed import Team

STUDY = """
solver: johnny-act3
space: {model.codebook_update: {choices: [gradient, moving_average]}}
model: {reseed_after: 2, enumeration_share: 0.1, temperature: 0.5}
search: {min_survivors: 1}
resources: {workers: 2}
"""


def outputs(workspace, run):
    """Weights are not compared: Adam magnifies rounding in biases that cancel out."""
    spec = spec_of(run)
    model = spec.family.build(spec.model, spec.size).eval()
    model.load_state_dict(final_weights(workspace, run.run_id))
    panels = torch.rand(4, 16, spec.size, spec.size, generator=torch.Generator().manual_seed(0))
    tokens = model.encoder(panels)
    rebuilt = model.decoder(tokens.flatten(0, 1))
    return model(panels).log_softmax(-1), tokens, rebuilt, model.codebook.vectors


def test_two_workers_agree_with_one_at_the_same_global_batch(workspace, tmp_path):
    (tmp_path / "team.yaml").write_text(STUDY)
    # 41 validation problems do not divide between two workers.
    settings = {"data.count": 207, "train.lr": 0.002}
    study = tiny_setup(tmp_path / "team.yaml", settings)
    sweep = Sweep(study, prepare(sources_of(study.data), study.data.size), workspace)
    list(islice(sweep.job({"model.codebook_update": "gradient"}, 0).run(CPU), 2))
    before = table(workspace, "metrics")

    placement = place(study.resources, [Nodes("here", 2, 0)], "cpu", None, on_cluster=False)
    assert str(placement) == "1 at a time, 2 workers of 1 CPU each, under Ray Train"
    with RayExecutor(placement, study.resources, ignore) as executor:
        executor.train(sweep.search())
    # The team took that run up at its checkpoint: a step trained again would bear a later time.
    assert len(before.merge(table(workspace, "metrics"))) == len(before) > 0
    for run in stored_runs(workspace):
        alone = retrained(run, tmp_path)
        run_id = run.run_id
        assert_close(outputs(workspace, run), outputs(alone, run), atol=1e-4, rtol=0)
        ours, theirs = (
            {(row.step, row.name): row.value for row in each.results.metrics(run_id)}
            for each in (workspace, alone)
        )
        assert (10, "loss/l4_enumeration") in ours
        assert ours == pytest.approx(theirs, rel=1e-3)
    assert list(table(workspace, "evaluations").query("split == 'val'").n) == [41] * 2


@pytest.mark.parametrize("share", [0.01, 0.4, 1])
def test_the_workers_samples_average_to_that_of_the_whole_batch(share):
    values = torch.randn(12, generator=torch.Generator().manual_seed(0))

    def estimate(team):
        part = values[team.part(len(values))]
        rows, weight = team.sample(part, share, torch.Generator().manual_seed(1))
        return weight * part[rows].mean()

    assert_close(sum(estimate(Team(rank, 3)) for rank in range(3)) / 3, estimate(Team()))
