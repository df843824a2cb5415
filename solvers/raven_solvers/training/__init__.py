"""Holds the training loop and what it needs: batches, random streams, checkpoints and scoring."""
