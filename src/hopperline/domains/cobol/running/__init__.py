"""Tasks that are judged by running a paragraph alone. docs/mining.md describes the method."""
