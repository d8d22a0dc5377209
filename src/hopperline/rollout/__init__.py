"""Chooses tasks, generates attempts at them and scores those. The result is groups, for training or evaluation."""
