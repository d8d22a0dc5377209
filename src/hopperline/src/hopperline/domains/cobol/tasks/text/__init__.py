"""The text kinds."""
