"""Draw problems for people to look at, with the matrix on the left and its options on the right."""

from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from raven_data.families.layouts import Layout
from raven_data.problem import N_CONTEXT, Bytes
from raven_data.records import Problem, fill, record_type, rule_labels

GREEN, RED = "#1a7f37", "#cf222e"
_SIDE, _GAP, _LINE = 120, 8, 22
_N_NOTES, _NOTE_LINE = 4, 19  # so many fit beside the matrix; more make the picture taller
_STEP = _SIDE + _GAP
_OPTIONS_LEFT = 3 * _STEP + 4 * _GAP
_WIDTH = _OPTIONS_LEFT + 4 * _STEP


def draw_problem(
    panels: Bytes,
    *,
    title: str,
    frames: Mapping[int, str],
    captions: Sequence[str] = tuple("01234567"),
    notes: Sequence[str] = (),
    ninth: Bytes | None = None,
) -> Image.Image:
    """Draw one problem. `frames` gives some options a colour, and `notes` go below the options."""
    top = _LINE + 2 * _GAP
    height = top + 3 * _STEP + _GAP + max(len(notes) - _N_NOTES, 0) * _NOTE_LINE
    image = Image.new("RGB", (_WIDTH, height), "white")
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(15)

    def paste(panel: Bytes | None, x: int, y: int, colour: str | None = None) -> None:
        if panel is None:
            middle = (x + _SIDE / 2, y + _SIDE / 2)
            draw.text(middle, "?", "grey", ImageFont.load_default(48), anchor="mm")
        else:
            image.paste(Image.fromarray(panel).resize((_SIDE, _SIDE)), (x, y))
        box = (x - 1, y - 1, x + _SIDE, y + _SIDE)
        draw.rectangle(box, outline=colour or "grey", width=3 if colour else 1)

    draw.text((_GAP, _GAP), title, "black", font)
    for cell, panel in enumerate([*panels[:N_CONTEXT], ninth]):
        paste(panel, _GAP + cell % 3 * _STEP, top + cell // 3 * _STEP)
    for option, panel in enumerate(panels[N_CONTEXT:]):
        x, y = _OPTIONS_LEFT + option % 4 * _STEP, top + option // 4 * (_SIDE + _LINE + 2)
        paste(panel, x, y, frames.get(option))
        below = (x + _SIDE / 2, y + _SIDE + 3)
        draw.text(below, captions[option], frames.get(option, "black"), font, anchor="ma")
    draw.multiline_text(
        (_OPTIONS_LEFT, top + 2 * (_SIDE + _LINE + _GAP)), "\n".join(notes), "black", font
    )
    return image


def stacked(pictures: Sequence[Image.Image]) -> Image.Image:
    """Join pictures of one height from top to bottom."""
    height = pictures[0].height
    page = Image.new("RGB", (_WIDTH, height * len(pictures)))
    for index, picture in enumerate(pictures):
        page.paste(picture, (0, index * height))
    return page


def draw_with_rules(problem: Problem, layout: Layout, name: str) -> Image.Image:
    """Draw a problem with its answer framed, and its rules written below."""
    record = np.zeros(1, record_type(layout, problem.panels.shape[-1]))[0]
    fill(record, 0, problem, layout)
    labels = rule_labels(record)
    notes = ["     ".join(labels[first : first + 2]) for first in range(0, len(labels), 2)]
    title = f"{layout.column}, {name}"
    return draw_problem(problem.panels, title=title, frames={problem.target: GREEN}, notes=notes)
