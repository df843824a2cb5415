"""Read, generate and cache Raven's Progressive Matrices as arrays."""
