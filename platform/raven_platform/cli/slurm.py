"""Run a `platform` command on all the nodes of a Slurm job. `cluster-slurm.sh` calls this."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

from raven_platform.cli.output import exit_statuses
from raven_platform.environment import configure_environment


def main() -> int:
    configure_environment(on_loopback=False)
    from raven_platform.cluster.slurm import ray_on_allocation  # Ray reads the environment once

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), exit_statuses(), ray_on_allocation() as variables:
        command = [sys.executable, "-P", "-u", "-m", "raven_platform", *sys.argv[1:]]
        with subprocess.Popen(command, env=os.environ | variables) as platform:
            try:
                return platform.wait()
            finally:  # Slurm signals the command too, which is given time to stop in good order
                platform.wait()
    return 128 + signal.SIGTERM


if __name__ == "__main__":
    sys.exit(main())
