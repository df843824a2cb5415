"""Define the layouts, rules and file formats of the RAVEN family and of PGM."""
