"""The files of a study's report."""

import base64
import re
import struct
from importlib.resources import files

from raven_reports.figures.chart import PNG_DPI, Chart
from raven_reports.formats import Table
from raven_reports.formats.latex import latex_figure, latex_text, to_latex
from raven_reports.formats.macros import macros
from raven_reports.formats.markdown import markdown_text, to_markdown
from raven_reports.formats.spreadsheet import to_csv, trace
from raven_reports.formats.table import spreads_of
from raven_reports.report.captions import listed
from raven_reports.report.reproduction import reproductions
from raven_reports.report.sections import Contents, Section
from raven_reports.report.warnings import failure_lines, gaps
from raven_reports.store.folder import Folder
from raven_reports.store.study import StudyRecord
from raven_reports.tables.sweep import search_table

_TYPES = ("tex", "csv", "pdf", "png")  # of a section's files
_SCREEN_DPI = 125  # at which a figure's lettering matches the page's


def write_report(study: StudyRecord, out: Folder) -> Folder:
    """Into a folder of the study's own, which is returned."""
    return write_contents(Contents(study), out)


def write_contents(contents: Contents, out: Folder) -> Folder:
    name = re.sub(r"[^\w-]+", "-", contents.name).strip("-_")[:50] or "study"
    folder = out / f"{name}-{contents.study.row['study_id'][:8]}"
    written = report_files(contents)
    for file_name, content in written.items():
        folder.write(file_name, content)
    possible = {f"{section.name}.{kind}" for section in contents.sections for kind in _TYPES}
    possible.update(map(contents.picture_name, contents.sections))
    for file_name in possible.intersection(folder.names()) - set(written):  # no longer stands
        folder.delete(file_name)
    return folder


def summary_files(study: StudyRecord) -> dict[str, str]:
    """The part of a report that is cheap enough to rebuild while the study runs."""
    contents = Contents(study)
    sections = [each for each in contents.sections if each.is_cheap and each.content]
    return {"report.md": _markdown(contents, sections, []), **_latex(contents, sections)}


def report_files(contents: Contents) -> dict[str, bytes]:
    sections = [each for each in contents.sections if each.content]
    tables = {x.name: x.content for x in sections if isinstance(x.content, Table)}
    if "search" in tables:  # a page holds only the best trials
        tables["search"] = search_table(contents.experiment)
    pictures = {
        f"{each.name}.{kind}": picture
        for each in sections
        if isinstance(each.content, Chart)
        for kind, picture in each.content.render().items()
    }
    pictures |= {
        contents.picture_name(each): pictures[f"{each.name}.pdf"]
        for each in sections
        if isinstance(each.content, Chart)
    }
    texts = {
        "report.md": _markdown(contents, sections, contents.warnings),
        "report.html": _page(contents, sections, pictures),
        "report.tex": _document(contents, sections),
        "macros.tex": macros(contents.experiment, contents.effects, contents.latex_names),
        "cells.csv": trace(tables),
        **_latex(contents, sections),
        **{f"{name}.csv": to_csv(table) for name, table in tables.items()},
    }
    return {name: text.encode() for name, text in texts.items()} | pictures


def _latex(contents: Contents, sections: list[Section]) -> dict[str, str]:
    floats = {}
    for each in sections:
        if isinstance(each.content, Table):
            floats[f"{each.name}.tex"] = to_latex(each.content, *contents.labels(each))
        elif each.content:
            floats[f"{each.name}.tex"] = latex_figure(
                contents.picture_name(each), each.content.caption, *contents.labels(each)
            )
    return floats


def _document(contents: Contents, sections: list[Section]) -> str:
    lines = [
        r"\documentclass{article}",
        r"\usepackage[margin=1in]{geometry}",
        r"\usepackage{booktabs,graphicx}",
        r"\input{macros}",
        r"\begin{document}",
        rf"\section*{{{latex_text(contents.name)}}}",
        latex_text(contents.summary),
        *(rf"\input{{{each.name}}}" for each in sections),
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


def _markdown(contents: Contents, sections: list[Section], warnings: list[str]) -> str:
    def items(lines: list[str]) -> str:
        return "\n".join(f"- {markdown_text(line)}" for line in lines)

    def code(lines: list[str]) -> str:
        return "\n".join(f"    {part}" for line in lines for part in line.splitlines())

    parts = {
        "Missing": "\n\n".join(
            f"{text}\n\n{code([command])}" for text, command in gaps(contents.experiment)
        ),
        "Warnings": items(warnings),
    }
    for each in sections:
        if isinstance(each.content, Table):
            parts[each.title] = to_markdown(each.content)
        elif each.content:
            parts[each.title] = (
                f"![{each.title}]({each.name}.png)\n\n{markdown_text(each.content.caption)}"
            )
    if chosen := _chosen(contents.study):
        parts["Chosen settings"] = f"{markdown_text(chosen[0])}\n\n{code([chosen[1]])}"
    parts["Failures"] = items(failure_lines(contents.experiment))
    body = (f"## {title}\n\n{text.rstrip()}" for title, text in parts.items() if text)
    head = [f"# {markdown_text(contents.name)}", markdown_text(contents.summary)]
    return "\n\n".join([*head, *body]) + "\n"


def _page(contents: Contents, sections: list[Section], pictures: dict[str, bytes]) -> str:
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
        sections=sections,
        pictures={each.name: picture(each) for each in sections if isinstance(each.content, Chart)},
        gaps=gaps(contents.experiment),
        failures=failure_lines(contents.experiment),
        chosen=_chosen(contents.study),
    )
