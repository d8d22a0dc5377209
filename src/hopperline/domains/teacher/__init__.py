"""A stronger model that describes code, proposes tickets and answers tasks. Nothing of it is used unless tests pass."""
