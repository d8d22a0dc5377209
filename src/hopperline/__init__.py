"""Hopperline's interface is its command line and its recipes. Every module in this package is private."""

__all__ = ["__version__"]
__version__ = "0.1.0"
