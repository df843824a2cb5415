"""A sweep through `cluster-slurm.sh` on a real Slurm, which is cancelled, and later requeued.

Run it with `make test-slurm`, as root, with Debian's slurmctld, slurmd, slurm-client and munge
installed beside what `lab.py` needs. Nothing in it has a route off this machine.
"""

import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

import torch

from common import REPOSITORY, assert_as_if_undisturbed, stored_runs, table, tiny_flags
from hosts import ADDRESSES, behind_proxy, processes_on, run, run_isolated, start_hosts
from processes import PATIENCE
from raven_platform.workspace.workspace import Workspace
from raven_reports.store import Folder

WORKERS = "worker1", "worker2"
N_STEPS, N_TRIALS, N_SEEDS = 600, 4, 2
SETTINGS = {"train.steps": N_STEPS, "search.min_survivors": 1, "confirm.candidates": 1}
SWEEP = ["sweep", "act3", "--trials", N_TRIALS, "--seeds", N_SEEDS, *tiny_flags(SETTINGS)]
# Nothing binds a job to its cores here, so the study must heed what it was granted.
CONFIGURATION = """
ClusterName=test
SlurmctldHost=head
SlurmUser=root
AuthInfo=cred_expire=10
StateSaveLocation=/tmp/slurm-state
SlurmdSpoolDir=/tmp/slurm-spool
SlurmctldPidFile=/tmp/slurmctld.pid
SlurmdPidFile=/tmp/slurmd.pid
SlurmctldLogFile=/tmp/slurm.log
SlurmdLogFile=/tmp/slurm.log
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
NodeName=worker[1-2] CPUs=4 RealMemory=16000
PartitionName=all Nodes=ALL Default=YES State=UP
"""


class Slurm:
    """Starts the daemons, and runs commands as a user does, from the shared folder."""

    def __init__(self, root):
        self.root = root
        (root / "slurm.conf").write_text(CONFIGURATION)
        (root / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")  # v2 would want systemd
        Path("/run/munge").mkdir()  # all hosts have this /run, and so one munged
        run("/usr/sbin/mungekey", "--create", f"--keyfile={root}/munge.key")
        files = (f"--{name}-file={root}/munge.{name}" for name in ("key", "log", "seed"))
        run("/usr/sbin/munged", "--force", *files)
        self.call("/usr/sbin/slurmctld")
        for name in WORKERS:
            self.call("/usr/sbin/slurmd", host=name)

    def call(self, *words, host="head"):
        variables = {
            "SLURM_CONF": self.root / "slurm.conf",
            "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin",
            "PYTHONPATH": os.environ["PYTHONPATH"],
        }
        command = ["env", *(f"{name}={each}" for name, each in variables.items()), *map(str, words)]
        line = f"cd {self.root}/shared && {shlex.join(command)}"
        options = "-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null", "-oLogLevel=ERROR"
        ssh = ["ssh", "-i", self.root / "key", *options, ADDRESSES[host], line]
        return subprocess.check_output(ssh, text=True).strip()

    def submit(self, n_nodes, *words):
        options = "--parsable", f"--nodes={n_nodes}", "--cpus-per-task=1"
        return self.call("sbatch", *options, REPOSITORY / "cluster-slurm.sh", *words)

    def log(self, job):
        return (self.root / f"nfs/slurm-{job}.out").read_text()

    def until(self, job, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert self.is_queued(job) or condition(), self.log(job)
            assert time.monotonic() < deadline, self.log(job)
            time.sleep(1)

    def is_queued(self, job):
        return bool(self.call("squeue", "--noheader", "--jobs", job))

    def ending(self, job):
        """Wait for the job's end, print its log, and return what Slurm says of it."""
        self.until(job, lambda: not self.is_queued(job))
        print(self.log(job))
        return self.call("scontrol", "show", "job", job).split()


def raylets():
    found = (each for name in WORKERS for each in processes_on(name))
    return [process for process, title in found if title.split()[0].endswith("/raylet")]


def use_slurm(root):
    slurm, workspace = Slurm(root), Workspace(Folder.at(f"{root}/nfs/workspace"))

    def is_midway(n_complete):
        steps = [run.steps for run in stored_runs(workspace)]
        return steps.count(N_STEPS) >= n_complete and any(0 < x < N_STEPS / 2 for x in steps)

    alone = slurm.submit(1, *SWEEP, "--dry-run")
    assert "ExitCode=0:0" in slurm.ending(alone)
    assert slurm.log(alone).startswith("Runs on  this machine, 1 at a time")

    # As if another user's Ray had left it. Root could write to a file whatever its mode.
    for name in WORKERS:
        (root / name / "tmp/ray/ray_current_cluster").mkdir(parents=True)
    cancelled = slurm.submit(2, *SWEEP)
    slurm.until(cancelled, lambda: is_midway(1))
    (token,) = {each.environ()["RAY_AUTH_TOKEN"] for each in raylets()}
    assert [each.environ()["RAY_AUTH_MODE"] for each in raylets()] == ["token"] * 2
    assert not any(token in title for name in WORKERS for _, title in processes_on(name))
    assert len(list(root.glob("worker?/tmp/session_*"))) == 2
    slurm.call("scancel", cancelled)
    assert "JobState=CANCELLED" in slurm.ending(cancelled)
    assert f"Slurm job {cancelled}, 2 at a time" in slurm.log(cancelled)
    assert raylets() == []
    trials, metrics = table(workspace, "trials"), table(workspace, "metrics")
    assert set(trials.state) == {"complete", "running"}

    job = slurm.submit(2, *SWEEP)
    slurm.until(job, lambda: is_midway(N_TRIALS))
    slurm.call("scancel", "--batch", "--signal=USR1", job)  # as before the time limit
    assert {"JobState=COMPLETED", "Restarts=1", "ExitCode=0:0"} <= set(slurm.ending(job))

    assert list(root.glob("worker?/tmp/session_*")) == []  # nor those of the killed jobs

    final, runs = table(workspace, "trials"), stored_runs(workspace)
    assert list(final.state) == ["complete"] * (N_TRIALS + N_SEEDS)
    assert sorted(final.run_id) == [run.run_id for run in runs]
    assert len(trials.merge(final, on=["phase", "number", "run_id"])) == len(trials)
    # A step that was trained again would bear a later time.
    assert len(metrics.merge(table(workspace, "metrics"))) == len(metrics)
    assert {run.host for run in runs} == set(WORKERS)
    assert list(table(workspace, "evaluations").split).count("test") == N_SEEDS
    torch.set_num_threads(1)
    assert_as_if_undisturbed(workspace, runs, root)


def main(root):
    os.environ["XDG_CACHE_HOME"] = f"{root}/cache"
    start_hosts(root)
    with behind_proxy(root) as proxied:
        use_slurm(root)
    assert not proxied, proxied
    print("Passed")


if __name__ == "__main__":
    run_isolated(main)
