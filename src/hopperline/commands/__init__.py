"""The body of each command but `run` and those for a cluster."""
