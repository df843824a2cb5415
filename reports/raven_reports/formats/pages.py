"""Lay out a whole report as a Markdown page, an HTML page or a LaTeX document."""

import base64
import struct
from collections.abc import Sequence
from importlib.resources import files

from raven_reports.figures.chart import PNG_DPI, Chart
from raven_reports.formats.latex import latex_figure, latex_tabular, latex_text, to_latex
from raven_reports.formats.markdown import markdown_text, to_markdown
from raven_reports.formats.table import Table, spreads_of
from raven_reports.report.captions import listed
from raven_reports.report.reproduction import reproductions
from raven_reports.report.sections import Contents, Section
from raven_reports.report.warnings import failure_lines, gaps
from raven_reports.store.study import StudyRecord

_SCREEN_DPI = 135  # at which a figure's lettering matches the page's


def latex_floats(contents: Contents, sections: list[Section]) -> dict[str, str]:
    """Return the LaTeX float of each section, by its file's name."""
    floats = {}
    for each in sections:
        content, labels = contents.shown(each, in_paper=True), contents.labels(each)
        floats[f"{each.float_name}.tex"] = (
            to_latex(content, *labels)
            if isinstance(content, Table)
            else latex_figure(contents.picture_name(each), content.caption, *labels)
        )
    return floats


def latex_tabulars(contents: Contents, sections: list[Section]) -> dict[str, str]:
    """Return each table without its float, by its file's name."""
    shown = {each.name: contents.shown(each, in_paper=True) for each in sections}
    return {
        f"{name}-tabular.tex": latex_tabular(x) for name, x in shown.items() if isinstance(x, Table)
    }


def latex_document(contents: Contents, sections: list[Section]) -> str:
    """Return a LaTeX document that inputs the macros and all the floats."""
    lines = [
        r"\documentclass{article}",
        r"\usepackage[margin=1in]{geometry}",
        r"\usepackage{booktabs,graphicx}",
        r"\input{macros}",
        r"\begin{document}",
        rf"\section*{{{latex_text(contents.name)}}}",
        latex_text(contents.summary),
        *(rf"\input{{{each.float_name}}}" for each in sections),
        r"\end{document}",
    ]
    return "\n".join([*lines, ""])


def _chosen(study: StudyRecord) -> tuple[str, str] | None:
    """Return the command for the winner's first run, and the words that introduce it."""
    found = reproductions(study)
    if not found:
        return None
    first, *others = found
    text = (
        f"This command trains run {first.run_id}, or finds it in the workspace, which it takes to "
        "be ./workspace."
    )
    if others:
        runs = listed(f"--seed {each.seed} gives run {each.run_id}" for each in others)
        text += f" Likewise {runs}."
    return text, first.command


def markdown_page(
    contents: Contents, sections: list[Section], warnings: list[str], answer: Sequence[str] = ()
) -> str:
    """Return the report as Markdown, which links to the figures' PNG files."""

    def items(lines: list[str]) -> str:
        return "\n".join(f"- {markdown_text(line)}" for line in lines)

    def code(lines: list[str]) -> str:
        return "\n".join(f"    {part}" for line in lines for part in line.splitlines())

    parts = {
        "Missing": "\n\n".join(
            f"{text}\n\n{code([command])}" if command else text
            for text, command in gaps(contents.experiment)
        ),
        "Warnings": items(warnings),
    }
    for each in sections:
        if isinstance(content := contents.on_page(each), Table):
            parts[each.title] = to_markdown(content)
        else:
            parts[each.title] = (
                f"![{each.title}]({each.name}.png)\n\n{markdown_text(content.caption)}"
            )
    if chosen := _chosen(contents.study):
        parts["Chosen settings"] = f"{markdown_text(chosen[0])}\n\n{code([chosen[1]])}"
    parts["Failures"] = items(failure_lines(contents.experiment))
    body = (f"## {title}\n\n{text.rstrip()}" for title, text in parts.items() if text)
    head = [f"# {markdown_text(contents.name)}", *map(markdown_text, [contents.summary, *answer])]
    return "\n\n".join([*head, *body]) + "\n"


def html_page(contents: Contents, sections: list[Section], pictures: dict[str, bytes]) -> str:
    """Return the report as one HTML page, with the figures embedded."""
    import jinja2

    def picture(section: Section) -> dict[str, object]:
        png = pictures[f"{section.name}.png"]
        (width,) = struct.unpack(">I", png[16:20])
        return {"data": base64.b64encode(png).decode(), "width": width * _SCREEN_DPI // PNG_DPI}

    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    template = (files("raven_reports.formats") / "page.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        contents=contents,
        spreads_of=spreads_of,
        sections=[each for each in sections if each is not contents.lead_picture],
        pictures={
            each.float_name: picture(each) for each in sections if isinstance(each.content, Chart)
        },
        gaps=gaps(contents.experiment),
        failures=failure_lines(contents.experiment),
        chosen=_chosen(contents.study),
    )
