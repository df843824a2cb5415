"""Arms on paired seeds: which runs they need, in which order, and at what cost."""
