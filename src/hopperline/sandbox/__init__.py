"""Runs compilers on untrusted text, and the programs that they make. docs/sandbox.md says what it does not stop."""

from hopperline.sandbox.confined import Outcome, Sandbox

__all__ = ["Outcome", "Sandbox"]
