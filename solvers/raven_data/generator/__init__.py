"""Generate our own problems, so that nothing has to be downloaded."""
