"""Figures of the divergences. Each function returns a matplotlib figure."""

from quantumkinf.plots.qubit import plot_qubit
from quantumkinf.plots.style import save_figure
from quantumkinf.plots.thresholds import plot_thresholds

__all__ = ["plot_qubit", "plot_thresholds", "save_figure"]
