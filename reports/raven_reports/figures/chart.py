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

TEXT_WIDTH = 6.5  # inches
# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#8C8C8C"
PNG_DPI = 200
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


def panels(figure: "Figure", count: int, y_label: str) -> list["Axes"]:
    """Make `count` axes in rows of up to four, which share their vertical axis."""
    n_rows = math.ceil(count / 4)
    n_columns = math.ceil(count / n_rows)
    figure.set_size_inches(TEXT_WIDTH if count > 1 else 4.5, 1.8 * n_rows + 0.5)
    grid = figure.subplots(n_rows, n_columns, sharey=True, squeeze=False)
    for axes in grid[:, 0]:
        axes.set_ylabel(y_label)
    for axes in grid.flat[count:]:
        axes.remove()
    return list(grid.flat[:count])


def legend(figure: "Figure", handles: dict[str, Any]) -> None:
    """Put a legend below the panels, and enlarge the figure to make room for it."""
    width, height = figure.get_size_inches()
    names = [label(name, 48) for name in handles]
    longest = max(len(line) for name in names for line in name.splitlines() or [""])
    n_columns = max(1, min(len(names), int(width / (0.6 + 0.07 * longest))))
    n_lines = math.ceil(sum(name.count("\n") + 1 for name in names) / n_columns)
    figure.set_size_inches(width, height + 0.17 * n_lines + 0.1)
    figure.legend(list(handles.values()), names, loc="outside lower center", ncols=n_columns)
