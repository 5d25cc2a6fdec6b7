"""Figures of the divergences and of estimates. Each function returns a matplotlib figure."""

from quantumkinf.plots.estimates import plot_constants, plot_means, plot_state
from quantumkinf.plots.qubit import plot_qubit
from quantumkinf.plots.style import COLUMN_STYLE, save_figure
from quantumkinf.plots.thresholds import plot_thresholds

__all__ = [
    "COLUMN_STYLE",
    "plot_constants",
    "plot_means",
    "plot_qubit",
    "plot_state",
    "plot_thresholds",
    "save_figure",
]
