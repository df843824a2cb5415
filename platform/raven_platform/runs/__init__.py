"""Train, load, score and repair one run."""
