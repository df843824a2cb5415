"""Define a figure, and the one style in which all are drawn."""

import io
import math
import textwrap
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# In inches. Type of 8 points stays above 7 when these shrink to a narrow page, or to a column.
TEXT_WIDTH, COLUMN_WIDTH = 5.4, 3.5
# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#8C8C8C"
PNG_DPI = 200
_MOST_INCHES = 5.6  # of height, which leaves room on a page for a legend and a caption
_DASHES = ("-", "--", ":", "-.")
_STYLE = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,  # or ticks near 100 would read as distances from it
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#EBEBEB",
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "legend.frameon": False,
    "text.parse_math": False,  # a $ in a name stays one
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
}


@dataclass(frozen=True)
class Chart:
    """Holds a figure's caption, and the function that draws it."""

    caption: str
    draw: Callable[["Figure"], None]

    def render(self) -> dict[str, bytes]:
        """Draw the figure, and return its bytes by file type.

        The same data gives the same bytes, whatever the user's matplotlibrc.
        """
        from matplotlib import style
        from matplotlib.figure import Figure
        from matplotlib.layout_engine import ConstrainedLayoutEngine

        png, pdf = io.BytesIO(), io.BytesIO()
        with style.context(["default", _STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # it is drawn as a box
            figure = Figure(layout=(layout := ConstrainedLayoutEngine()))
            self.draw(figure)
            layout.execute(figure)
            figure.set_layout_engine(None)  # or each format would be laid out and drawn twice
            figure.savefig(png, format="png", dpi=PNG_DPI)
            figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
        return {"png": png.getvalue(), "pdf": pdf.getvalue()}


def line_style(index: int) -> dict[str, Any]:
    turn, colour = divmod(index, len(COLOURS))
    return {"color": COLOURS[colour], "linestyle": _DASHES[turn % len(_DASHES)]}


def label(text: str, width: int = 32) -> str:
    return textwrap.fill(" ".join(text.split()), width, break_on_hyphens=False)


def panels(figure: "Figure", count: int, y_label: str, shares_y: bool = True) -> list["Axes"]:
    """Make `count` axes in rows of up to three, by default with one vertical axis for all."""
    n_rows = math.ceil(count / 3)
    n_columns = math.ceil(count / n_rows)
    height = min(1.5 * n_rows + 0.7, _MOST_INCHES)
    figure.set_size_inches(TEXT_WIDTH if count > 1 else COLUMN_WIDTH, height)
    grid = figure.subplots(n_rows, n_columns, sharey=shares_y, squeeze=False)
    for axes in grid[:, 0]:
        axes.set_ylabel(y_label)
    for axes in grid.flat[count:]:
        axes.remove()
    return list(grid.flat[:count])


def stretch_near_100(all_axes: list["Axes"]) -> None:
    """Space a shared axis of percentages by the error's logarithm, so that 99.1 and 99.4 part."""
    import numpy as np

    limits = [y for each in all_axes for y in each.dataLim.intervaly]
    axes, low, high = all_axes[0], min(limits), max(limits)
    axes.set_yscale(
        "function",
        functions=(lambda y: -np.log(np.maximum(100.2 - y, 0.01)), lambda z: 100.2 - np.exp(-z)),
    )
    ticks = (0, 50, 80, 90, 95, 98, 99, 99.5, 100)
    axes.set_yticks(ticks, [f"{each:g}" for each in ticks])
    axes.set_ylim(100.2 - 1.1 * (100.2 - low), 100.2 - 0.85 * (100.2 - high))


def legend(figure: "Figure", handles: dict[str, Any]) -> None:
    """Put a legend below the panels, and enlarge the figure to make room for it."""
    width, height = figure.get_size_inches()
    names = [label(name, 28) for name in handles]
    longest = max(len(line) for name in names for line in name.splitlines() or [""])
    n_columns = max(1, min(len(names), int(width / (0.6 + 0.07 * longest))))
    n_lines = math.ceil(sum(name.count("\n") + 1 for name in names) / n_columns)
    figure.set_size_inches(width, height + 0.17 * n_lines + 0.1)
    figure.legend(list(handles.values()), names, loc="outside lower center", ncols=n_columns)
