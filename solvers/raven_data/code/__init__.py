"""Tell which code a result was computed with, so that changed code never returns an old result."""
