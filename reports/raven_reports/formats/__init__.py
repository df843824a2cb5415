"""Write tables as Markdown, LaTeX, CSV and HTML. Cells are plain text, and stay text in each."""

from raven_reports.formats.table import Caption, Cell, Number, Table

__all__ = ["Caption", "Cell", "Number", "Table"]
