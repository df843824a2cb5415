"""Lay out the error analysis as an HTML page, with pictures of the problems that can be had."""

import base64
import io
from collections import defaultdict
from collections.abc import Callable, Sequence
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from raven_reports.report.captions import labels_note, percent
from raven_reports.report.gallery import Problem
from raven_reports.report.sections import Contents
from raven_reports.store.rows import Run

Panels = NDArray[np.uint8]  # (16, size, size): the context, then the options
# It finds those that it can of some problems of one layout, in the data that the run trained on.
FindPanels = Callable[[Run, Sequence[Problem]], dict[Problem, Panels]]

GALLERY_FILE = "errors.html"
_SIDE = 80  # of a panel, in pixels


def gallery_page(contents: Contents, find_panels: FindPanels | None) -> str:
    """Return the page. Without pictures it still has each problem's number, rules and scores."""
    import jinja2

    wanted: dict[tuple[str, str], dict[Problem, Run]] = defaultdict(dict)
    for problem, _, (answer, *_) in (each for x in contents.galleries for each in x.examples):
        wanted[problem.dataset, problem.layout][problem] = answer.run
    pictures: dict[Problem, str] = {}
    for runs in wanted.values():
        found = find_panels(next(iter(runs.values())), list(runs)) if find_panels else {}
        pictures |= {problem: _strip(panels) for problem, panels in found.items()}
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    template = (files("raven_reports.formats") / "gallery.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        name=contents.name,
        percent=percent,
        galleries=contents.galleries,
        notes=labels_note(contents.experiment.labels()),
        pictures=list(pictures.values()),
        picture_of={problem: index for index, problem in enumerate(pictures)},
        lacks_pictures=len(pictures) < sum(map(len, wanted.values())),
    )


def _strip(panels: Panels) -> str:
    """Return the panels side by side as one PNG in base64, which the page cuts apart again."""
    from PIL import Image

    small = (Image.fromarray(x).resize((_SIDE, _SIDE), Image.Resampling.BOX) for x in panels)
    Image.fromarray(np.hstack(list(map(np.asarray, small)))).save(png := io.BytesIO(), "PNG")
    return base64.b64encode(png.getvalue()).decode()
