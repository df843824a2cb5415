"""Mirror the Parquet tables in MLflow."""
