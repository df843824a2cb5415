"""Which code ran, and where. Recorded with each run, but no part of its name."""

import json
import shutil
import socket
import subprocess
from functools import cache
from importlib.metadata import distribution
from pathlib import Path


@cache
def provenance() -> dict[str, str | None]:
    installed = distribution("raven-platform")
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    commit = origin.get("vcs_info", {}).get("commit_id")
    if origin.get("dir_info", {}).get("editable") and shutil.which("git"):
        command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        described = subprocess.run(
            command, cwd=Path(__file__).parent, capture_output=True, text=True, check=False
        )
        commit = described.stdout.strip() or None
    return {"host": socket.gethostname(), "version": installed.version, "commit": commit}
