"""Tell whether a model has the size that its profile gives it.

Reports cannot import the solvers, so sizes.csv repeats those settings of the presets that decide a
model's size. A test keeps it current.
"""

import csv
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any


def is_resized(solver: str, profile: str, settings: Mapping[str, Any]) -> bool | None:
    """Tell whether the settings give a model another size than its profile does.

    Return None for a plug-in, because no profile gives it a size.
    """
    sizes = profile_sizes().get((solver, profile))
    return None if sizes is None else any(settings.get(key, x) != x for key, x in sizes.items())


@cache
def profile_sizes() -> dict[tuple[str, str], dict[str, int]]:
    """Return the settings that decide the size, by solver and profile."""
    lines = (
        (files("raven_reports.published") / "sizes.csv").read_text(encoding="utf-8").splitlines()
    )
    return {
        (row["solver"], row["profile"]): {
            key: int(value) for key, value in (each.split("=") for each in row["sizes"].split())
        }
        for row in csv.DictReader(lines)
    }
