"""Solvers that a user writes in one file. docs/plugins.md gives what such a file must hold."""
