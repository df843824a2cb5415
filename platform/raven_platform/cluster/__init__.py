"""Find a cluster, reach it, and run a study there as a Ray job."""
