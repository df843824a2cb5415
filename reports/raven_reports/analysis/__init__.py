"""Compute scores, paired differences and search statistics from stored results."""
