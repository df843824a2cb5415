"""Solvers and the one loop that trains them. Settings and presets import without torch."""
