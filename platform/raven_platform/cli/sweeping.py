"""`platform sweep`: choose where it runs, and run it on this machine."""

import time

from raven_platform.cli.opening import (
    announce_sweep,
    checked_sources,
    default_profile,
    mirror_now,
    prepared_for,
    resumable,
)
from raven_platform.cli.options import SweepRequest
from raven_platform.cli.output import say_facts
from raven_platform.cluster.target import find_clusters
from raven_platform.execution.placement import place
from raven_platform.study.load import load_study
from raven_platform.workspace import DEFAULT_WORKSPACE, Workspace
from raven_reports.folder import is_uri


def run_sweep(request: SweepRequest) -> None:
    clusters = find_clusters(request.where.cluster, request.where.local)
    if clusters and (clusters[0].is_up or request.where.cluster):
        from raven_platform.cli.submitting import sweep_on

        sweep_on(clusters[0], request)
    else:
        _sweep_here(request, "".join(f" ({cluster} is down)" for cluster in clusters))


def _sweep_here(request: SweepRequest, note: str) -> None:
    from raven_platform.execution.machine import choose_device, this_machine

    started = time.monotonic()
    device = choose_device(request.device)
    study = load_study(request.study, request.profile or default_profile(device), request.options)
    placement = place(study, [this_machine()], device, request.executor, on_cluster=False)
    announce_sweep(study, f"this machine{note}, {placement}")
    if request.dry_run and is_uri(study.data.folder or ""):
        return  # a check would download it
    sources = checked_sources(study)
    if request.dry_run:
        return
    with resumable():
        dataset = prepared_for(study, sources)
        workspace = Workspace.create(request.where.workspace or DEFAULT_WORKSPACE)

        from raven_platform.cli.conducting import conduct, raise_if_unconfirmed, say_outcome
        from raven_platform.tracking.mirror import mirrored_meanwhile

        study_id = study.identify(dataset)
        with mirrored_meanwhile(workspace, study_id):
            record = conduct(study, dataset, workspace, placement)
        say_outcome(record, workspace, started)
        mirror_now(workspace, study_id)
    say_facts({"MLflow": request.where.command("ui")})
    raise_if_unconfirmed(record)
