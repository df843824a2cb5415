"""Make the rows that a study's author quotes from other work. They enter no statistic."""

from collections.abc import Callable, Iterable

from raven_reports.analysis.experiment import Experiment
from raven_reports.formats import Cell, Number
from raven_reports.store.declaration import Benchmark
from raven_reports.store.presentation import QuotedRow

_MARK = "*"


class Quotes:
    """Finds the quoted numbers for one table, and remembers their sources for its note."""

    def __init__(self, experiment: Experiment) -> None:
        self._rows = experiment.report.quoted
        self._sources: dict[str, dict[str, None]] = {}

    def number(self, name: str, benchmark: Benchmark, layout: str | None = None) -> Number:
        """Return what is quoted for one layout of a dataset, or by default for all of it."""
        for row in self._rows:
            is_meant = row.name == name and row.dataset in ("", benchmark.name)
            if is_meant and (printed := _printed(row, benchmark, layout)):
                self._sources.setdefault(name, {})[row.source] = None
                text, _, sd = printed.partition(" ± ")
                return Number(
                    text=text,
                    spread=sd and f"± {sd}",
                    value=float(text),
                    sd=float(sd) if sd else None,
                    source=row.source,
                )
        return Number()

    def rows(self, cells: Callable[[str], Iterable[str]]) -> list[list[str]]:
        """Return a row for each quoted name of which `cells` finds a number."""
        rows = []
        for name in dict.fromkeys(row.name for row in self._rows):
            found = list(cells(name))
            if any(isinstance(each, Cell) and each for each in found):
                cite = next((row.cite for row in self._rows if row.name == name and row.cite), "")
                title = name + _MARK
                rows.append([Cell(Number(text=title, cite=cite)) if cite else title, *found])
        return rows

    def notes(self) -> list[str]:
        """Name the sources of the numbers that have been asked for."""
        sources = (
            f"{name} from {' and '.join(each).rstrip('.')}" for name, each in self._sources.items()
        )
        return [f"{_MARK} Quoted, not run here: {'; '.join(sources)}."] if self._sources else []


def _printed(row: QuotedRow, benchmark: Benchmark, layout: str | None) -> str:
    """An accuracy over other layouts than the dataset's never stands beside ours."""
    headings = list(benchmark.layouts.values())
    is_alike = not row.layouts or set(row.layouts) == set(headings)
    overall = row.accuracy if is_alike else ""
    if len(headings) == 1 and layout in (None, *benchmark.layouts):
        return row.layouts.get(headings[0], overall)
    return row.layouts.get(benchmark.layouts.get(layout, ""), "") if layout else overall
