"""Runs a stage's workers and servers, in this process or on Ray. A launcher knows nothing of what it runs."""
