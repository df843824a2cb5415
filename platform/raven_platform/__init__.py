"""The command line, studies, search, execution and tracking."""
