"""Hopperline's interface is its command line and its recipes. Every module in this package is private."""

__all__ = ["RELEASE", "__version__"]
__version__ = "0.2.0"
RELEASE = __version__.rpartition(".")[0]
