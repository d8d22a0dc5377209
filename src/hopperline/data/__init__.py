"""Fetching, decoding, deduplicating, splitting and decontamination, for text of any subject."""
