"""The subjects that Hopperline can train on. interface.py says what one is made of."""
