"""Decide what to train next, and when to stop it. The Parquet tables are the only memory."""
