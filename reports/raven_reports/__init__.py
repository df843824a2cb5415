"""Store results, and build reports from them. This package imports no torch, Ray or MLflow."""
