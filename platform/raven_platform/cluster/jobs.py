"""Sweeps as jobs of Ray's Jobs API. A job runs on the head, and outlives whoever submitted it."""

import json
import logging
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.resources import files
from urllib.parse import urlsplit

from ray.dashboard.utils import get_address_for_submission_client
from ray.exceptions import AuthenticationError
from ray.job_submission import JobDetails, JobSubmissionClient
from ray.util.state import list_nodes
from ray.util.state.common import NodeState

from raven_platform.cluster.target import DASHBOARD_PORT, Cluster
from raven_platform.environment import EVERYWHERE
from raven_platform.errors import InputError, WorkError
from raven_platform.execution.placement import Nodes
from raven_platform.plan import Plan
from raven_platform.provenance import SHIPPED_VARIABLE, code_version
from raven_platform.proxies import NODES_VARIABLE, bypass_proxies

PLAN_VARIABLE = "RAVEN_PLATFORM_PLAN"
START_MARK = "raven-platform job started\n"  # Ray's own lines come before it in a job's log

_PACKAGES = ("raven_data", "raven_platform", "raven_reports", "raven_solvers")
_STUDY, _KEY = "raven_platform.study", "raven_platform.key"
_SECONDS_BETWEEN_POLLS = 2


@contextmanager
def connected(cluster: Cluster) -> Iterator["Jobs"]:
    if not cluster.is_up:
        raise InputError(f"{cluster} is down; start it with `ray up {cluster.path}`")
    logging.getLogger("ray").setLevel(logging.CRITICAL)
    logging.getLogger("ray.dashboard.modules.dashboard_sdk").setLevel(logging.CRITICAL)
    with ExitStack() as stack:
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
        yield Jobs(client)


def _knock(address: str) -> None:
    """Ray would try a dead address for minutes."""
    parts = urlsplit(address if "://" in address else f"//{address}")
    if parts.port and parts.scheme not in ("http", "https"):
        socket.create_connection((parts.hostname, parts.port), timeout=10).close()


class Jobs:
    def __init__(self, client: JobSubmissionClient) -> None:
        self._client = client

    def live_nodes(self) -> list[Nodes]:
        """Those that may take trials."""
        return [
            Nodes(f"node {node.node_ip}", int(cpus), int(node.resources_total.get("GPU", 0)))
            for node in self._nodes()
            if node.state == "ALIVE" and (cpus := node.resources_total.get("CPU"))
        ]

    def _nodes(self) -> list[NodeState]:
        # Ray takes dead nodes that its own filter leaves out for missing output, and raises.
        return list_nodes(self._client.get_address(), limit=10_000, raise_on_missing_output=False)

    def running(self) -> dict[str, str]:
        """The name of each job's study, by the job's id."""
        return {job: tags[_STUDY] for job, tags in self._unfinished()}

    def find(self, plan: Plan) -> str | None:
        return next((job for job, tags in self._unfinished() if tags[_KEY] == plan.key), None)

    def _unfinished(self) -> Iterator[tuple[str, dict[str, str]]]:
        for job in self._client.list_jobs():
            tags = job.metadata or {}
            if job.submission_id and _KEY in tags and not job.status.is_terminal():
                yield job.submission_id, tags

    def submit(self, plan: Plan) -> str:
        try:
            return self._submit(plan)
        except (OSError, RuntimeError) as error:
            raise WorkError(f"the cluster did not take the job: {error}") from error

    def _submit(self, plan: Plan) -> str:
        variables = {SHIPPED_VARIABLE: json.dumps(code_version()), PLAN_VARIABLE: plan.packed()}
        addresses = {node.node_ip for node in self._nodes() if node.state == "ALIVE"}
        variables[NODES_VARIABLE] = ",".join(sorted(addresses))
        return self._client.submit_job(
            entrypoint="python -P -u -m raven_platform.cli.on_head",
            runtime_env={
                "py_modules": [str(files(package)) for package in _PACKAGES],
                "excludes": ["__pycache__"],
                "env_vars": EVERYWHERE | variables,
                # Each node has a no_proxy of its own, which a variable of the job would replace.
                "worker_process_setup_hook": "raven_platform.proxies.bypass_proxies",
            },
            metadata={_STUDY: plan.study.name, _KEY: plan.key},
        )

    def follow(self, job: str) -> Iterator[str]:
        """The job's output from its start, piece by piece until it ends. Pieces may be empty."""
        n_shown, ended = 0, False
        while not ended:
            time.sleep(_SECONDS_BETWEEN_POLLS)
            ended = self._details(job).status.is_terminal()
            before, mark, after = self._client.get_job_logs(job).partition(START_MARK)
            text = after if mark or not ended else before
            yield text[n_shown:]
            n_shown = len(text)

    def exit_status(self, job: str) -> int:
        details = self._details(job)
        if details.status == "STOPPED":
            raise WorkError("the job was stopped. Repeat the command to go on.")
        if details.driver_exit_code not in (0, 1, 2):
            cause = (details.message or "").partition(", last available logs")[0]
            raise WorkError(f"the job's driver was lost ({cause}). Repeat the command to go on.")
        return details.driver_exit_code

    def stop(self, job: str) -> None:
        self._client.stop_job(job)
        while not self._details(job).status.is_terminal():
            time.sleep(_SECONDS_BETWEEN_POLLS / 4)

    def _details(self, job: str) -> JobDetails:
        return self._client.get_job_info(job)
