"""Run a whole study, from its plan to its report. Start reading at run.py."""
