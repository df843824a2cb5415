"""Find a cluster, reach it, and run a sweep there as a Ray job."""
