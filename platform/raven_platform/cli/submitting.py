"""`platform sweep`, `ablate` and `stop` on a cluster."""

import os
import re
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from raven_platform.cli.opening import (
    announce_study,
    default_profile,
    mirror_now,
    ready,
)
from raven_platform.cli.options import Request, Where
from raven_platform.cli.output import console, errors, say, say_facts
from raven_platform.cli.preview import preview
from raven_platform.cluster.jobs import Jobs, connected
from raven_platform.cluster.storage import Storage
from raven_platform.cluster.target import Cluster, find_clusters
from raven_platform.errors import InputError, WorkError, suggestion
from raven_platform.execution.placement import place
from raven_platform.plan import Plan, Ready
from raven_platform.study.ablation import Ablation
from raven_platform.study.study import Study
from raven_platform.tracking.mirror import mirrored_meanwhile
from raven_platform.workspace import Workspace
from raven_reports.store.folder import Folder, is_uri

_SECONDS_BETWEEN_COPIES = 30
_WAITING = "Waiting for workers to join; on a cloud that can take ten minutes."


def launch_on(cluster: Cluster, request: Request) -> None:
    with ExitStack() as stack:

        @cache
        def jobs() -> Jobs:
            return stack.enter_context(connected(cluster))

        nodes = cluster.file.nodes() if cluster.file else jobs().live_nodes()
        device = request.device or ("cuda" if any(kind.gpus for kind in nodes) else "cpu")
        profile = request.profile or default_profile(device)
        study = request.load(profile)
        place_on = partial(place, study, device=device, executor=request.executor, on_cluster=True)
        storage = Storage.of(cluster, request.where.workspace)
        plan = Plan(study, place_on(nodes), storage.location)
        announce_study(study, f"{cluster}, {plan.placement}", Results=storage.location)
        is_here = any(map(_is_here, study.folders))
        if request.dry_run:
            if is_here or not study.folders:
                preview(study, storage.here, plan.placement)
            return

        def has_workers() -> bool:
            live = jobs().live_nodes()
            try:
                return bool(place_on(live))
            except InputError:
                if len(live) >= sum(kind.count for kind in nodes):
                    raise  # no more will come, and they are less than was declared
                return False

        waiting = "" if has_workers() else f" {_WAITING}"
        storage.check()
        if is_here:
            plan = replace(plan, uploaded=_uploaded(study, storage))
        if job := jobs().find(plan):
            say(f"\nAttached to job {job}.")
        else:
            job = jobs().submit(plan)
            say(f"\nStarted job {job}. It goes on if you close this.{waiting}")
        status = _follow(jobs(), job, storage, request.where, has_workers)
    sys.exit(status)


def _is_here(folder: str) -> bool:
    if is_uri(folder):
        return False
    # Only an absolute path can be meant for the cluster.
    return Path(os.path.expanduser(folder)).exists() or not folder.startswith(("/", "~"))


def _uploaded(study: Study | Ablation, storage: Storage) -> Ready:
    work = ready(study)
    with console.status("Uploading the prepared data"):
        for dataset in work.datasets:
            storage.upload(dataset)
    return work


def _follow(
    jobs: Jobs, job: str, storage: Storage, where: Where, has_workers: Callable[[], bool]
) -> int:
    """Show the job's output. MLflow lives on this side, so its mirror is fed from here."""
    workspace = Workspace(Folder.at(storage.here))
    going_on = (
        "The job goes on. Repeat the command to follow it, "
        f"or end it with `{replace(where, workspace=None).command('stop')}`."
    )
    copied = time.monotonic()
    try:
        with mirrored_meanwhile(workspace, ""):
            for text in jobs.follow(job):
                print(text, end="", flush=True)
                if time.monotonic() - copied > _SECONDS_BETWEEN_COPIES:
                    with suppress(WorkError):  # there may be no results yet
                        storage.refresh()
                    if not has_workers():
                        say(_WAITING)
                    copied = time.monotonic()
    except InputError:
        jobs.stop(job)
        raise
    except KeyboardInterrupt:
        errors.print(f"\n{going_on}")
        raise
    except (OSError, RuntimeError) as error:
        raise WorkError(f"the connection to the cluster broke ({error}).\n{going_on}") from error
    status = jobs.exit_status(job)
    if status == 0:
        storage.refresh()
        mirror_now(workspace, "")
        copy = {"Copy": f"{workspace.results.folder}"} if storage.is_copy else {}
        tables = f"{where.command('report')} --out DIR"
        say_facts({**copy, "Tables": tables, "MLflow": where.command("ui")})
    return status


def run_stop(study: str | None, file: str | None) -> None:
    clusters = [each for each in find_clusters(file, local=False) if each.is_up]
    if not clusters:
        raise InputError("no cluster is up. A study on this machine stops with Ctrl-C.")
    with connected(clusters[0]) as jobs:
        running = jobs.running()
        name = study and re.sub(r"\.ya?ml$", "", Path(study).name)
        chosen = [job for job in running if name in (None, running[job])]
        if not running:
            say(f"No study is running on {clusters[0]}.")
        elif study is None and len(running) > 1:
            raise InputError(
                f"several studies are running; name one: {', '.join(running.values())}"
            )
        elif study is not None and not chosen:
            raise InputError(f"{study} is not running; {suggestion(study, running.values())}")
        for job in chosen:
            jobs.stop(job)
            say(f"Stopped {running[job]}. Repeat its command to go on.")
