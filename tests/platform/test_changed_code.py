"""Changed code gives new runs, and old weights are never scored through it."""

import importlib
import os
import shutil
import sys
from dataclasses import replace

import pytest
import torch

import processes
import raven_platform as rp
from common import (
    CPU,
    REPOSITORY,
    Sweep,
    finish,
    forget_plugins,
    table,
    tiny_flags,
    tiny_job,
    tiny_setup,
)
from raven_platform.errors import WorkError
from raven_solvers.registry import SOLVERS

PLUGIN = """
from torch import nn
from raven_solvers import ModelSettings
{top}

class Settings(ModelSettings):
    kind: str = "mylab.deep.scale"

class Model(nn.Module):
    def __init__(self, settings, size):
        super().__init__()
        {build}
        self.factor, self.judge = factor, nn.Linear(size * size, 1)

    def forward(self, panels):
        return self.factor * self.judge(panels[:, 8:].flatten(2)).squeeze(2)
"""
IMPORTS = {
    "at depth": ("from mylab.net import factor", ""),
    "in a function": ("", "from mylab.net import factor"),
    "by a computed name": (
        "import importlib",
        "factor = importlib.import_module(settings.kind).FACTOR",
    ),
    "by path": ("import runpy", "factor = runpy.run_path(SCALE)['FACTOR']"),
    "by exec": (
        "from pathlib import Path",
        "exec(Path(SCALE).read_text(), found := {}); factor = found['FACTOR']",
    ),
    "by torch.hub": ("import torch", "factor = torch.hub.load(LAB, 'factor', source='local')"),
    "from a path added late": ("import sys", "sys.path.append(LAB); from net2 import factor"),
}
LOADED_BY_PATH = ("by path", "by exec", "by torch.hub", "from a path added late")
OWN = "mylab", "net2", "deep"
TINY = tiny_flags(solver="mine.py")


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """A package on Python's path, as an editable install leaves it. Its `deep` has no __init__."""
    folder = tmp_path / "src/mylab"
    (folder / "deep").mkdir(parents=True)
    (folder / "__init__.py").touch()
    (folder / "net.py").write_text("from .deep import scale\nfactor = scale.FACTOR\n")
    (folder / "deep/scale.py").write_text("FACTOR = 1\n")
    (folder / "plots.py").write_text("COLOUR = 'red'\n")
    (folder / "net2.py").write_text("from deep.scale import FACTOR as factor\n")
    (folder / "hubconf.py").write_text("import net2\ndef factor(): return net2.factor\n")
    monkeypatch.syspath_prepend(folder.parent)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    write_plugin(folder, "at depth")
    yield folder
    start_anew()


def write_plugin(lab, way):
    top, build = IMPORTS[way]
    build = build.replace("SCALE", repr(str(lab / "deep/scale.py"))).replace("LAB", repr(str(lab)))
    (lab.parent.parent / "mine.py").write_text(PLUGIN.format(top=top, build=build))


def start_anew():
    forget_plugins()
    for name in [name for name in sys.modules if name.partition(".")[0] in OWN]:
        del sys.modules[name]
    sys.path[:] = [each for each in sys.path if not each.endswith("mylab")]
    importlib.invalidate_caches()


def edit(path, text):
    path.write_text(text)
    start_anew()


@pytest.mark.parametrize("way", IMPORTS)
@pytest.mark.slow
def test_an_edit_to_a_users_module_gives_a_new_run(way, lab, platform, workspace):
    write_plugin(lab, way)
    assert platform("train", "mine.py", *TINY)[0] == 0
    (old,) = table(workspace, "runs").run_id

    edit(lab / "deep/scale.py", "FACTOR = -1\n")
    assert platform("train", "mine.py", "--test", *TINY)[0] == 0
    (new,) = set(table(workspace, "runs").run_id) - {old}
    assert set(table(workspace, "predictions").run_id) == {new}
    if way in LOADED_BY_PATH:  # such code is not stored
        status, output = platform("evaluate", old)
        assert (status, "another version of" in output, "scale" in output) == (2, True, True)
    else:
        assert rp.load_model(old, workspace=workspace.folder.path).factor == 1

    edit(lab / "deep/scale.py", "FACTOR = 1\n")
    assert platform("evaluate", old)[0] == 0
    assert old in platform("train", "mine.py", *TINY)[1]


def test_a_module_that_is_not_imported_is_no_part_of_the_name(lab, dataset, workspace, monkeypatch):
    monkeypatch.chdir(lab.parent.parent)
    before = tiny_job(dataset, workspace, solver="mine.py").spec
    files = list(dict(before.family.source.files))
    assert files == ["mylab/__init__.py", "mylab/deep/scale.py", "mylab/net.py"]
    run_id = before.run_id
    edit(lab / "plots.py", "COLOUR = 'blue'\n")
    assert tiny_job(dataset, workspace, solver="mine.py").spec.run_id == run_id


def test_a_package_in_a_zip_file_is_the_users(lab, dataset, workspace, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(shutil.make_archive("lab", "zip", lab.parent))
    shutil.rmtree(lab)
    start_anew()
    code = tiny_job(dataset, workspace, solver="mine.py").spec.code
    assert list(dict(code)) == ["mylab", "mylab.deep.scale", "mylab.net"]


def test_code_that_a_library_writes_and_runs_is_not_the_users(lab, dataset, workspace, monkeypatch):
    monkeypatch.chdir(lab.parent.parent)
    build = (
        "from torch._inductor.codecache import PyCodeCache; factor = PyCodeCache.load('F = 1').F"
    )
    (lab.parent.parent / "mine.py").write_text(PLUGIN.format(top="", build=build))
    assert tiny_job(dataset, workspace, solver="mine.py").spec.code == ()


@pytest.mark.parametrize(("note", "is_users"), [("direct_url.json", True), ("WHEEL", False)])
def test_a_package_installed_from_a_folder_is_the_users(
    note, is_users, lab, dataset, workspace, monkeypatch
):
    monkeypatch.chdir(lab.parent.parent)
    metadata = lab.with_name("mylab-1.5.dist-info")
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: mylab\nVersion: 1.5\n")
    (metadata / "RECORD").write_text("mylab/net.py,,\n")
    (metadata / note).write_text("{}")
    run = finish(tiny_job(dataset, workspace, solver="mine.py"))
    assert bool(workspace.checkpoints.size(f"{run.run_id}/mylab/net.py")) == is_users
    libraries = run.libraries
    assert (libraries.get("mylab"), libraries["torch"]) == (
        None if is_users else "1.5",
        torch.__version__,
    )


def test_pydantic_from_a_wheel_file_is_still_a_library(dataset, workspace, tmp_path, monkeypatch):
    """A private copy of it would make fields that `ModelSettings` does not know."""
    monkeypatch.setattr(
        "raven_data.code.libraries._is_from_an_index", lambda each: each.name != "pydantic"
    )
    (tmp_path / "limited.py").write_text(
        "from pydantic import Field\nfrom torch import nn\n"
        "from raven_solvers import ModelSettings\n"
        "class Settings(ModelSettings):\n    width: int = Field(3, ge=1)\n"
        "class Model(nn.Linear):\n"
        "    def __init__(self, settings, size): super().__init__(size * size, settings.width)\n"
        "    def forward(self, panels): return super().forward(panels[:, 8:].flatten(2)).sum(2)\n"
    )
    spec = tiny_job(dataset, workspace, solver=str(tmp_path / "limited.py")).spec
    assert (spec.model.width, spec.code) == (3, ())
    assert list(spec.family.source.contents) == ["limited.py"]


def test_an_edit_to_code_that_is_not_stored_stops_a_study(lab, dataset, workspace, tmp_path):
    write_plugin(lab, "by path")
    (tmp_path / "s.yaml").write_text("solver: mine.py\nspace: {train.lr: {choices: [0.1, 0.2]}}")
    study = tiny_setup(tmp_path / "s.yaml", solver="mine.py")
    search = Sweep(study, dataset, workspace).search()
    trial = search.take()
    (lab / "deep/scale.py").write_text("FACTOR = -1\n")
    with pytest.raises(WorkError, match=r"scale\.py is not the version") as raised:
        list(search.job(trial).run(CPU))
    with pytest.raises(WorkError, match="repeat the command"):
        search.end(trial, crash=f"WorkError: {raised.value}")
    assert table(workspace, "runs").empty

    start_anew()
    edited = tiny_setup(tmp_path / "s.yaml", solver="mine.py")
    assert edited.identify(dataset) != study.identify(dataset)


def test_a_run_of_another_revision_is_not_scored(dataset, workspace, platform, monkeypatch):
    run = finish(tiny_job(dataset, workspace))
    solver = SOLVERS["johnny-act3"]
    later = replace(solver, family=replace(solver.family, revision=99))
    monkeypatch.setitem(SOLVERS, solver.name, later)
    status, output = platform("evaluate", run.run_id)
    assert status == 2
    assert "this is revision 99" in output


NAMES = """

from raven_data.cache.prepare import prepare
from raven_data.generator.puzzle import Recipe
from raven_data.families.sources import generated_sources
from raven_platform.study.load import single_run_setup

data = prepare(generated_sources(Recipe(), ("center_single",), 10), 24)
print(data.name, data.parts[0].path)
for solver in ("johnny-act3", "scl"):
    print(single_run_setup(solver, "laptop", {}).spec({}, data, 0).run_id)
"""


@pytest.mark.slow
def test_an_edit_in_the_checkout_renames_what_computes_with_it(dataset, workspace, tmp_path):
    checkout = tmp_path / "solvers"
    shutil.copytree(REPOSITORY / "solvers", checkout, ignore=shutil.ignore_patterns("*.pyc"))
    path = os.pathsep.join([str(checkout), os.environ.get("PYTHONPATH", "")])
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": path}}

    def names():
        return processes.platform(command=[sys.executable, "-c", NAMES], **options).split()

    def renamed_by(file, addition="EDITED = True"):
        original = (checkout / file).read_text()
        (checkout / file).write_text(f"{original}\n{addition}\n")
        after = names()
        (checkout / file).write_text(original)
        kinds = "dataset", "cache", "johnny", "scl"
        return [kind for kind, old, new in zip(kinds, before, after, strict=True) if old != new]

    before = names()
    assert renamed_by("raven_solvers/models/johnny/model.py", "# a comment") == []
    assert renamed_by("raven_solvers/layers/mixers/attention.py") == ["johnny"]
    assert renamed_by("raven_solvers/training/muon.py") == ["johnny", "scl"]
    assert renamed_by("raven_data/families/npz.py") == ["cache", "johnny", "scl"]
    assert renamed_by("raven_data/generator/rows.py") == ["dataset", "cache", "johnny", "scl"]

    run = finish(tiny_job(dataset, workspace))
    with (checkout / "raven_solvers/models/johnny/reasoner.py").open("a") as file:
        file.write("EDITED = True\n")
    output = processes.platform("evaluate", run.run_id, status=2, **options)
    assert "another version of raven_solvers.models.johnny.reasoner" in output
