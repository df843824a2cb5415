"""Write the files of a study's report."""

import re

from raven_reports.figures.chart import Chart
from raven_reports.formats import Table
from raven_reports.formats.gallery_page import GALLERY_FILE, FindPanels, gallery_page
from raven_reports.formats.macros import macros
from raven_reports.formats.pages import (
    html_page,
    latex_document,
    latex_floats,
    latex_tabulars,
    markdown_page,
)
from raven_reports.formats.spreadsheet import to_csv, trace
from raven_reports.report.sections import Contents
from raven_reports.store.folder import Folder
from raven_reports.store.study import StudyRecord
from raven_reports.tables.sweep import search_table

_TYPES = ("tex", "csv", "pdf", "png")  # the suffixes of a section's files


def write_report(study: StudyRecord, out: Folder, find_panels: FindPanels | None = None) -> Folder:
    """Write a study's report into a folder of its own inside `out`, and return that folder."""
    return write_contents(Contents(study), out, find_panels)


def write_contents(
    contents: Contents, out: Folder, find_panels: FindPanels | None = None
) -> Folder:
    """Write a report as `write_report` does, from contents that the caller also uses."""
    folder = report_folder(contents, out)
    written = report_files(contents, find_panels)
    for file_name, content in written.items():
        folder.write(file_name, content)
    possible = {
        f"{name}.{kind}"
        for x in contents.sections
        for name in (x.name, x.float_name)
        for kind in _TYPES
    }
    possible.update(f"{each.name}-tabular.tex" for each in contents.sections)
    possible.add(GALLERY_FILE)
    possible.update(map(contents.picture_name, contents.sections))
    for file_name in possible.intersection(folder.names()) - set(written):  # no longer stands
        folder.delete(file_name)
    return folder


def report_folder(contents: Contents, out: Folder) -> Folder:
    name = re.sub(r"[^\w-]+", "-", contents.name).strip("-_")[:50] or "study"
    return out / f"{name}-{contents.study.study_id[:8]}"


def summary_files(study: StudyRecord) -> dict[str, str]:
    """Return the files of a report that are cheap enough to rebuild while the study runs."""
    contents = Contents(study)
    sections = [each for each in contents.sections if each.is_cheap and each.content]
    return {"report.md": markdown_page(contents, sections, []), **latex_floats(contents, sections)}


def report_files(contents: Contents, find_panels: FindPanels | None = None) -> dict[str, bytes]:
    """Return every file of a report, by its name."""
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
        "report.md": markdown_page(contents, sections, contents.warnings, contents.answer),
        "report.html": html_page(contents, sections, pictures),
        "report.tex": latex_document(contents, sections),
        "macros.tex": macros(contents.experiment, contents.effects, contents.latex_names),
        "cells.csv": trace(tables),
        **latex_floats(contents, sections),
        **latex_tabulars(contents, sections),
        **{f"{name}.csv": to_csv(table) for name, table in tables.items()},
    }
    if contents.galleries:
        texts[GALLERY_FILE] = gallery_page(contents, find_panels)
    return {name: text.encode() for name, text in texts.items()} | pictures
