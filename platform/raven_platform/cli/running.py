"""`platform sweep` and `platform ablate` on this machine."""

import time

from raven_platform.cli.opening import announce_study, default_profile, mirror_now, ready, resumable
from raven_platform.cli.options import Request
from raven_platform.cli.output import say_facts
from raven_platform.cli.preview import preview
from raven_platform.execution.machine import choose_device, this_machine
from raven_platform.execution.placement import place
from raven_platform.study.study import Study
from raven_platform.workspace import DEFAULT_WORKSPACE, Workspace


def launch_here(request: Request, note: str) -> None:
    started = time.monotonic()
    device = choose_device(request.device)
    study = request.load(request.profile or default_profile(device))
    placement = place(study, [this_machine()], device, request.executor, on_cluster=False)
    announce_study(study, f"this machine{note}, {placement}")
    location = request.where.workspace or DEFAULT_WORKSPACE
    if request.dry_run:
        preview(study, location, placement)
        return
    with resumable():
        work = ready(study)
        workspace = Workspace.create(location)

        from raven_platform.cli.conducting import conduct, raise_if_failed, say_outcome

        if placement.executor == "inline":  # which needs no MLflow; `platform ui` catches it up
            record = conduct(work, workspace, placement)
            say_outcome(record, workspace, started)
        else:
            from raven_platform.tracking.mirror import mirrored_meanwhile

            # The searches of retuned arms are studies of their own.
            prefix = work.study_id if isinstance(study, Study) else ""
            with mirrored_meanwhile(workspace, prefix):
                record = conduct(work, workspace, placement)
            say_outcome(record, workspace, started)
            mirror_now(workspace, prefix)
    say_facts({"MLflow": request.where.command("ui")})
    raise_if_failed(record)
