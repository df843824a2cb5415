"""Prepare problems once into the user's cache, and hand them out as datasets."""
