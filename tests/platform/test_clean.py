import gc
import io
import os
import subprocess
import sys
import tempfile

import numpy as np
import pytest

import raven_platform as rp
from common import CPU, finish, tiny_job
from killing import files_in, states_during
from raven_data.cache.on_demand import OnDemandScenes
from raven_data.cache.prepare import prepare
from raven_data.families.sources import generated_sources
from raven_data.generator.puzzle import Recipe
from raven_platform.workspace.lock import sole_driver
from raven_platform.workspace.scratch import Scratch, note_session
from workspaces import Lab, reports

SOURCES = generated_sources(Recipe(), ("center_single",), 10)
DRAFT = f".{'0' * 32}.draft"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Holds the cache, the temporary folder and the workspace."""
    (tmp_path / "home/tmp").mkdir(parents=True)
    move_to(tmp_path / "home", monkeypatch)
    return tmp_path / "home"


def move_to(home, monkeypatch):
    monkeypatch.setenv("RAVEN_PLATFORM_CACHE", str(home / "cache"))
    monkeypatch.setattr(tempfile, "tempdir", str(home / "tmp"))
    monkeypatch.chdir(home)


@pytest.fixture
def lab(home):
    lab = Lab(home / "workspace")
    study = lab.arms("study", "done", "stopped", fates={("stopped", "d", 100): "running"})
    lab.done, lab.stopped = (trial.run_id for trial in study.trials)
    lab.pruned, sweep = "a" * 16, lab.sweep("search", 1, n_seeds=0)
    lab.run(lab.pruned, "scl", 0, study.row.dataset, [], "pruned", 0.2)
    lab.trial(sweep.row, "search", 1, lab.pruned, "pruned", 0.2, sweep.trials[0].params)
    lab.share_stage("1" * 16, lab.done, lab.pruned)
    lab.share_stage("2" * 16, lab.stopped)
    (lab.path / "results/runs" / DRAFT).write_text("half")
    for name in ("plugins/trusted.py", "plugins/trusted.zip", "prepared-v1/notes.txt"):
        (home / "cache" / name).parent.mkdir(parents=True, exist_ok=True)
        (home / "cache" / name).write_text("mine")
    return lab


def freed(**options):
    return {each.kind for each in rp.clean(**options) if each.n_freed}


def test_it_frees_only_what_can_be_rebuilt_and_asks_first(lab, home, platform):
    kept = files_in(home)
    prepare(SOURCES, 16)
    before, flags = files_in(home), ["clean", "--workspace", lab.path]
    status, output = platform(*flags)
    assert (status, "add --yes" in output, "prepared data" in output) == (2, True, True)
    assert platform(*flags, "--keep", "data", "--keep", "pruned", "--keep", "stages", "-y")[0] == 0
    assert files_in(home) == before
    assert not list(home.rglob(DRAFT))
    assert platform(*flags, "--yes")[0] == 0
    assert kept.keys() - files_in(home).keys() == {
        f"workspace/checkpoints/{lab.pruned}/latest.pt",
        f"workspace/checkpoints/first-stages/{'1' * 16}.pt",
    }
    assert not list(home.rglob("*.npy"))


def test_what_is_in_use_stays(lab, home):
    dataset, scenes = prepare(SOURCES, 16).without_test(), OnDemandScenes(SOURCES[0])
    scenes[np.arange(1)]

    class Slow(io.BytesIO):
        def read(self, count):
            if self.tell():  # the draft now has bytes
                assert freed() == {"data", "pruned", "drafts"}
            return super().read(count)

    with sole_driver(lab.workspace, "b" * 16), Scratch() as scratch:
        lab.workspace.checkpoints.write_from("large.pt", Slow(bytes(100_000)))
        assert scratch.exists()
    assert lab.workspace.checkpoints.size("large.pt") == 100_000
    assert {*home.rglob("*.npy"), *home.rglob("*.scenes")} == {
        *(part.path for part in dataset.parts),
        scenes.path,
    }
    del dataset, scenes
    gc.collect()
    assert freed() == {"data", "stages"}
    assert not [*home.rglob("*.npy"), *home.rglob("*.scenes")]


def test_an_empty_draft_goes_only_once_it_is_old(lab):
    (draft := lab.path / "results" / DRAFT).touch()
    rp.clean()
    assert draft.exists()
    os.utime(draft, (0, 0))
    rp.clean()
    assert not draft.exists()


def test_a_resumed_run_drops_its_drafts_and_a_cleaned_one_is_not_trained_again(dataset, workspace):
    job = tiny_job(dataset, workspace)
    (workspace.checkpoints / job.spec.run_id).write(DRAFT, b"half")
    run = finish(job)
    assert not list(workspace.local.rglob(DRAFT))
    assert freed(workspace=workspace.local, keep="data") == {"stages"}
    assert list(job.run(CPU)) == [workspace.results.run(run.run_id)]


KILLED = """
import os, sys
from raven_platform.workspace.scratch import note_session, Scratch
with Scratch() as folder:
    note_session(folder, sys.argv[1])
    os._exit(0)
"""


def test_only_our_own_sessions_of_ray_go(home):
    killed, ended, foreign = (home / f"tmp/ray/session_{number}" for number in range(3))
    for folder in (killed, ended, foreign, home / "tmp/raven-platform-checkout"):
        (folder / "logs").mkdir(parents=True)
    (home / "tmp/ray/session_latest").symlink_to(ended)
    environment = os.environ | {"TMPDIR": str(home / "tmp")}
    subprocess.run([sys.executable, "-c", KILLED, killed], check=True, env=environment)
    assert freed(dry_run=True) == {"scratch"}
    with Scratch() as folder:
        assert not killed.exists()
        note_session(folder, str(ended))
    assert list(home.glob("tmp/ray/*")) == [foreign]
    assert {each.name for each in home.glob("tmp/*")} == {"ray", "raven-platform-checkout"}


@pytest.mark.slow
def test_killed_at_any_moment_all_is_well_and_repeating_it_finishes(lab, home, monkeypatch):
    pixels = [part.path.read_bytes() for part in prepare(SOURCES[:2], 16).parts]
    with pytest.raises(ZeroDivisionError), Scratch() as scratch:
        raise ZeroDivisionError((scratch / "left").write_text("by a crash"))
    before = reports(lab.path)
    states = states_during(rp.clean, home)
    wanted = files_in(home)
    assert (len(states) > 10, list(home.glob("tmp/*"))) == (True, [])
    for state in states:
        move_to(state, monkeypatch)
        assert reports("workspace") == before
        assert [part.path.read_bytes() for part in prepare(SOURCES[:2], 16).parts] == pixels
        rp.clean()
        assert files_in(state) == wanted
