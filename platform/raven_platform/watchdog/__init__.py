"""Stop training or scoring that hangs, or that runs past its time limit."""
