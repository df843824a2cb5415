"""The results store, and the tables built from it. Imports no torch, Ray or MLflow."""
