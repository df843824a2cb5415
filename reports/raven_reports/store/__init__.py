"""Read and write a workspace's Parquet tables. No other code knows a file name or a JSON key."""
