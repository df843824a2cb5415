"""Declare a study's `report` section, which decides only how its results are shown."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class QuotedRow:
    """Holds another's test accuracy on one dataset, in percent and with the digits as printed."""

    name: str
    source: str
    cite: str = ""  # a BibTeX key
    dataset: str = ""  # its name in the study, which may be left out if there is only one
    accuracy: str = ""  # such as "95.0" or "95.0 ± 0.3"
    layouts: dict[str, str] = field(default_factory=dict)  # by the papers' headings


@dataclass(frozen=True, kw_only=True)
class Presentation:
    """Holds the author's wishes for a report. docs/reports.md describes each."""

    names: dict[str, str] = field(default_factory=dict)
    order: Sequence[str] = ()
    decimals: int | None = None
    captions: dict[str, str] = field(default_factory=dict)
    columns: dict[str, Sequence[str]] = field(default_factory=dict)
    headings: dict[str, str] = field(default_factory=dict)
    quoted: Sequence[QuotedRow] = ()
    form_datasets: Sequence[str] = ()

    def place(self, name: str) -> int:
        """Return a sorting key that puts the names in `order` first."""
        return self.order.index(name) if name in self.order else len(self.order)
