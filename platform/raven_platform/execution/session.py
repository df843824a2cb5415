"""A driver's time with Ray: its own on this machine, or that of the cluster it runs on."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import ray

from raven_platform.execution.local_ray import start_local_ray
from raven_platform.execution.placement import Placement


@contextmanager
def ray_session(placement: Placement) -> Iterator[Path]:
    """Yields a scratch folder that lasts as long as the session."""
    with tempfile.TemporaryDirectory(prefix="raven-platform-", ignore_cleanup_errors=True) as name:
        try:
            if placement.on_cluster:
                ray.init(address="auto", log_to_driver=False, logging_level=logging.CRITICAL)
            else:
                start_local_ray(placement, Path(name))
            yield Path(name)
        finally:
            ray.shutdown(wait_for_processes=True)
