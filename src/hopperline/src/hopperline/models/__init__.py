"""Loading, sizing and attention."""
