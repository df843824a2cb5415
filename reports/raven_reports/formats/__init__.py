"""Write tables as Markdown, LaTeX, CSV and HTML. Cells are plain text, and stay text in each."""

from raven_reports.formats.table import Cell, Number, Table

__all__ = ["Cell", "Number", "Table"]
