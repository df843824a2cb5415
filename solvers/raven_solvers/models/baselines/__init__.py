"""Holds the convolutional solvers that the papers compare with, and an options-only control."""
