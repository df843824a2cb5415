"""What to train next, and when to stop it. Its only memory is the Parquet tables."""
