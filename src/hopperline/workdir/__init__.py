"""Atomic output, receipts and locks."""
