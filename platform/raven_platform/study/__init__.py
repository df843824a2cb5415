"""Studies: from YAML and options to validated settings and a search space."""
