"""Divergences between two states."""
