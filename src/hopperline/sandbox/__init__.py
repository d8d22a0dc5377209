"""Runs compilers on untrusted text, and the programs that they make. docs/sandbox.md says what it does not stop."""

from hopperline.sandbox.confined import Sandbox
from hopperline.sandbox.limited import run_limited
from hopperline.sandbox.outcome import Outcome

__all__ = ["Outcome", "Sandbox", "run_limited"]
