"""`platform sweep` and `platform ablate`: check the study, and choose where it runs."""

from dataclasses import replace
from functools import cache

from raven_platform.cli.options import Request
from raven_platform.errors import InputError


def launch(request: Request) -> None:
    request = replace(request, load=cache(request.load))
    _check(request)

    from raven_platform.cluster.target import find_clusters

    is_inline = request.executor == "inline"
    if is_inline and request.where.cluster:
        raise InputError("--executor inline runs on this machine; leave out it or --cluster")
    clusters = find_clusters(request.where.cluster, request.where.local or is_inline)
    if clusters and (clusters[0].is_up or request.where.cluster):
        from raven_platform.cli.submitting import launch_on

        launch_on(clusters[0], request)
    else:
        from raven_platform.cli.running import launch_here

        launch_here(request, "".join(f" ({cluster} is down)" for cluster in clusters))


def _check(request: Request) -> None:
    """Learning the default profile takes seconds, so a fault that both have is told first."""
    faults = []
    for profile in ("laptop", "gpu"):
        try:
            request.load(request.profile or profile)
            return
        except InputError as error:
            faults.append(error)
    if len(set(map(str, faults))) == 1:
        raise faults[0]
