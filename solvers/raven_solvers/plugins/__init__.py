"""Load the solvers that users write. docs/plugins.md says what one must hold."""
