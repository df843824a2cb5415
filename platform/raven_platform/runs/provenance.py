"""Say which code ran, and where. This is recorded with each run, but is no part of its name."""

import json
import os
import shutil
import subprocess
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

# Code that was shipped to a cluster is not the code installed there, so it brings its own record.
SHIPPED_VARIABLE = "RAVEN_PLATFORM_SHIPPED"


@cache
def code_version() -> dict[str, Any]:
    if shipped := os.environ.get(SHIPPED_VARIABLE):
        return dict(json.loads(shipped))
    installed = distribution("raven-platform")
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    commit = origin.get("vcs_info", {}).get("commit_id")
    if origin.get("dir_info", {}).get("editable") and shutil.which("git"):
        command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        described = subprocess.run(
            command, cwd=Path(__file__).parent, capture_output=True, text=True, check=False
        )
        commit = described.stdout.strip() or None
    return {"version": installed.version, "commit": commit}
