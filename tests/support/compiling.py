"""Models compile into whole graphs, and a compiled run follows a plain one.

The graphs are traced and run, but no C++ is built; `benchmarks/step_speed.py --compile` does that.
"""

import sys

import pytest
import torch
from torch.testing import assert_close

from common import CPU, TINY, final_weights, finish, tiny_job
from raven_data.cache.prepare import prepare
from raven_data.families.sources import generated_sources
from raven_data.generator.puzzle import Recipe
from raven_platform.workspace.workspace import Workspace
from raven_solvers.hooks import Moment, losses_of
from raven_solvers.training.batches import Batches

SOLVERS = ("johnny-act3", "johnny-act4-straw", "johnny-aggexc", "rs-tran", "scl", "copinet", "wren")
graphs = []


def recording(graph, _):
    graphs.append(graph)
    return graph


def check_graphs(spec, dataset):
    batch, losses = Batches(dataset.split("train"), spec.train, 0, CPU).at(0), []
    torch.compiler.reset()
    graphs.clear()
    for compiled in (False, True):
        torch.manual_seed(0)
        model = spec.family.build(spec.model, spec.size)
        if compiled:
            model.compile(fullgraph=True, dynamic=False, backend=recording)
        losses.append(losses_of(model, batch, Moment(1.0, True, torch.Generator().manual_seed(0))))
    assert graphs, spec.solver
    assert_close(*losses)


def check_run(dataset, workspace):
    graphs.clear()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch, "_TorchCompileInductorWrapper", lambda *_, **__: recording)
        plain, compiled = (
            finish(
                tiny_job(dataset, workspace, {"train.optimizer": "adamw", "train.compile": each})
            )
            for each in (False, True)
        )
    assert compiled.status == "complete", compiled.error
    assert len(graphs) == 4  # encoder, decoder, ℓ0 and ℓ4; none for validation
    assert_close(
        *(
            final_weights(workspace, run.run_id)["encoder.embed.weight"]
            for run in (plain, compiled)
        ),
        atol=1e-3,
        rtol=0,
    )


if __name__ == "__main__":
    torch.set_num_threads(1)
    workspace = Workspace.create(sys.argv[1])
    sources = generated_sources(Recipe(), ("center_single",), TINY["data.count"])
    dataset = prepare(sources, TINY["data.size"])
    for solver in SOLVERS:
        check_graphs(tiny_job(dataset, workspace, solver=solver).spec, dataset)
    check_run(dataset, workspace)
