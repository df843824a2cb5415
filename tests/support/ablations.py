"""Small ablations, conducted in this process."""

from common import assignments
from raven_data.cache.prepare import prepare
from raven_platform.ablation.campaign import Comparison
from raven_platform.ablation.grid import Grid
from raven_platform.ablation.slots import lay_out
from raven_platform.ablation.tuned import taken_from_sweep
from raven_platform.search.ledger import Ledger
from raven_platform.study.layers import assignment_layer
from raven_platform.study.load_ablation import load_ablation


def tiny_ablation(file, settings=None, folders=None):
    options = assignment_layer(assignments({"ablate.seeds": 2} | (settings or {})))
    return load_ablation(str(file), "laptop", options, folders or {}, "platform ablate")


def written(folder, text, settings=None, folders=None):
    (folder / "study.yaml").write_text(text, encoding="utf-8")
    return tiny_ablation(folder / "study.yaml", settings, folders)


def comparison_of(ablation, workspace):
    grid = Grid.of(ablation, prepare)
    ledger = Ledger(workspace.results, grid.study_id, ablation.name)
    tuned = [taken_from_sweep(unit, workspace.results) for unit in grid.units]
    slots = lay_out(grid, tuned, workspace, ledger)
    return Comparison(slots, ledger, lambda trial: None, lambda trial: None)
