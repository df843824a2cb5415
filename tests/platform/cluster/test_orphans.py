import time

import ray

from raven_platform.execution.ray_internals import free_orphaned_reservations, start_local_ray
from raven_platform.execution.resources import Placement


def test_only_a_dead_controllers_reservation_is_freed(tmp_path):
    placement = Placement(executor="actor", cpus=1, gpus=0, workers=1, parallel=3, on_cluster=False)
    start_local_ray(placement, tmp_path)
    try:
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
    finally:
        ray.shutdown(wait_for_processes=True)
