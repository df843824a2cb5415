"""Raven's Progressive Matrices as arrays: readers, a generator and the prepared cache."""
