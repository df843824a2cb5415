"""The example notebook, in a real Jupyter kernel."""

import nbformat
from nbclient import NotebookClient

from common import REPOSITORY, table
from processes import PATIENCE
from raven_platform.workspace.workspace import Workspace

BEFORE = """
import os, signal, ray, torch
for name in ("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "RAY_USAGE_STATS_ENABLED"):
    assert name not in os.environ
def state():
    handlers = ((each, signal.getsignal(each)) for each in (signal.SIGTERM, signal.SIGUSR2))
    others = ("threads", torch.get_num_threads()), ("Ray", ray.is_initialized())
    return {*os.environ.items(), *handlers, *others}
torch.set_num_threads(2)
before = state()
"""
AFTER = "assert state() == before, state() ^ before"


def test_the_notebook_recomputes_a_stored_score_and_leaves_its_kernel_as_it_was(
    tmp_path, monkeypatch
):
    for name in ("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "RAY_USAGE_STATS_ENABLED"):
        monkeypatch.delenv(name)
    notebook = nbformat.read(REPOSITORY / "examples/quickstart.ipynb", as_version=4)
    first, last = map(nbformat.v4.new_code_cell, (BEFORE, AFTER))
    notebook.cells = [first, *notebook.cells, last]
    NotebookClient(notebook, timeout=PATIENCE, resources={"metadata": {"path": tmp_path}}).execute()

    outputs = [each for cell in notebook.cells[1:] for each in cell.get("outputs", ())]
    (printed,) = [each.text for each in outputs if each.output_type == "stream"]
    assert printed.endswith("of 40 right, as stored\n")
    workspace = Workspace.existing(str(tmp_path / "workspace"))
    assert table(workspace, "trials").phase.value_counts().to_dict() == {
        "search": 2,
        "confirm": 2,
        "ablate": 4,
    }
