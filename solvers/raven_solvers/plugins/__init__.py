"""Load solvers that a user writes in one file. docs/plugins.md says what such a file must hold."""
