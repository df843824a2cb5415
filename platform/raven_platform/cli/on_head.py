"""The entry point of a study's job on a cluster."""

import os
import time

from raven_platform.cli.conducting import conduct, raise_if_failed, say_outcome
from raven_platform.cli.opening import ready
from raven_platform.cli.output import exit_statuses
from raven_platform.cluster.jobs import PLAN_VARIABLE, START_MARK
from raven_platform.plan import Plan
from raven_platform.proxies import bypass_proxies
from raven_platform.sharing import publish
from raven_platform.workspace import Workspace


def main() -> None:
    started = time.monotonic()
    bypass_proxies()
    print(START_MARK, end="")
    plan = Plan.unpacked(os.environ[PLAN_VARIABLE])
    with exit_statuses():
        workspace = Workspace.create(plan.workspace)
        work = plan.uploaded or ready(plan.study)
        if not plan.uploaded:
            for dataset in work.datasets:
                publish(dataset, workspace)
        record = conduct(work, workspace, plan.placement)
        say_outcome(record, workspace, started)
        raise_if_failed(record)


if __name__ == "__main__":
    main()
