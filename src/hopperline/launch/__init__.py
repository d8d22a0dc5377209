"""Runs stages, and checks the machine that they run on."""
