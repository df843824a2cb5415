"""Convolutional solvers that the papers compare with, and a control that sees only the options."""
