"""Give a table or a figure its caption, columns and headings for a page or a paper."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from raven_reports.figures.chart import Chart
from raven_reports.formats import Caption, Table
from raven_reports.store.presentation import Presentation

# The macros' names for the columns whose headings are awkward to type.
_ALIASES = {
    "difference": ("δ",),
    "interval": ("95% interval",),
    "p": ("p (holm)",),
    "parameters": ("params",),
    "time": ("time (s)", "time (min)", "time (h)"),
}


def without_test(report: Presentation) -> Presentation:
    """Drop the wishes for the tables that hold validation where the author expects test."""
    tables = "ablation", "accuracy"
    return replace(
        report,
        captions={name: x for name, x in report.captions.items() if name not in tables},
        columns={name: x for name, x in report.columns.items() if name not in tables},
    )


def shown(content: Table | Chart, name: str, report: Presentation, in_paper: bool) -> Table | Chart:
    """Apply the author's wishes to the section of this name, and otherwise our defaults."""
    caption = content.caption
    if name in report.captions:
        caption = report.captions[name].replace("{data}", getattr(caption, "data", ""))
        caption = caption.replace("{seeds}", content.seeds if isinstance(content, Table) else "n")
    if not isinstance(content, Table):
        return replace(content, caption=caption)
    table = content.only(_columns(content, report.columns.get(name), in_paper))
    renamed = {at: new for old, new in report.headings.items() for at in _places(table, old)}
    notes = [
        note.replace(f"{heading}:", f"{renamed.get(at, heading)}:", 1)
        for at, heading in enumerate(table.header)
        if (note := table.column_notes.get(heading))
    ]
    return replace(
        table,
        caption=caption,
        header=[renamed.get(at, each) for at, each in enumerate(table.header)],
        notes=[*notes, *table.notes, *(() if in_paper else table.remarks)],
    )


def without_data(caption: str, known: Collection[str]) -> str:
    """Drop a caption's words on its data, if the page has already said them."""
    if isinstance(caption, Caption) and caption.data.endswith(tuple(known)):
        return Caption(caption.subject, "", *caption.sentences)
    return caption


def _columns(table: Table, wanted: Collection[str] | None, in_paper: bool) -> list[int]:
    if wanted is None:
        unwanted = {*table.csv_only, *(table.page_only if in_paper else ())}
        # A setting may be called n too, and its column comes before ours.
        hidden = {heading: at for at, heading in enumerate(table.header) if heading in unwanted}
        return [at for at in range(len(table.header)) if at not in hidden.values()]
    places = [0, *(at for name in wanted for at in _places(table, name))]
    if table.seeds and "n" not in table.csv_only:  # seeds that failed never vanish from a table
        places += _places(table, "n")
    return sorted(dict.fromkeys(places), key=lambda at: at >= table.n_text_columns)


def _places(table: Table, name: str) -> list[int]:
    """Find the columns that a name means. Case matters only where it tells two apart."""
    headings = list(enumerate(zip(table.header, table.full_header, strict=True)))
    meant = {name.lower(), *_ALIASES.get(name.lower(), ())}
    exact = [at for at, both in headings if name in both]
    return exact or [at for at, both in headings if meant & {each.lower() for each in both}]


def unmet_wishes(
    report: Presentation, contents: Mapping[str, Table | Chart | None]
) -> Iterator[str]:
    """Say which entries of the `report` section name nothing that this report could hold."""
    tables = {name: each for name, each in contents.items() if isinstance(each, Table)}
    present = ", ".join(name for name, each in contents.items() if each)
    for key, names in (("captions", report.captions), ("columns", report.columns)):
        for name in names:
            if name not in contents:
                yield f"report.{key} names {name}, but this report has {present}."
            elif key == "columns" and isinstance(contents[name], Chart):
                yield f"report.columns names {name}, which is a figure."
    for name, table in tables.items():
        if unknown := [x for x in report.columns.get(name, ()) if not _places(table, x)]:
            yield (
                f"report.columns names {', '.join(unknown)} for {name}, whose columns are "
                f"{', '.join(table.full_header)}."
            )
    for heading in report.headings:
        if not any(_places(table, heading) for table in tables.values()):
            yield f"report.headings names {heading}, but no table has such a column."
