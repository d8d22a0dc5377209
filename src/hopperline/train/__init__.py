"""Continued pretraining and GRPO."""
