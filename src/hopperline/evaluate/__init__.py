"""Evaluation: what each model is given, its metrics, their intervals, and the verdicts."""
