"""Fetching, decoding, deduplicating, splitting and leakage, for text of any subject."""
