"""Notice numbers typed with a decimal comma or a thousands separator.

In brackets, YAML takes every comma as the end of a value, so `[0,1, 0,5]` has four. Whether the
writer may have meant two depends on the setting: 0.1 is a learning rate, but no batch size.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

_DECIMAL = re.compile(r"(?<![^,])([+-]?(?:0|[1-9][0-9]*)),([0-9]+(?:[eE][+-]?[0-9]+)?)(?![^,])")
_THOUSANDS = re.compile(r"(?<![^,])[+-]?[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]+)?(?![^,])")
# Values that begin with these are seldom numbers of their own: 001, or the 5e-4 of 2,5e-4.
_PADDED = re.compile(r"0[0-9]")
_MANTISSA = re.compile(r"[1-9],(?!1[eE])[0-9]+[eE]-[0-9]+")


class Doubtful(str):
    """Marks the first value of a list whose commas can also be read in another way."""

    line: int
    runs: Sequence[str]

    @property
    def written(self) -> str:
        return f"[{', '.join(self.runs)}]"

    @property
    def separated(self) -> list[str]:
        return ",".join(self.runs).split(",")


def is_doubtful(runs: Sequence[str]) -> bool:
    """Say whether a list shows a sign that some of its commas lie inside numbers.

    A run is a stretch of values with bare commas between them: `[0,1, 0,5]` has two. A list that
    is one run, such as `[1,2,4]`, is taken as it stands unless its values make little sense apart.
    """
    if not joined_readings(runs):
        return False
    if len(runs) > 1 and any(_DECIMAL.fullmatch(run) or _THOUSANDS.fullmatch(run) for run in runs):
        return True
    values = ",".join(runs).split(",")
    return len(set(values)) < len(values) or any(
        _PADDED.match(right) or _MANTISSA.fullmatch(f"{left},{right}")
        for run in runs
        for left, right in pairwise(run.split(","))
    )


def joined_readings(runs: Sequence[str]) -> list[list[str]]:
    """Return the values as they are with decimal commas, and with thousands separators."""
    decimal = [_DECIMAL.sub(r"\1.\2", run) for run in runs]
    thousands = [_THOUSANDS.sub(lambda number: number[0].replace(",", ""), run) for run in runs]
    return [",".join(each).split(",") for each in (thousands, decimal) if each != list(runs)]
