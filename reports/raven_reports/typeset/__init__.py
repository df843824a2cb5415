"""Tables as Markdown, LaTeX, CSV and HTML. Cells are plain text, and stay text in each."""

from raven_reports.typeset.table import Cell, Number, Table

__all__ = ["Cell", "Number", "Table"]
