"""The MLflow mirror of the Parquet tables."""
