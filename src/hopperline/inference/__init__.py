"""Generates tokens: with transformers, with vLLM or at an endpoint."""
