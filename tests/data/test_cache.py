import json
import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from common import write_dataset, zero
from raven_data.cache.prepare import prepare
from raven_data.cache.workers import Workers
from raven_data.families.sources import folder_sources, generated_sources
from raven_data.generator.puzzle import Recipe
from raven_data.problem import DataError

SOURCES = generated_sources(Recipe(), ("center_single",), 30)  # 4, 2 and 2 small chunks


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr("raven_data.cache.workers.CHUNK", 5)


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("RAVEN_PLATFORM_CACHE", str(tmp_path / "cache"))


class Counting:
    """Notes how many chunks each preparation sets out to write."""

    def __init__(self, stop_after=None):
        self.totals, self._stop_after = [], stop_after

    def __call__(self, results, description, total):
        self.totals.append(total)
        for done, result in enumerate(results, start=1):
            if done == self._stop_after:
                raise KeyboardInterrupt
            yield result


def contents(dataset):
    return dataset.name, [part.path.read_bytes() for part in dataset.parts]


@pytest.mark.slow
def test_an_interrupted_preparation_goes_on_and_gives_what_a_parallel_one_gives(
    tmp_path, small_chunks
):
    with pytest.raises(KeyboardInterrupt):
        prepare(SOURCES, 16, Workers(1, Counting(stop_after=3)))
    counting = Counting()
    resumed = contents(prepare(SOURCES, 16, Workers(1, counting)))
    assert counting.totals == [8 - 3]
    shutil.rmtree(tmp_path / "cache")
    assert contents(prepare(SOURCES, 16, Workers(2))) == resumed


def test_of_two_who_ask_at_once_one_prepares(small_chunks):
    counting = Counting()
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: prepare(SOURCES, 16, Workers(1, counting)), range(2))
    assert first == second
    assert counting.totals == [8]


def test_files_are_read_once_and_again_when_one_changes_however_quietly(tmp_path):
    path, counting = write_dataset(tmp_path / "data") / "RAVEN_3_train.npz", Counting()

    def prepared():
        return prepare(folder_sources(tmp_path / "data", ()), 16, Workers(1, counting))

    first = prepared()
    assert prepared() == first
    arrays, before = dict(np.load(path)), path.stat()
    arrays["image"][0, 0, 0] -= 1
    np.savez(path, **arrays)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    second = prepared()
    path.unlink()
    assert len({first.name, second.name, prepared().name}) == 3
    assert counting.totals == [3, 1, 1]


def test_the_disk_is_checked_for_all_parts_before_any_is_read(monkeypatch, tmp_path):
    enough_for_one = SimpleNamespace(free=1e8)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: enough_for_one)
    with pytest.raises(DataError, match=r"needs 0\.2 GB.*data\.max_train"):
        prepare(generated_sources(Recipe(), ("distribute_nine", "distribute_four"), 250_000), 16)
    assert not list(tmp_path.rglob("*.npy"))


def test_after_a_damaged_file_is_removed_the_chunks_before_it_are_not_read_again(
    monkeypatch, tmp_path
):
    monkeypatch.setattr("raven_data.cache.workers.CHUNK", 2)
    path = write_dataset(tmp_path / "data", count=6) / "RAVEN_4_train.npz"
    path.write_text("junk")
    with pytest.raises(DataError, match="1 damaged"):
        prepare(folder_sources(tmp_path / "data", ()), 16)
    path.unlink()
    sources, counting = folder_sources(tmp_path / "data", ()), Counting()
    mended = contents(prepare(sources, 16, Workers(1, counting)))
    assert counting.totals == [1]
    shutil.rmtree(tmp_path / "cache")
    assert contents(prepare(sources, 16)) == mended


def test_an_interruption_waits_for_no_worker_and_a_killed_one_is_reported():
    with pytest.raises(KeyboardInterrupt):
        list(Workers(2, Counting(stop_after=1)).map(time.sleep, [(0,), *[(10**6,)] * 9], ""))
    assert not multiprocessing.active_children()
    with pytest.raises(ChildProcessError, match="repeat the command"):
        list(Workers(2).map(signal.raise_signal, [(signal.SIGKILL,)] * 9, ""))


UNGUARDED = """
from raven_data.cache.prepare import prepare
from raven_data.cache.workers import Workers
from raven_data.families.sources import generated_sources
from raven_data.generator.puzzle import Recipe

print("started", flush=True)
sources = generated_sources(Recipe(), ("center_single", "distribute_four"), 10)  # 6 chunks
print(sum(part.count for part in prepare(sources, 16, Workers(2)).parts))
"""


@pytest.mark.parametrize("script", ["script.py", pytest.param("-", marks=pytest.mark.slow)])
def test_a_script_without_a_main_guard_runs_once(script, tmp_path):
    (tmp_path / "script.py").write_text(UNGUARDED)
    ended = subprocess.run(
        [sys.executable, script],
        input=UNGUARDED,
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, "started\n20\n", "")


def test_workers_never_see_ctrl_c_and_import_no_torch():
    script = """
from raven_data.cache.workers import Workers

def probe():
    import signal, sys, raven_data.cache.writer
    return signal.SIGINT in signal.pthread_sigmask(signal.SIG_BLOCK, []), "torch" in sys.modules

assert set(Workers(2).map(probe, [()] * 9, "")) == {(True, False)}
"""
    # It needs a new process: only the first pool starts the trackers that change the signal mask.
    subprocess.run([sys.executable, "-c", script], check=True)


SMALL = generated_sources(Recipe(), ("center_single",), 20)


def as_format_1_left_it(path):
    manifest = path.with_name("manifest.json")
    older = {
        key: each for key, each in json.loads(manifest.read_text()).items() if key != "checksum"
    }
    manifest.write_text(json.dumps(older))
    zero(path, -2000, 2000)


@pytest.mark.parametrize(
    "harm",
    [
        lambda path: zero(path, -2000, 2000),
        lambda path: path.write_bytes(b""),
        lambda path: path.unlink(),
        lambda path: path.with_name("manifest.json").write_bytes(bytes(50)),
        lambda path: path.with_name("manifest.json").unlink(),
        as_format_1_left_it,
    ],
)
def test_a_damaged_part_is_prepared_again(harm):
    first, counting = prepare(SMALL, 16), Counting()
    before = contents(first)
    harm(first.parts[2].path)
    assert contents(prepare(SMALL, 16, Workers(1, counting))) == before
    assert counting.totals == [1]


def test_damage_during_a_command_is_noticed_and_sound_data_is_not_read_again(monkeypatch):
    train, _, test = prepare(SMALL, 16).parts
    zero(test.path, -2000, 2000)
    with pytest.raises(DataError, match="damaged while in use"):
        test.open()
    monkeypatch.setattr("hashlib.file_digest", lambda *_: pytest.fail("it was read through"))
    assert len(train.open()[:]) == 12


def test_a_draft_that_was_damaged_meanwhile_is_not_finished_as_it_is(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        prepare(SMALL, 16, Workers(1, Counting(stop_after=1)))
    zero(next(tmp_path.glob("cache/*/*.draft/train.npy")), -2000, 2000)
    resumed = contents(prepare(SMALL, 16))
    shutil.rmtree(tmp_path / "cache")
    assert contents(prepare(SMALL, 16)) == resumed


def test_a_chmod_leaves_one_copy_once_the_old_one_is_out_of_use(tmp_path):
    folder = write_dataset(tmp_path / "data")

    def prepared(most=10):
        return prepare([x.cut(range(most)) for x in folder_sources(tmp_path / "data", ())], 16)

    subset = prepared(most=3).parts[0].path
    in_use = prepared()
    for path in folder.iterdir():
        path.chmod(0o600)
    assert contents(prepared()) == contents(in_use)
    del in_use
    assert {subset, *(x.path for x in prepared().parts)} == set(tmp_path.glob("cache/*/*/*.npy"))
