"""Provide the papers' numbers, table forms and model sizes, to set our results beside."""
