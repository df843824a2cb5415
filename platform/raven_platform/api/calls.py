"""Give every public function the same manners towards its caller."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

from raven_platform.errors import InputError, suggestion, translated_errors
from raven_platform.execution.resources import Device, choose_device, default_profile
from raven_solvers.solver import PROFILES, Profile

PathLike = str | os.PathLike[str]


@contextmanager
def public_call() -> Iterator[None]:
    """Raise only our two errors, and leave the environment as it was. It also decorates."""
    with patch.dict(os.environ), translated_errors():
        yield


def location_of(workspace: PathLike | None) -> str | None:
    if workspace == "":
        raise InputError("--workspace is empty; give it a value or leave it out")
    return None if workspace is None else os.fspath(workspace)


def profile_of(profile: Profile | None, device: Device | None = None) -> Profile:
    """Return the profile that was asked for, or else the one that suits this machine."""
    if profile not in (None, *PROFILES):
        raise InputError(f"unknown profile {profile}; {suggestion(str(profile), PROFILES)}")
    return profile or default_profile(choose_device(device))


def place_flags(workspace: PathLike | None, cluster: PathLike | None, local: bool) -> list[str]:
    """Return the flags that send a command to the same machines and workspace."""
    words = ["--local"] if local else []
    for flag, value in (("--cluster", cluster), ("--workspace", workspace)):
        words += [flag, os.fspath(value)] if value else []
    return words
