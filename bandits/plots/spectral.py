"""Regret and pulls of single-copy policies, beside the theory."""

from math import ceil

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from bandits.plots.bands import colour, draw_band
from bandits.spectral.bounds import predicted_pulls, regret_bounds_over_time
from bandits.spectral.results import stored_laws, with_all_axes
from quantumkinf.plots.style import GUIDE_COLOUR, add_legend, new_figure, plain

#: The policies whose index meets the best mean where pulls · K_inf = g(T, pulls).
_PREDICTABLE = ("kl-ucb", "kl-ucb-log", "kl-ucb-plus")
_MOST_PANELS = 6
_BOUND_POINTS = 40
#: Curves that end further apart than this factor go on a logarithmic axis.
_WIDE_RANGE = 25

Legend = list[tuple[Artist, str]]


def figures(results: xr.Dataset) -> dict[str, Figure]:
    """Every figure of a simulation, by the stem of its file name."""
    return {"regret": plot_regret(results), "pulls": plot_pulls(results)}


def plot_regret(results: xr.Dataset) -> Figure:
    """Mean regret with 95% bands, the asymptote and the finite-time bound for `kl-ucb`."""
    spectrum, results = stored_laws(results), with_all_axes(results)
    figure, (panel,) = new_figure(panel_size=(7.0, 4.5))
    times, constant = results["time"].values, results["single_copy"].item()
    legend = _draw_policies(panel, results["regret"])
    horizons = np.unique(np.geomspace(1, times[-1], _BOUND_POINTS).round())
    bounds = regret_bounds_over_time(spectrum, horizons)
    (bound,) = panel.plot(horizons, bounds, color=GUIDE_COLOUR, linestyle=":")
    (asymptote,) = panel.plot(times, constant * np.log(times), color=GUIDE_COLOUR, linestyle="--")
    legend += [
        (bound, "finite-time bound for kl-ucb"),
        (asymptote, f"asymptote {constant:.4g} ln T"),
    ]
    _scale(panel, results["regret"], bounds[-1])
    panel.set(xlabel="rounds T", ylabel="pseudo-regret", title=_caption(results))
    add_legend(panel, legend, "upper left")
    return figure


def plot_pulls(results: xr.Dataset) -> Figure:
    """Pulls / ln T of the costliest arms, beside 1/K_inf and the finite-time prediction."""
    levels, results = len(stored_laws(results).values), with_all_axes(results)
    tracked = results[["gap", "k_inf"]].sel(arm=results["tracked"].values)
    worse = tracked.isel(arm=tracked["gap"].values > 0)
    worse = worse.sortby(-worse["gap"] / worse["k_inf"]).isel(arm=slice(_MOST_PANELS))
    later = results.isel(time=results["time"].values >= min(10, max(2, results["time"].max())))
    times, count = later["time"].values, worse.sizes["arm"]
    if not count or not len(times):
        figure, (panel,) = new_figure()
        panel.set(title="Nothing to draw: every arm is best, or there is only one round")
        return figure

    columns = 2 if count == 4 else min(count, 3)
    figure, panels = new_figure(ceil(count / columns), columns, panel_size=(4.5, 3.6))
    for panel, arm, k_inf in zip(panels, worse["arm"].values, worse["k_inf"].values, strict=False):
        rates = later["tracked_pulls"].sel(tracked=arm) / np.log(later["time"])
        legend = _draw_policies(panel, rates)
        for place, rule in enumerate(results["rule"].values):
            if rule in _PREDICTABLE:
                predicted = predicted_pulls(k_inf, times, levels, str(rule)) / np.log(times)
                # Until it leaves the line pulls = T, the prediction says nothing.
                predicted[predicted * np.log(times) > times / 2] = np.nan
                panel.plot(times, predicted, color=colour(place), linestyle=":")
        limit = panel.axhline(1 / k_inf, color=GUIDE_COLOUR, linestyle="--")
        _scale(panel, rates, 1 / k_inf)
        panel.set(xlabel="rounds T", ylabel="pulls / ln T", title=plain(f"arm {arm}"))
    for panel in panels[count:]:
        panel.remove()
    legend.append((limit, "1 / K_inf"))
    if np.isin(results["rule"], _PREDICTABLE).any():
        legend.append((Line2D([], [], color=GUIDE_COLOUR, ls=":"), "pulls × K_inf = g(T, pulls)"))
    _legend_beside(panels[columns - 1], legend)
    figure.set_figwidth(figure.get_figwidth() + 2.5)
    figure.suptitle(_caption(results))
    return figure


def _draw_policies(panel: Axes, values: xr.DataArray) -> Legend:
    return [
        (draw_band(panel, values.isel(policy=place), place), str(name))
        for place, name in enumerate(values["policy"].values)
    ]


def _scale(panel: Axes, values: xr.DataArray, guide: float) -> None:
    ends = np.append(values.isel(time=-1).mean("run"), guide)
    ends = ends[ends > 0]
    panel.set_xscale("log")
    panel.margins(x=0)
    if len(ends) and ends.max() > _WIDE_RANGE * ends.min():
        panel.set_yscale("log")
        panel.set_ylim(bottom=ends.min() / 10)
    else:
        panel.set_ylim(bottom=0)


def _legend_beside(panel: Axes, entries: Legend) -> None:
    add_legend(panel, entries, "upper left")
    if legend := panel.get_legend():
        legend.set_bbox_to_anchor((1.02, 1))


def _caption(results: xr.Dataset) -> str:
    runs = results.sizes["run"]
    return f"Mean of {runs:,} runs, with 95% confidence bands" if runs > 1 else "One run"
