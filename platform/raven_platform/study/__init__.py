"""Turn YAML or a dict, with its overrides, into a validated study."""
