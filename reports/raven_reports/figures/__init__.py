"""A report's figures. Only drawing one imports matplotlib."""
