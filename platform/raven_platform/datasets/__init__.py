"""Find and prepare a study's data, and share it with a cluster's nodes."""
