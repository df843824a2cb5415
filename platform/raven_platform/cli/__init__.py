"""Define the `platform` command, which parses flags, calls the API and prints."""
