"""Holds the solvers that come with the platform, one package for each family."""
