"""Open a workspace, and keep a second driver off a study in it."""
