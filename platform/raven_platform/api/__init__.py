"""Define the public functions and classes. `raven_platform` imports each on first use."""
