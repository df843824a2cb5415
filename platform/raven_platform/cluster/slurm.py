"""Start Ray on the nodes of a Slurm job. Run as a module, it joins one node to the first."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from tempfile import mkdtemp

import ray

from raven_platform import machine
from raven_platform.cluster.discovery import SLURM_VARIABLE
from raven_platform.errors import InputError, WorkError
from raven_platform.execution.ray_internals import OBJECT_STORE_BYTES, start_head_for_jobs, stop_ray
from raven_platform.workspace.scratch import Scratch, note_session

_SECONDS_TO_JOIN = 600
# Other jobs may have a Ray on the same node, so the system chooses every port.
_PORTS = "dashboard-agent-listen-port", "min-worker-port", "max-worker-port"


@contextmanager
def ray_on_allocation() -> Iterator[dict[str, str]]:
    """Yield the variables with which `platform` uses all the job's nodes, and no other cluster."""
    if not (job := os.environ.get("SLURM_JOB_ID")):
        raise InputError("this is no Slurm job; submit it with `sbatch cluster-slurm.sh …`")
    n_nodes = int(os.environ["SLURM_JOB_NUM_NODES"])
    if n_nodes == 1:  # the command's own Ray keeps to loopback
        yield {"RAY_ADDRESS": "local"}
        return
    with _private_folder() as folder, Scratch() as scratch, ExitStack() as stack:
        stack.callback(stop_ray)
        cpus, gpus = _granted()
        head = start_head_for_jobs(scratch, folder, num_cpus=cpus, num_gpus=gpus)
        command = [*_srun(n_nodes - 1), sys.executable, "-P", "-m", __name__, head["gcs_address"]]
        others = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE))
        deadline = time.monotonic() + _SECONDS_TO_JOIN
        while (n_alive := sum(node["Alive"] for node in ray.nodes())) < n_nodes:
            if others.poll() is not None or time.monotonic() > deadline:
                raise WorkError(f"only {n_alive} of the job's {n_nodes} nodes have joined Ray")
            time.sleep(1)
        yield {"RAY_ADDRESS": f"http://{head.dashboard_url}", SLURM_VARIABLE: job}


@contextmanager
def _private_folder() -> Iterator[str]:
    """Yield a temporary folder for Ray, since the usual one may hold another user's address.

    It is not in TMPDIR, which may be too long for the paths of sockets. A cancelled `srun` kills
    its tasks at once, so the folder is noted as a session, which the node's next launch deletes.
    """
    with Scratch() as scratch:
        # `Scratch` deletes a noted folder only if its name has this prefix.
        note_session(scratch, folder := mkdtemp(prefix="session_", dir="/tmp"))
        yield folder


def _srun(n_nodes: int) -> list[str]:
    """Return the command that starts one task, with all its cores, on each node but this one."""
    return [
        "srun",
        f"--nodes={n_nodes}",
        f"--ntasks={n_nodes}",
        f"--exclude={os.environ['SLURMD_NODENAME']}",
        "--whole",
        "--export=ALL",  # Ray's token goes in the environment, which other users cannot read
        "--kill-on-bad-exit=0",  # the trials of a lost node go on elsewhere
    ]


def _granted() -> tuple[int, int | None]:
    """Return this node's cores and GPUs. Ray counts the GPUs itself if it is given None."""
    return machine.cores(), 0 if machine.is_denied_gpus() else None


def _join(address: str) -> None:
    """Keep a node of Ray running until the first node closes our input."""
    cpus, gpus = _granted()
    options = {"address": address, "num-cpus": cpus, "num-gpus": gpus}
    options |= {"object-store-memory": OBJECT_STORE_BYTES, **dict.fromkeys(_PORTS, 0)}
    flags = [f"--{name}={value}" for name, value in options.items() if value is not None]
    command = [sys.executable, "-P", "-m", "ray.scripts.scripts", "start", "--block", *flags]
    with _private_folder() as folder:
        node = subprocess.Popen(
            [*command, f"--temp-dir={folder}"],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
        )

        def end_with_input() -> None:
            os.read(sys.stdin.fileno(), 1)
            node.terminate()

        threading.Thread(target=end_with_input, daemon=True).start()
        node.wait()


if __name__ == "__main__":
    _join(sys.argv[1])
