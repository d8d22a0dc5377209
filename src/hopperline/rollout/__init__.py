"""Rollouts: samples trajectories for tasks, in their environments, and scores them, for GRPO and evaluation."""
