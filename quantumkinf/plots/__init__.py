"""Figures of the divergences. Each function returns a matplotlib figure."""
