"""Open and lock a workspace, merge another into it, remove from it, and clean up."""
