"""A report's tables, each a pure function of the Parquet rows."""

from raven_reports.report.captions import heading, percent, setting_text

__all__ = ["heading", "percent", "setting_text"]
