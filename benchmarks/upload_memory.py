"""Upload a large file to a slow S3 on loopback, and then kill an upload on its way.

python benchmarks/upload_memory.py [--gib 2] [--megabytes-per-second 40]

It fails if the uploading process ever holds 300 MB, or if the killed one leaves an object.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
from slow_s3 import CREDENTIALS, slow_s3

MOST_BYTES = 300e6
UPLOAD = """
import sys
from raven_reports.store import Folder
uri, name, path = sys.argv[1:]
Folder.at(uri).write_from(name, open(path, "rb"))
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gib", type=float, default=2)
    parser.add_argument("--megabytes-per-second", type=float, default=40)
    options = parser.parse_args()
    size = int(options.gib * 2**30)
    with (
        slow_s3(options.megabytes_per_second * 1e6) as server,
        tempfile.NamedTemporaryFile() as file,
    ):
        file.truncate(size)

        def upload(name: str) -> subprocess.Popen[bytes]:
            command = [sys.executable, "-c", UPLOAD, server.uri, name, file.name]
            return subprocess.Popen(command, env=os.environ | CREDENTIALS | {"no_proxy": "*"})

        started = time.monotonic()
        _, status, usage = os.wait4(upload("whole").pid, 0)
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        n_parts = len(server.parts["/bucket/data/whole"])
        print(
            f"{options.gib:g} GiB in {n_parts} parts and {time.monotonic() - started:.0f} s; "
            f"the process held at most {peak / 1e6:.0f} MB"
        )
        with upload("killed") as killed:
            while server.n_received < 1.25 * size and killed.poll() is None:
                time.sleep(0.05)
            killed.kill()
        print(f"After killing a second upload, the objects are {server.objects}")
    if status or peak > MOST_BYTES or server.objects != {"/bucket/data/whole": size}:
        sys.exit("Failed")


if __name__ == "__main__":
    main()
