"""Build a report's figures. Only drawing one imports matplotlib."""
