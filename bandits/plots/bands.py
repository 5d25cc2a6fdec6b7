"""A mean over runs, drawn with its confidence band."""

import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from bandits.experiments import confidence_band
from quantumkinf.plots.style import COLOURS


def colour(place: int) -> str:
    return COLOURS[place % len(COLOURS)]


def draw_band(panel: Axes, values: xr.DataArray, place: int) -> Line2D:
    """Draw `values(run, time)` in the style of contender number `place`."""
    band = confidence_band(values)
    dashes = ("-", "-.", (0, (5, 1, 1, 1, 1, 1)))[place // len(COLOURS) % 3]
    low = band["low"].clip(min=0) if (values >= 0).all() else band["low"]
    panel.fill_between(band["time"], low, band["high"], color=colour(place), alpha=0.2, lw=0)
    return panel.plot(band["time"], band["mean"], color=colour(place), linestyle=dashes)[0]
