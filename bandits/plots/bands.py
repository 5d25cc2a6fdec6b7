"""A mean over runs, drawn with its confidence band."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from bandits.experiments import confidence_band
from quantumkinf.plots.style import curve_style

#: The least and the greatest value that a quantity can have: numbers, or one for each point.
Range = tuple[float | xr.DataArray, float | xr.DataArray]


def draw_band(
    panel: Axes, values: xr.DataArray, place: int, possible: Range = (0, np.inf)
) -> Line2D:
    """Draw `values`, which have "run" and one more dimension, as curve number `place`.

    Student's interval knows nothing of the range of a quantity, so it is cut to the `possible` one.
    """
    band = confidence_band(values).dropna(
        next(a for a in values.dims if a != "run"), subset=["mean"]
    )
    across = band[band["mean"].dims[0]].values
    style = curve_style(place, len(across))
    low, high = (band[end].clip(*possible) for end in ("low", "high"))
    panel.fill_between(across, low, high, color=style["color"], alpha=0.2, linewidth=0)
    return panel.plot(across, band["mean"].values, **style)[0]


def runs_caption(runs: int) -> str:
    """What the curves and bands of so many runs are."""
    return rf"mean of {runs:,} runs, $95\%$ bands" if runs > 1 else "one run"
