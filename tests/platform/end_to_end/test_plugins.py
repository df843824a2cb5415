"""Plug-in solvers, with the example of docs/plugins.md."""

import os
import pickle
import re
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import processes
import raven_solvers
from common import (
    CPU,
    INLINE,
    REPOSITORY,
    final_weights,
    finish,
    forget_plugins,
    load_setup,
    same_weights,
    stored_runs,
    table,
    tiny_flags,
    tiny_job,
    write_dataset,
)
from raven_platform.driver.process import Launch
from raven_platform.study.load import load_study
from raven_platform.study.overrides import Entry
from raven_platform.study.solvers import find_solver
from raven_platform.workspace.workspace import Workspace
from raven_solvers.plugins.gathering import MAX_BYTES

PAGE = (REPOSITORY / "docs/plugins.md").read_text()
SOLVER, STUDY, COMMANDS = (
    re.search(rf"```{kind}\n(.*?)```", PAGE, re.S)[1] for kind in ("python", "yaml", "sh")
)
LIST, TRAIN, SWEEP = (shlex.split(line)[1:] for line in COMMANDS.splitlines())
NAME = "row_solver.py"
TINY = tiny_flags(solver=NAME)
RETURN = "return self.judge(given * completed).squeeze(2)"


def edited(old, new):
    assert old in SOLVER
    return SOLVER.replace(old, new)


def with_losses(expression):
    return f"{SOLVER}\n    def losses(self, panels, targets):\n        return {expression}\n"


@pytest.fixture
def file(tmp_path):
    (tmp_path / "rows.yaml").write_text(STUDY)
    (tmp_path / NAME).write_text(SOLVER)
    return tmp_path / NAME


def test_the_example_is_short_and_the_page_lists_what_it_may_import():
    assert len(SOLVER.splitlines()) + len(STUDY.splitlines()) < 40
    assert re.findall(r"`raven_solvers\.(\w+)`", PAGE) == raven_solvers.__all__


def test_list_shows_its_settings_and_their_meaning(file, platform):
    status, output = platform(*LIST)
    assert status == 0
    assert f"{NAME}: Scores an option by how well" in output
    assert re.search(r"model\.width( +64){4} +Length of a panel's vector", output)


def test_the_example_is_swept_on_ray(file, tmp_path):
    """A file blocks the cache of plug-ins, so the workers find none there, as on a cluster."""
    file.with_name("cache").mkdir()
    file.with_name("cache").joinpath("plugins").touch()
    flags = ["--trials", 2, "--seeds", 1, "--set", "resources.parallel=1", *TINY]
    environment = os.environ | {"RAVEN_PLATFORM_CACHE": str(tmp_path / "cache")}
    processes.platform(*SWEEP, *flags, cwd=tmp_path, env=environment, command=processes.UNMIRRORED)

    workspace = Workspace.existing(str(tmp_path / "workspace"))
    runs = table(workspace, "runs")
    assert list(zip(runs.solver, runs.status, strict=True)) == [(NAME, "complete")] * 3
    assert list(table(workspace, "evaluations").split).count("test") == 1
    (report,) = tmp_path.glob("workspace/reports/**/report.md")
    assert "solver.py" in report.read_text()


def test_a_launch_carries_the_plugin_to_another_process(file, dataset):
    study = load_study(str(file.with_name("rows.yaml")), "laptop", {})
    launch = Launch(study, INLINE, "/shared")
    spec = study.setup.spec({"model.width": 32}, dataset, 0)
    file.unlink()
    program = """
import pickle, sys
from raven_platform.driver.process import Launch
spec, packed = pickle.load(sys.stdin.buffer)
print(spec.run_id, Launch.unpacked(packed).key)
"""
    sent = pickle.dumps((spec, launch.packed()))
    output = subprocess.check_output([sys.executable, "-c", program], input=sent)
    assert output.decode().split() == [spec.run_id, launch.key]


def test_names_follow_the_text_and_not_the_folder(tmp_path, dataset):
    def names(folder, text):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / NAME).write_bytes(text.encode())
        (tmp_path / folder / "rows.yaml").write_text(STUDY)
        study = load_setup(str(tmp_path / folder / "rows.yaml"), "laptop", {})
        return {study.identify(dataset), study.spec({}, dataset, 0).run_id}

    first = names("first", SOLVER)
    assert names("moved", SOLVER) == names("windows", SOLVER.replace("\n", "\r\n")) == first
    assert not names("edited", edited("nn.ReLU", "nn.GELU")) & first


@pytest.mark.parametrize("place", ["", ", profile gpu", ", arm wide, profile gpu"])
def test_a_path_is_relative_to_the_study_that_gives_it(place, tmp_path):
    folder = tmp_path / "odd, name"
    folder.mkdir()
    (folder / "rows.yaml").touch()
    (tmp_path / NAME).write_text(SOLVER)
    assert find_solver(Entry(f"../{NAME}", f"{folder / 'rows.yaml'}{place}")).name == NAME


def test_a_run_is_scored_as_it_was_trained_after_the_file_changed(file, platform, workspace):
    assert platform(*TRAIN, *TINY)[0] == 0
    (run,) = stored_runs(workspace)
    before = table(workspace, "predictions")
    file.write_text(edited("return self.judge", "return -self.judge"))
    assert platform(*LIST)[0] == 0
    forget_plugins()

    assert platform("evaluate", run.run_id)[0] == 0
    assert table(workspace, "predictions").equals(before)
    problem = next(write_dataset(file.parent / "data", count=1).iterdir())
    assert "Choice" in platform("solve", run.run_id, problem)[1]
    assert workspace.checkpoints.read(f"{run.run_id}/{NAME}").decode() == SOLVER


def test_a_colleagues_code_runs_only_once_it_is_named(
    file, platform, dataset, workspace, monkeypatch
):
    mark = file.with_name("ran")
    file.write_text(f"{SOLVER}\nopen({str(mark)!r}, 'w').close()\n")
    run = finish(tiny_job(dataset, workspace, solver=str(file)))
    mark.unlink()
    forget_plugins()
    monkeypatch.setenv("RAVEN_PLATFORM_CACHE", str(file.with_name("other-cache")))
    stored = Path(workspace.checkpoints.path, run.run_id, NAME)

    assert platform("status")[0] == 0
    status, output = platform("evaluate", run.run_id)
    assert (status, f"Read {stored}," in output) == (2, True)
    # A row cannot point at the workspace's copy in the place of an accepted one.
    file.parent.joinpath("other-cache/plugins").mkdir(parents=True)
    revision = os.path.relpath(stored.with_suffix(""), file.parent / "other-cache/plugins")
    workspace.results.put_run(replace(run, config=replace(run.config, revision=revision)))
    assert platform("evaluate", run.run_id)[0] == 2
    assert not mark.exists()

    workspace.results.put_run(run)
    assert platform("list", stored)[0] == 0
    forget_plugins()
    assert platform("evaluate", run.run_id)[0] == 0


def test_its_own_losses_are_minimised_and_logged(file, dataset, workspace):
    file.write_text(with_losses("dict(total=self(panels).mean(), last=targets.max())"))
    run = finish(tiny_job(dataset, workspace, solver=str(file)))
    metrics = table(workspace, "metrics").pivot(index="step", columns="name", values="value")
    assert run.status == "complete"
    assert metrics["loss/total"].iloc[-1] < min(metrics["loss/total"].iloc[0], 0)
    assert metrics["loss/last"].between(1, 7).all()


def test_lazy_layers_and_dropout_resume_exactly(file, dataset, workspace, tmp_path):
    file.write_text(edited("nn.Linear(size * size, width)", "nn.LazyLinear(width), nn.Dropout()"))
    other = Workspace.create(str(tmp_path / "other"))
    next(run for run in tiny_job(dataset, other, solver=str(file)).run(CPU) if run.steps)
    whole, resumed = (
        final_weights(each, finish(tiny_job(dataset, each, solver=str(file))).run_id)
        for each in (workspace, other)
    )
    assert same_weights(whole, resumed)


def test_a_failure_in_training_quotes_the_line_that_ran(file, dataset, workspace):
    file.write_text(edited(RETURN, f"assert len(panels) < 4\n        {RETURN}"))
    job = tiny_job(dataset, workspace, solver=str(file))
    file.unlink()
    assert "assert len(panels) < 4" in finish(job).error


FAULTS = {
    "shape": (edited(".squeeze(2)", ""), "(3, 8), a score per problem and option"),
    "swapped axes": (edited(".squeeze(2)", ".squeeze(2).T"), "shape (8, 3)"),
    "squeezed batch": (edited(".squeeze(2)", ".squeeze()"), "shape (8,)"),
    "whole numbers": (edited(".squeeze(2)", ".squeeze(2).long()"), "got a tensor of int64"),
    "tuple": (edited(".squeeze(2)", ".squeeze(2), rows"), "got a value of type tuple"),
    "detached": (edited(".squeeze(2)", ".squeeze(2).detach()"), "depends on no parameter"),
    "one choice": (edited("3 * width", "3 * min(width, 64)"), "model.width=128)"),
    "forward": (edited("size * size", "size"), f"{NAME}, line 25: forward fails"),
    "constructor": (edited(", size: int", ""), "Model(settings, size) fails: TypeError"),
    "syntax": (edited("import torch\n", "import torch(\n"), "line 3: cannot be imported: Syntax"),
    "import": (edited("import torch\n", "import torhc\n"), "line 3: cannot be imported: Module"),
    "exit": (f"{SOLVER}raise SystemExit(0)", "cannot be imported: SystemExit"),
    "no model": (edited("class Model", "class Net"), "define `class Model(nn.Module)`"),
    "no settings": (edited("(ModelSettings)", ""), "define `class Settings(ModelSettings)`"),
    "no default": (edited("int = 64", "int"), "Settings.width needs a default"),
    "unfit default": (edited("int = 64", "int = None"), "its default settings fail"),
    "our name": (edited("int = 64", "int = 64\n    late: bool = True"), "late"),
    "misnamed": (with_losses("0").replace("def losses", "def loss"), "name it `losses`"),
    "NaN": (edited(".squeeze(2)", ".squeeze(2) * torch.nan"), "returns NaN"),
    "bare loss": (with_losses("self(panels).sum()"), "must return a dict"),
    "no total": (with_losses("dict(loss=self(panels).sum())"), "got the names ['loss']"),
    "unreduced": (with_losses("dict(total=self(panels))"), "total is a tensor of float32"),
    "too long": (SOLVER + "#" * MAX_BYTES, "at most 32 MiB"),
    "not UTF-8": (f"{SOLVER}# é", "save it as UTF-8"),
    "absent": (None, f"{NAME} is no file"),
}


@pytest.mark.parametrize(("text", "message"), FAULTS.values(), ids=FAULTS)
def test_a_fault_is_told_before_anything_starts(text, message, file, platform):
    file.unlink()
    if text:
        file.write_text(text, encoding="latin-1")
    status, output = platform(*SWEEP)
    assert status == 2
    assert NAME in output
    assert message in output
    assert not file.with_name("workspace").exists()
