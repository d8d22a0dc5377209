"""Finds tests for a paragraph, by running it alone. docs/mining.md describes the method."""
