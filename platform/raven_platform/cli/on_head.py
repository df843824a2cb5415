"""The entry point of a sweep's job on a cluster."""

import os
import time

from raven_platform.cli.conducting import conduct, raise_if_unconfirmed, say_outcome
from raven_platform.cli.opening import checked_sources, prepared_for
from raven_platform.cli.output import exit_statuses
from raven_platform.cluster.jobs import PLAN_VARIABLE, START_MARK
from raven_platform.plan import Plan
from raven_platform.sharing import publish
from raven_platform.workspace import Workspace


def main() -> None:
    started = time.monotonic()
    print(START_MARK, end="")
    plan = Plan.unpacked(os.environ[PLAN_VARIABLE])
    with exit_statuses():
        workspace = Workspace.create(plan.workspace)
        dataset = plan.uploaded or prepared_for(plan.study, checked_sources(plan.study))
        if not plan.uploaded:
            publish(dataset, workspace)
        record = conduct(plan.study, dataset, workspace, plan.placement)
        say_outcome(record, workspace, started)
        raise_if_unconfirmed(record)


if __name__ == "__main__":
    main()
