"""What a driver watches for in Ray: reservations that were left, and workers that never come."""

import inspect
import json
import time
from dataclasses import asdict, replace
from pathlib import Path
from unittest.mock import patch

import psutil
import pytest
import ray
from ray._private.node import Node
from ray._private.ray_constants import DEBUG_AUTOSCALING_STATUS, DEFAULT_DASHBOARD_AGENT_LISTEN_PORT
from ray.autoscaler._private.autoscaler import AutoscalerSummary
from ray.autoscaler._private.node_provider_availability_tracker import (
    NodeProviderAvailabilityTracker,
)
from ray.autoscaler.node_launch_exception import NodeLaunchException
from ray.experimental.internal_kv import _internal_kv_put

from raven_platform.errors import WorkError
from raven_platform.execution import waiting
from raven_platform.execution.ray_internals import (
    free_orphaned_reservations,
    start_local_ray,
    stop_ray,
)
from raven_platform.execution.resources import Placement
from raven_platform.execution.workers import own_group_config
from raven_platform.workspace.scratch import Scratch

PLACEMENT = Placement(executor="actor", cpus=1, gpus=0, workers=1, parallel=3, on_cluster=False)


@pytest.fixture(scope="module", autouse=True)
def sessions(tmp_path_factory):
    """Starts Ray, whose first attempt misses its deadline. Yields each attempt's folder."""
    start, folders = Node.start_ray_processes, []

    def start_late(node):
        folders.append(Path(node.get_session_dir_path()))
        if len(folders) == 1:
            raise Exception("The current node timed out during startup.")
        start(node)

    with Scratch() as scratch:
        with patch.object(Node, "start_ray_processes", start_late):
            start_local_ray(PLACEMENT, scratch)
        yield folders
        stop_ray()


def test_a_start_that_comes_too_late_is_cleared_away_and_made_again(sessions):
    assert "timed out during startup" in inspect.getsource(Node.__init__)
    assert [each.exists() for each in sessions] == [False, True]
    commands = [" ".join(each.cmdline()) for each in psutil.Process().children(recursive=True)]
    assert [any(each.name in command for command in commands) for each in sessions] == [False, True]


def test_jobs_are_not_taken_at_the_port_that_any_other_ray_wants():
    (node,) = ray.nodes()
    assert node["DashboardAgentListenPort"] not in (0, DEFAULT_DASHBOARD_AGENT_LISTEN_PORT)


def test_only_a_dead_controllers_reservation_is_freed():
    actors = [
        ray.remote(num_cpus=0)(
            type(name, (), {"reserve": lambda _: ray.util.placement_group([{"CPU": 1}])})
        ).remote()
        for name in ("TrainController", "TrainController", "Other")
    ]
    groups = ray.get([actor.reserve.remote() for actor in actors])
    assert all(group.wait(60) for group in groups)
    for actor in actors[:0:-1]:
        ray.kill(actor)

    def states():
        return [ray.util.placement_group_table(group)["state"] for group in groups]

    assert states() == ["CREATED"] * 3
    for _ in range(100):
        free_orphaned_reservations()
        if "REMOVED" in states():
            break
        time.sleep(0.2)
    assert states() == ["CREATED", "REMOVED", "CREATED"]


def test_workers_that_cannot_start_are_given_up_with_the_autoscalers_causes(monkeypatch):
    monkeypatch.setattr(waiting, "_SECONDS_BETWEEN_LOOKS", 0)
    tracker = NodeProviderAvailabilityTracker()
    refusal = NodeLaunchException("VcpuLimitExceeded", "Your limit is 0.", None)
    tracker.update_node_availability("gpu", int(time.time()), refusal)
    summary = AutoscalerSummary({}, None, [], {}, [], tracker.summary())
    _internal_kv_put(DEBUG_AUTOSCALING_STATUS, json.dumps({"autoscaler_report": asdict(summary)}))

    def watched(placement):
        said = []
        watch = waiting.WorkerWatch(placement, 1e-9, lambda event: said.append(event.text))
        watch()
        return watch, said

    watch, said = watched(PLACEMENT)
    assert said[0] == "Workers of type gpu were refused (VcpuLimitExceeded): Your limit is 0."
    watch()  # the study goes on with the workers that it has
    assert len(said) == 1

    watch, said = watched(replace(PLACEMENT, gpus=1))
    assert said[1].startswith("Waiting for workers")
    with pytest.raises(WorkError, match=r"(?s)no worker with 1 CPU and 1 GPU.*Your limit is 0"):
        watch()


def test_the_workers_of_a_team_on_one_machine_see_each_others_gpus():
    assert own_group_config().backend_cls().share_cuda_visible_devices
