"""A Ray cluster of several nodes on loopback, held by a process of its own.

That process has a private home with a bootstrap file, so Ray asks no metadata address. The nodes
and their clients are given a web proxy and no exception to it, and must leave it unused.
"""

import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from proxy import recording_proxy, without_proxies


class Nodes:
    def __init__(self, keeper, environment):
        self._keeper, self.environment = keeper, environment
        self.address = self._answer()

    def _answer(self):
        return next(line for line in self._keeper.stdout if line.startswith("=")).strip("=\n")

    def replace_node(self, index):
        """Kill a worker node with all its processes, and start an empty one."""
        print(index, file=self._keeper.stdin, flush=True)
        self._answer()

    def processes(self, *titles):
        found = []
        for process in psutil.Process(self._keeper.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if any(title in " ".join(process.cmdline()[:6]) for title in titles):
                    found.append(process)
        return found


@contextmanager
def cluster(folder, n_workers, cpus, gpus):
    (folder / "home").mkdir(parents=True)
    (folder / "home/ray_bootstrap_config.yaml").write_text("{}")
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as short,  # for socket paths
        recording_proxy() as (proxy, proxied),
    ):
        environment = without_proxies(os.environ) | {
            "http_proxy": proxy,
            # Ray's own services are the concern of whoever starts them. This variable and the
            # scheme of the report's URL keep those from the proxy, and leave a job's requests.
            "grpc_proxy": "",
            "CUDA_VISIBLE_DEVICES": "99",  # Ray wants an id for a declared GPU; no machine has this
            "HOME": str(folder / "home"),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_TMPDIR": short,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "https://127.0.0.1:9/",
            "RAY_raylet_start_wait_time_s": "300",  # a busy machine needs more than 30
            "RAY_worker_niceness": "0",
        }
        command = [sys.executable, __file__, *map(str, (folder, n_workers, cpus, gpus))]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=environment, **pipes) as keeper:
            nodes = Nodes(keeper, environment)
            try:
                yield nodes
            finally:
                _kill(psutil.Process(keeper.pid))
        assert not proxied, proxied


def _kill(root):
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            process.kill()


def _keep(folder, n_workers, cpus, gpus):
    from ray.cluster_utils import Cluster

    small = {"object_store_memory": 100 * 2**20, "node_ip_address": "127.0.0.1"}
    head = {"num_cpus": 0, "include_dashboard": True, "dashboard_port": 0, **small}
    head["dashboard_agent_listen_port"] = 0  # another test's Ray may hold the usual one
    os.environ["RAVEN_PLATFORM_CACHE"] = f"{folder}/head"
    ray = Cluster(initialize_head=True, head_node_args=head | {"dashboard_host": "127.0.0.1"})

    def add():
        os.environ["RAVEN_PLATFORM_CACHE"] = tempfile.mkdtemp(prefix="worker-", dir=folder)
        return ray.add_node(num_cpus=int(cpus), num_gpus=int(gpus), **small)

    workers = [add() for _ in range(int(n_workers))]
    print(f"={ray.address}", flush=True)
    for index in map(int, sys.stdin):
        _kill(psutil.Process(workers[index].all_processes["raylet"][0].process.pid))
        ray.remove_node(workers[index], allow_graceful=False)
        workers[index] = add()
        print("=", flush=True)


if __name__ == "__main__":
    _keep(*sys.argv[1:])
