"""Runs one paragraph alone, with the world outside it stubbed."""
