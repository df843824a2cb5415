"""A plug-in brings its own modules, with the example of examples/feature_net."""

import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import raven_platform as rp
from common import (
    CPU,
    EXAMPLE,
    final_weights,
    finish,
    forget_plugins,
    same_weights,
    stored_runs,
    table,
    tiny_flags,
    tiny_job,
)
from raven_platform.errors import InputError
from raven_platform.workspace.workspace import Workspace
from raven_solvers.plugins import gathering
from raven_solvers.plugins.gathering import read_source
from raven_solvers.plugins.loading import load_plugin

NAME = "feature_net.py"
TINY = tiny_flags(solver=NAME)
MODULES = sorted(str(each.relative_to(EXAMPLE)) for each in EXAMPLE.rglob("*.py"))


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(EXAMPLE, tmp_path / "my model"))


def test_an_edit_to_any_file_gives_a_new_run_and_a_move_does_not(folder, dataset, workspace):
    def run_id(where=folder):
        return tiny_job(dataset, workspace, solver=str(where / NAME)).spec.run_id

    ids = [run_id(EXAMPLE)]
    (folder / "parts/encoder.py").write_bytes(
        (EXAMPLE / "parts/encoder.py").read_bytes().replace(b"\n", b"\r\n")
    )
    (folder / "parts/plots.py").write_text("raise SystemExit")  # which nothing imports
    assert run_id() == ids[0]
    for name in MODULES:
        with (folder / name).open("a") as file:
            file.write("EDITED = True\n")
        ids.append(run_id())
    assert len(set(ids)) == len(MODULES) + 1 == 6


def test_a_run_resumes_to_the_same_weights(dataset, workspace, tmp_path):
    other, solver = Workspace.create(str(tmp_path / "other")), str(EXAMPLE / NAME)
    next(run for run in tiny_job(dataset, other, solver=solver).run(CPU) if run.steps)
    forget_plugins()
    runs = [finish(tiny_job(dataset, each, solver=solver)) for each in (workspace, other)]
    assert same_weights(*(final_weights(each, runs[0].run_id) for each in (workspace, other)))
    assert runs[0].labels == ["rules"]
    assert {"loss/rules", "loss/bits_right"} <= set(table(workspace, "metrics").name)


def test_a_run_is_scored_when_its_folder_is_gone_but_never_from_the_workspace(
    folder, platform, workspace, monkeypatch, tmp_path
):
    assert platform("train", folder / NAME, "--test", *TINY)[0] == 0
    (run,) = stored_runs(workspace)
    shutil.rmtree(folder)
    forget_plugins()
    status, output = platform("evaluate", run.run_id)
    assert (status, "differ" in output) == (0, False)

    forget_plugins()
    monkeypatch.setenv("RAVEN_PLATFORM_CACHE", str(tmp_path / "a colleague's cache"))
    stored = Path(workspace.checkpoints.path, run.run_id, NAME)
    status, output = platform("evaluate", run.run_id)
    assert (status, f"Read {stored}," in output) == (2, True)
    assert platform("list", stored)[0] == 0
    forget_plugins()
    assert platform("evaluate", run.run_id)[0] == 0

    assert platform("remove", run.run_id, "--yes")[0] == 0
    assert (workspace.checkpoints / run.run_id).files() == []
    assert list(tmp_path.glob(f"workspace/removed/*/checkpoints/{run.run_id}/parts/__init__.py"))


def test_another_process_needs_nothing_but_the_pickle(folder, dataset, workspace, tmp_path):
    spec = tiny_job(dataset, workspace, solver=str(folder / NAME)).spec
    shutil.rmtree(folder)
    program = """
import os, pickle, sys
os.environ["RAVEN_PLATFORM_CACHE"] = sys.argv[1]
spec = pickle.load(sys.stdin.buffer)
print(spec.run_id, spec.changed_modules(), spec.family.build(spec.model, 16).reasoner.width)
"""
    words = [sys.executable, "-c", program, tmp_path / "empty"]
    assert (
        subprocess.check_output(words, input=pickle.dumps(spec)).decode()
        == f"{spec.run_id} [] 64\n"
    )


def test_two_versions_of_a_package_work_side_by_side(folder, dataset, workspace):
    first = finish(tiny_job(dataset, workspace, solver=str(folder / NAME)))
    file = folder / "parts/reasoner.py"
    file.write_text(file.read_text().replace("width = 64", "width = 8"))
    second = finish(tiny_job(dataset, workspace, solver=str(folder / NAME)))
    models = [rp.load_model(x.run_id, workspace=workspace.folder.path) for x in (first, second)]
    assert [each.reasoner.judge.in_features for each in models] == [64, 8]
    assert "parts" not in sys.modules


PLUGIN = """
from torch import nn
from raven_solvers import ModelSettings
{}
class Settings(ModelSettings):
    kind: str = "blocks.wide"

class Model(nn.Module):
    value = staticmethod(lambda: VALUE())
"""
WAYS = {
    "a module": ("from layers import VALUE", {"layers.py": "VALUE = lambda: 7"}),
    "a dotted name": (
        "import lab.deep.net\nVALUE = lab.deep.net.VALUE",
        {
            "lab/__init__.py": "",
            "lab/deep/net.py": "from ..x import VALUE",
            "lab/x.py": "VALUE = lambda: 7",
        },
    ),
    "a relative name": ("from .layers import VALUE", {"layers.py": "VALUE = lambda: 7"}),
    "a late import": (
        "def VALUE():\n    import layers\n    return layers.X",
        {"layers.py": "X = 7"},
    ),
    "a computed name": (
        "from importlib import import_module\nVALUE = lambda: import_module(Settings().kind).X",
        {"blocks/wide.py": "X = 7", "blocks/narrow.py": ""},
    ),
    "a file of a package": (
        "from lab import VALUE",
        {
            "lab/__init__.py": "from pathlib import Path\n"
            "VALUE = lambda n='a': int((Path(__file__).parent / 'conf' / f'{n}.yaml').read_text())",
            "lab/conf/a.yaml": "7",
        },
    ),
    "a resource": (
        "from importlib import resources\nimport lab\n"
        "VALUE = lambda: int((resources.files(lab) / 'x.json').read_text())",
        {"lab/__init__.py": "import pkgutil", "lab/x.json": "7"},
    ),
    "a file beside it": (
        "from pathlib import Path\n"
        "VALUE = lambda: int(Path(__file__).with_name('x.json').read_text())",
        {"x.json": "7"},
    ),
}


def written(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.mark.parametrize(("top", "files"), WAYS.values(), ids=WAYS)
def test_what_a_plugin_needs_goes_with_it_and_nothing_else(top, files, tmp_path):
    others = {"notes.txt": "", "study.yaml": "", "random.py": "raise SystemExit", "torch/x.py": ""}
    folder = written(tmp_path / "own", {"mine.py": PLUGIN.format(top), **files, **others})
    source = read_source(folder / "mine.py")
    shutil.rmtree(folder)
    assert set(dict(source.files)) == set(files)
    assert load_plugin(source).family.model_class.value() == 7

    stored = {name: content.decode() for name, content in source.contents.items()}
    assert read_source(written(tmp_path / "stored", stored) / "mine.py") == source


def test_a_plugin_may_lie_inside_its_package_and_import_its_classes(tmp_path):
    files = {
        "lab/__init__.py": "",
        "lab/net.py": PLUGIN.format("VALUE = lambda: 7"),
        "lab/entry.py": "from lab.net import Model, Settings",
    }
    source = read_source(written(tmp_path, files) / "lab/entry.py")
    assert load_plugin(source).family.model_class.value() == 7


def test_a_fault_names_the_module_and_its_line(folder, dataset, workspace):
    file = folder / "parts/encoder.py"
    file.write_text(file.read_text().replace("channels[-1] * size * size", "size"))
    with pytest.raises(InputError, match=rf"^{NAME}, in parts/encoder.py, line 21: forward fails"):
        tiny_job(dataset, workspace, solver=str(folder / NAME))


@pytest.mark.parametrize(("limit", "value"), [("MAX_BYTES", 3000), ("MAX_FILES", 2)])
def test_too_much_code_is_refused(limit, value, folder, platform, monkeypatch):
    monkeypatch.setattr(gathering, limit, value)
    status, output = platform("list", folder / NAME)
    assert (status, "may hold at most" in output, "parts/" in output) == (2, True, True)


@pytest.mark.slow
@pytest.mark.usefixtures("undrawn")
def test_the_example_is_ablated_against_act3_and_marked_for_its_labels(platform, workspace, folder):
    study = folder / "compare.yaml"
    tiny = "johnny-act3, model: {stem: patches, patch: 8, width: 8}"
    study.write_text(study.read_text().replace("johnny-act3", tiny))
    status, output = platform("ablate", study, "--seeds", 2, "--executor", "inline", *TINY)
    assert status == 0, output
    assert "FeatureNet without rules: the model's own, from configure_optimizers" in output
    labels = sorted((run.solver, *run.labels) for run in stored_runs(workspace))
    assert labels[::2] == [(NAME,), (NAME, "rules"), ("johnny-act3",)]
    assert "†" in output
    (file,) = Path(workspace.reports.path).glob("*/ablation.tex")
    latex = file.read_text()
    names = [line.partition(" & ")[0] for line in latex.splitlines() if " & " in line]
    ours = ["Method", r"FeatureNet (ours)$\dagger$", "No rule loss", "Johnny ACT3"]
    assert names == [*ours, "SCL{*}"]
    assert "SCL{*} & 99.0 &" in latex
    assert r"\caption{FeatureNet with and without its rule loss. Test accuracy (\%) on gen" in latex
    assert "over 2 seeds.}" in latex
    assert "SCL from Table I of Song and Yuan" in latex
    assert "Warning: report." not in output
