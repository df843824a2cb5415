"""Run studies as jobs of Ray's Jobs API. A job runs on the head, and outlives its client."""

import json
import logging
import shlex
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from ray.dashboard.utils import get_address_for_submission_client
from ray.exceptions import AuthenticationError
from ray.job_submission import JobDetails, JobSubmissionClient
from ray.util.state import list_nodes
from ray.util.state.common import NodeState

from raven_platform.cluster.discovery import DASHBOARD_PORT, Cluster
from raven_platform.driver.process import LAUNCH_FILE, LAUNCH_PACKAGE, MODULE, Launch
from raven_platform.environment import EVERYWHERE, NODES_VARIABLE, bypass_proxies
from raven_platform.errors import InputError, WorkError
from raven_platform.execution.resources import Nodes
from raven_platform.runs.provenance import SHIPPED_VARIABLE, code_version

_PACKAGES = ("raven_data", "raven_platform", "raven_reports", "raven_solvers")
_STUDY, _KEY = "raven_platform.study", "raven_platform.key"
_SECONDS_BETWEEN_POLLS = 2
# A program for the head. A path that leads through a file may name a folder inside an archive.
HAS_FOLDER = (
    "import os, pathlib, sys; path = pathlib.Path(os.path.expanduser(sys.argv[1])); "
    "sys.exit(not (os.path.exists(path) or any(map(os.path.isfile, path.parents))))"
)


@contextmanager
def connected(cluster: Cluster) -> Iterator["Jobs"]:
    if not cluster.is_up:
        raise InputError(f"{cluster} is down; start it with `ray up {cluster.path}`")
    with ExitStack() as stack:
        for logger in map(logging.getLogger, ("ray", "ray.dashboard.modules.dashboard_sdk")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        address = cluster.address or ""
        if cluster.head:
            address = f"http://127.0.0.1:{stack.enter_context(cluster.head.tunnel(DASHBOARD_PORT))}"
        try:
            _knock(address)
            # Given the address of Ray itself, only the cluster can tell where its Jobs API is.
            address = get_address_for_submission_client(address)
            bypass_proxies([urlsplit(address).hostname or ""])
            client = JobSubmissionClient(address)
        except (OSError, ValueError, RuntimeError, AuthenticationError) as error:
            raise WorkError(
                f"Ray does not answer on {cluster}: {error}\n"
                "Mend that, or use --local to work on this machine."
            ) from error
        # A Slurm job's nodes share our environment, but a .bashrc may put another Python first.
        yield Jobs(client, sys.executable if cluster.slurm_job else "python")


def _knock(address: str) -> None:
    """Fail at once on a dead address, which Ray would try for minutes."""
    parts = urlsplit(address if "://" in address else f"//{address}")
    if parts.port and parts.scheme not in ("http", "https"):
        socket.create_connection((parts.hostname, parts.port), timeout=10).close()


class Jobs:
    """Submits, finds, follows and stops our jobs on one cluster."""

    def __init__(self, client: JobSubmissionClient, python: str) -> None:
        self._client, self._python = client, python

    def live_nodes(self) -> list[Nodes]:
        """Return the nodes that are up and may take trials."""
        return [
            Nodes(f"node {node.node_ip}", int(cpus), int(node.resources_total.get("GPU", 0)))
            for node in self._nodes()
            if node.state == "ALIVE" and (cpus := node.resources_total.get("CPU"))
        ]

    def _nodes(self) -> list[NodeState]:
        # Ray takes dead nodes that its own filter leaves out for missing output, and raises.
        return list_nodes(self._client.get_address(), limit=10_000, raise_on_missing_output=False)

    def running(self) -> dict[str, str]:
        """Return the name of each unfinished job's study, by the job's id."""
        return {job: tags[_STUDY] for job, tags in self._unfinished()}

    def find(self, launch: Launch) -> str | None:
        return next((job for job, tags in self._unfinished() if tags[_KEY] == launch.key), None)

    def _unfinished(self) -> Iterator[tuple[str, dict[str, str]]]:
        for job in self._client.list_jobs():
            tags = job.metadata or {}
            if job.submission_id and _KEY in tags and not job.status.is_terminal():
                yield job.submission_id, tags

    def submit(self, launch: Launch) -> str:
        try:
            with TemporaryDirectory() as folder:
                (package := Path(folder, LAUNCH_PACKAGE)).mkdir()
                (package / LAUNCH_FILE).write_text(launch.packed())
                return self._submit(launch, package)
        except (OSError, RuntimeError) as error:
            raise WorkError(f"the cluster did not take the job: {error}") from error

    def _submit(self, launch: Launch, package: Path) -> str:
        variables = {SHIPPED_VARIABLE: json.dumps(code_version())}
        addresses = {node.node_ip for node in self._nodes() if node.state == "ALIVE"}
        variables[NODES_VARIABLE] = ",".join(sorted(addresses))
        return self._client.submit_job(
            entrypoint=shlex.join([self._python, "-P", "-u", "-m", MODULE, LAUNCH_PACKAGE]),
            runtime_env={
                "py_modules": [*(str(files(each)) for each in _PACKAGES), str(package)],
                "excludes": ["__pycache__"],
                "env_vars": EVERYWHERE | variables,
                # Each node has a no_proxy of its own, which a variable of the job would replace.
                "worker_process_setup_hook": "raven_platform.environment.bypass_proxies",
            },
            metadata={_STUDY: launch.study.name, _KEY: launch.key},
        )

    def has_folder(self, path: str) -> bool:
        """Ask the head, by a job of one command, whether it has this folder or archive."""
        job = self._client.submit_job(
            entrypoint=shlex.join([self._python, "-P", "-c", HAS_FOLDER, path])
        )
        status = self._wait_for(job).driver_exit_code
        if status not in (0, 1):
            raise WorkError(f"the head could not look for {path}: {self._details(job).message}")
        return status == 0

    def follow(self, job: str) -> Iterator[list[str]]:
        """Yield the job's whole lines from its start, a few at a time or none, until it ends."""
        n_shown, ended = 0, False
        while not ended:
            time.sleep(_SECONDS_BETWEEN_POLLS)
            ended = self._details(job).status.is_terminal()
            *lines, _ = self._client.get_job_logs(job).split("\n")
            yield lines[n_shown:]
            n_shown = len(lines)
        if (details := self._details(job)).status == "STOPPED":
            raise WorkError("the job was stopped. Repeat the command to go on.")
        if details.driver_exit_code not in (0, 1):
            yield [(details.message or "").partition(", last available logs")[0]]

    def stop(self, job: str) -> None:
        self._client.stop_job(job)
        self._wait_for(job)

    def _wait_for(self, job: str) -> JobDetails:
        while not (details := self._details(job)).status.is_terminal():
            time.sleep(_SECONDS_BETWEEN_POLLS / 4)
        return details

    def _details(self, job: str) -> JobDetails:
        return self._client.get_job_info(job)
