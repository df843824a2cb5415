"""Build a report's tables, each as a pure function of the stored rows."""
