"""Holds the layers that several models share."""
