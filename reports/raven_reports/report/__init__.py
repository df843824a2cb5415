"""Assemble a study's report from its tables, figures, captions and warnings."""
