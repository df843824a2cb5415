"""What a study takes of a machine that it shares, and what it puts up with there."""

import io
import os
import sys

import pytest
import torch

from common import ACT3, tiny_flags, tiny_study
from raven_platform import machine
from raven_platform.driver.target import Target
from raven_platform.execution import resources
from raven_platform.execution.resources import Nodes, choose_device, gpu_facts

GIB = 2**30


@pytest.fixture
def cgroups(monkeypatch, tmp_path):
    """Gives the machine 64 cores, and this process the cgroups that a test writes."""
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    monkeypatch.setattr(machine, "_CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "membership")

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return write


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_a_process_that_is_bound_to_one_core_runs_one_trial():
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(before)])
    try:
        assert Target(None, None, "cpu", "").place(tiny_study()).parallel == 1
    finally:
        os.sched_setaffinity(0, before)


@pytest.mark.parametrize(
    "files",
    [
        {
            "membership": "0::/job/step",
            "job/cpu.max": "250000 100000",
            "job/memory.max": GIB,
            "job/step/cpu.max": "max 100000",
            "job/step/memory.max": "max",
        },
        {
            "membership": "4:memory:/job/step\n2:cpu,cpuacct:/job\n1:cpuset:/other",
            "cpu,cpuacct/cpu.cfs_quota_us": -1,
            "cpu,cpuacct/cpu.cfs_period_us": 100000,
            "cpu,cpuacct/job/cpu.cfs_quota_us": 300000,
            "cpu,cpuacct/job/cpu.cfs_period_us": 100000,
            "memory/job/memory.limit_in_bytes": GIB,
            "memory/job/step/memory.limit_in_bytes": 2**63 - 4096,
        },
    ],
    ids=["version 2", "version 1"],
)
def test_the_limits_of_a_cgroup_above_ours_count(cgroups, files):
    cgroups(files)
    assert (machine.cores(), machine.memory()) == (3, GIB)


@pytest.mark.parametrize(("name", "megabytes"), [("NODE", 600), ("CPU", 100)])
def test_what_slurm_grants_counts_where_nothing_enforces_it(cgroups, monkeypatch, name, megabytes):
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "6")
    monkeypatch.setenv(f"SLURM_MEM_PER_{name}", str(megabytes))
    assert (machine.cores(), machine.memory()) == (6, 600 * 2**20)


def test_a_job_that_was_given_no_gpu_takes_none_of_those_it_sees(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    assert (choose_device(None), choose_device("cuda")) == ("cpu", "cuda")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2")
    assert choose_device(None) == "cuda"


@pytest.mark.parametrize(
    ("settings", "gib", "parallel", "wave", "remark"),
    [
        ({}, 256, 30, 4, "4 at a time in the search, since the sampler learns"),
        ({"search.sampler": "random"}, 256, 30, None, ""),
        ({"resources.parallel": 50}, 8, 50, None, ""),
        ({}, 5, 3, None, "3 at a time, to stay within 5.0 GiB"),
        ({}, 1, 1, None, "1 at a time, to stay within 1.0 GiB"),
    ],
)
def test_a_large_machine_is_used_or_the_reason_is_given(settings, gib, parallel, wave, remark):
    study = tiny_study(settings={"confirm.seeds": 30, **settings})
    placement = Target(None, None, "cpu", "").place(study, [Nodes("large", 64, 0, 1, gib * GIB)])
    assert (placement.parallel, placement.wave) == (parallel, wave)
    assert [each[: len(remark)] for each in placement.remarks] == ([remark] if remark else [])


def test_a_gpu_that_cannot_be_used_is_explained_by_its_driver(monkeypatch, tmp_path):
    (tmp_path / "version").write_text(
        "NVRM version: NVIDIA UNIX x86_64 Kernel Module  535.104.05  Sat Aug 19 01:15:15 UTC 2023"
    )
    monkeypatch.setattr(resources, "_DRIVER_VERSION", tmp_path / "version")
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    assert gpu_facts().endswith("a driver for CUDA 13.0, and the NVIDIA driver is 535.104.05")


@pytest.mark.slow
def test_output_that_is_not_utf8_spells_the_symbols_out(platform, unguarded, monkeypatch):
    output = io.TextIOWrapper(io.BytesIO(), "iso-8859-1", write_through=True)
    monkeypatch.setattr(sys, "stdout", output)
    budget = "--trials", 1, "--seeds", 2, "--executor", "inline"
    assert platform("sweep", ACT3, *budget, *tiny_flags())[0] == 0
    text = output.buffer.getvalue().decode("iso-8859-1")
    assert ("tau=" in text, "lambda=" in text, "\\u" in text) == (True, True, False)


def test_a_cache_that_cannot_be_made_is_named_with_the_way_out(platform, monkeypatch, tmp_path):
    (tmp_path / "home").touch()  # root could write to a folder whatever its mode
    monkeypatch.setenv("RAVEN_PLATFORM_CACHE", str(tmp_path / "home/cache"))
    status, output = platform("sweep", ACT3, *tiny_flags())
    assert (status, "set RAVEN_PLATFORM_CACHE to a folder" in output) == (1, True), output
