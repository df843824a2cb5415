"""Run jobs on Ray."""
