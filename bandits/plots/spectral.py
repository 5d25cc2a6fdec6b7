"""Regret and pulls of single-copy policies, beside the theory."""

from itertools import product

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from bandits.experiments import confidence_band
from bandits.plots.bands import Range, draw_band, runs_caption
from bandits.spectral.bounds import predicted_pulls, regret_bounds_over_time
from bandits.spectral.results import (
    is_drawn_afresh,
    is_shot_by_shot,
    stored_laws,
    sweep_points,
    swept_axes,
    with_all_axes,
)
from quantumkinf.base.errors import InputError
from quantumkinf.plots.style import (
    K_INF,
    AxesLike,
    LegendEntries,
    add_legend,
    add_shared_legend,
    colour,
    curve_style,
    guide_style,
    number,
    panel_for,
    panels_for,
    plain,
)
from quantumkinf.regret.floors import regret_floor

#: The policies whose index meets the best mean where pulls · K_inf = g(T, pulls).
_PREDICTABLE = ("kl-ucb", "kl-ucb-log", "kl-ucb-plus")
_MOST_PANELS = 6
#: A curve from theory is computed at this many times.
_THEORY_POINTS = 40
#: Values that are further apart than this factor go on a logarithmic axis.
_WIDE_RANGE = 25


def figures(results: xr.Dataset) -> dict[str, Figure]:
    """Every figure of a simulation, by the stem of its file name.

    A sweep is drawn along its longest dimension, with a figure for each point of the others.
    """
    if axes := _varying(results):
        along = max(axes, key=lambda axis: results.sizes[axis])
        others = [axis for axis in axes if axis != along]
        return {
            "-".join(["sweep", *map(str, place)]): plot_sweep(
                results.isel(dict(zip(others, place, strict=True))), along=along
            )
            for place in product(*(range(results.sizes[axis]) for axis in others))
        }
    if is_drawn_afresh(with_all_axes(results)):
        return {"regret": plot_regret(results)}
    return {"regret": plot_regret(results), "pulls": plot_pulls(results)}


def plot_regret(
    results: xr.Dataset,
    *,
    floor: bool = False,
    regret_budget: float | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Mean regret with 95% bands, beside the asymptote C ln T and the bound for `kl-ucb`.

    The bound is left out with batches or delays, for which it is not proved. Where each run drew
    its own instance, no theory is drawn.

    Parameters
    ----------
    results : xarray.Dataset
        From `spectral.simulate`, or one point of a sweep.
    floor : bool
        Also draw `regret_floor`. It holds for any policy, with any quantum memory, whose regret is
        at most `regret_budget` on every instance. The legend states that assumption.
    regret_budget : float, optional
        In the units of F. By default (f_max − f_min) √(KT), for K arms. Giving it draws the floor.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    InputError
        If `results` hold several points of a sweep, or a floor is asked of several instances.

    Examples
    --------
    >>> from bandits import spectral
    >>> from bandits.plots.spectral import plot_regret
    >>> plot_regret(spectral.simulate([0.6, 0.4], [0, 1], runs=5)).savefig("regret.pdf")
    """
    results = with_all_axes(results)
    figure, panel = panel_for(ax)
    times = results["time"].values
    legend = _draw_policies(panel, results["regret"], (0, results["gap"].max() * results["time"]))
    ends = results["regret"].isel(time=-1).mean("run").values
    if not is_drawn_afresh(results):
        if is_shot_by_shot(results):
            horizons = _theory_times(results)
            bounds = regret_bounds_over_time(stored_laws(results), horizons)
            legend.append((panel.plot(horizons, bounds, **guide_style(":"))[0], "bound for kl-ucb"))
            ends = np.append(ends, bounds[-1])
        constant = results["single_copy"].item()
        (asymptote,) = panel.plot(times, constant * np.log(times), **guide_style())
        legend.append((asymptote, rf"asymptote ${number(constant)}\,\ln T$"))
    if floor or regret_budget is not None:
        legend.append(_draw_floor(panel, results, regret_budget))
    _scale(panel, ends)
    panel.set(xlabel="rounds $T$", ylabel="pseudo-regret", title=_caption(results))
    add_legend(panel, legend)
    return figure


def plot_pulls(results: xr.Dataset, *, arm: object = None, ax: AxesLike | None = None) -> Figure:
    """Pulls / ln T of the costliest arms, beside 1/K_inf and the finite-time prediction.

    Parameters
    ----------
    results : xarray.Dataset
        From `spectral.simulate`, or one point of a sweep.
    arm : optional
        The name of one tracked arm. By default the six, at most, that cost the most regret.
    ax : matplotlib Axes or a sequence of them, optional
        Where to draw: one for each arm, from the costliest on. By default, a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    InputError
        If `results` hold several instances, or `arm` is a best arm or was not tracked.

    Examples
    --------
    >>> from bandits import spectral
    >>> from bandits.plots.spectral import plot_pulls
    >>> plot_pulls(spectral.simulate([0.6, 0.4], [0, 1], runs=5)).savefig("pulls.pdf")
    """
    levels, results = len(stored_laws(results).values), with_all_axes(results)
    tracked = results[["gap", "k_inf"]].sel(arm=results["tracked"].values)
    worse = tracked.isel(arm=tracked["gap"].values > 0)
    worse = worse.sortby(-worse["gap"] / worse["k_inf"])
    if arm is not None:
        if arm not in (names := worse["arm"].values.tolist()):
            raise InputError(f"arm must be tracked and not best, as {names} are; found {arm!r}")
        worse = worse.sel(arm=[arm])
    later = results.isel(time=results["time"].values >= min(10, max(2, results["time"].max())))
    times, count = later["time"].values, min(worse.sizes["arm"], _MOST_PANELS)
    if not count or not len(times):
        figure, (panel,) = panels_for(ax, 1)
        panel.set_title("Nothing to draw: every arm is best,\nor there is only one round")
        return figure

    figure, panels = panels_for(ax, count)
    predictable = np.isin(results["rule"], _PREDICTABLE) & is_shot_by_shot(results)
    for panel, name, k_inf in zip(panels, worse["arm"].values, worse["k_inf"].values, strict=False):
        logarithms = np.log(later["time"])
        rates = later["tracked_pulls"].sel(tracked=name) / logarithms
        legend = _draw_policies(panel, rates, (0, later["time"] / logarithms))
        for place in np.flatnonzero(predictable).tolist():
            predicted = predicted_pulls(k_inf, times, levels, results["rule"][place].item())
            # Until it leaves the line pulls = T, the prediction says nothing.
            predicted = np.where(predicted > times / 2, np.nan, predicted / np.log(times))
            panel.plot(times, predicted, **guide_style(":", color=colour(place), alpha=1))
        legend.append((panel.axhline(1 / k_inf, **guide_style()), f"$1/{K_INF}$"))
        _scale(panel, np.append(rates.isel(time=-1).mean("run"), 1 / k_inf))
        panel.set(xlabel="rounds $T$", ylabel=r"pulls $n\,/\ln T$", title=plain(f"arm {name}"))
    if predictable.any():
        legend.append((Line2D([], [], **guide_style(":")), rf"$n\,{K_INF} = g(T, n)$"))
    if ax is None:
        figure.suptitle(_caption(results))
    if len(panels) == 1:
        add_legend(panel, legend)
    else:
        add_shared_legend(panels, legend)
    return figure


def plot_sweep(results: xr.Dataset, *, along: str | None = None, ax: Axes | None = None) -> Figure:
    """The mean regret at the horizon against a swept parameter, with 95% intervals and C ln T.

    Parameters
    ----------
    results : xarray.Dataset
        From `spectral.sweep`, or a concatenation of simulations along a new dimension.
    along : str, optional
        The swept dimension. By default the only one that has several values.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    InputError
        If `results` vary along no dimension, or along another one too.

    Examples
    --------
    >>> from bandits import spectral
    >>> from bandits.plots.spectral import plot_sweep
    >>> results = spectral.sweep({"batch": [1, 10, 100]}, arms=[0.6, 0.4], effect=[0, 1], runs=5)
    >>> plot_sweep(results).savefig("batches.pdf")
    """
    axes = swept_axes(results)
    along = along or next(iter(_varying(results) + axes), None)
    if along not in axes:
        raise InputError(f"along must be a swept dimension of the results, which have {axes}")
    if others := [axis for axis in _varying(results) if axis != along]:
        raise InputError(
            f"results also vary along {', '.join(others)}; choose one point, as with "
            f"results.isel({', '.join(f'{axis}=0' for axis in others)})"
        )
    is_numerical = results[along].dtype.kind in "iuf"
    results = results.sortby(results[along]) if is_numerical else results
    points = [with_all_axes(point) for _, point in sweep_points(results) if point["regret"].count()]
    labels = np.array(
        [point[along].item() if along in point else at for at, point in enumerate(points)]
    )
    places = labels if is_numerical else np.arange(len(labels))
    figure, panel = panel_for(ax)
    legend = _draw_final_regrets(panel, places, points, joined=is_numerical)
    horizons = np.array([point["time"].values[-1] for point in points])
    if not any(map(is_drawn_afresh, points)):
        asymptotes = [point["single_copy"].item() for point in points] * np.log(horizons)
        style = guide_style() if is_numerical else guide_style("", marker="_")
        legend.append((panel.plot(places, asymptotes, **style)[0], r"asymptote $C\,\ln T$"))
    if not is_numerical:
        panel.set_xticks(places, list(map(plain, labels)))
        panel.set_xlim(-0.5, len(places) - 0.5)
    elif _is_wide(places):
        panel.set_xscale("log")
    if _is_wide(np.concatenate([line.get_ydata() for line, _ in legend])):  # type: ignore[attr-defined]
        panel.set_yscale("log")
    else:
        panel.set_ylim(bottom=0)
    at = f"$T = {number(horizons[0], 5)}$" if len(set(horizons)) == 1 else "the horizon"
    runs = min(map(_run_count, points))
    title = runs_caption(runs).replace("bands", "intervals")
    panel.set(xlabel=plain(along), ylabel=f"pseudo-regret at {at}", title=title)
    add_legend(panel, legend)
    return figure


def plot_final_regret(results: xr.Dataset, *, ax: Axes | None = None) -> Figure:
    """The share of runs whose final regret is at least x, against x: the tail that a mean hides.

    Parameters
    ----------
    results : xarray.Dataset
        From `spectral.simulate`, or one point of a sweep.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    InputError
        If `results` hold several points of a sweep.

    Examples
    --------
    >>> from bandits import spectral
    >>> from bandits.plots.spectral import plot_final_regret
    >>> plot_final_regret(spectral.simulate([0.6, 0.4], [0, 1], runs=50)).savefig("tail.pdf")
    """
    final = with_all_axes(results)["regret"].isel(time=-1)
    figure, panel = panel_for(ax)
    legend: LegendEntries = []
    for place, name in enumerate(final["policy"].values):
        regrets = np.sort(final.isel(policy=place).dropna("run").values)
        shares = np.arange(len(regrets), 0, -1) / len(regrets)
        # The markers are evenly spaced on the logarithmic axis.
        marked = len(regrets) - np.unique(np.geomspace(1, len(regrets), 5).round().astype(int))
        style = curve_style(place) | {"markevery": marked.tolist()}
        legend.append((panel.step(regrets, shares, where="pre", **style)[0], plain(name)))
    panel.set(xscale="log" if _is_wide(final.values) else "linear", yscale="log")
    panel.set_xlabel(f"pseudo-regret $x$ at $T = {number(final['time'].item(), 5)}$")
    panel.set_ylabel(r"share of runs with regret $\geq x$")
    add_legend(panel, legend)
    return figure


def _varying(results: xr.Dataset) -> list[str]:
    return [axis for axis in swept_axes(results) if results.sizes[axis] > 1]


def _theory_times(results: xr.Dataset) -> np.ndarray:
    first, last = results["time"].values[[0, -1]]
    return np.unique(np.geomspace(first, last, _THEORY_POINTS).round())


def _draw_floor(panel: Axes, results: xr.Dataset, budget: float | None) -> tuple[Line2D, str]:
    spectrum, horizons = stored_laws(results), _theory_times(results)
    floors = regret_floor(list(np.sqrt(spectrum.laws)), np.diag(spectrum.values), horizons, budget)
    width = number(np.ptp(spectrum.values))
    assumed = (
        number(budget)
        if budget
        else rf"{'' if width == '1' else width}\sqrt{{{len(spectrum.laws)}T}}"
    )
    (line,) = panel.plot(horizons, floors, **guide_style("-."))
    return line, "floor for any policy with\n" + rf"worst-case regret $\leq {assumed}$"


def _draw_policies(panel: Axes, values: xr.DataArray, possible: Range) -> LegendEntries:
    return [
        (draw_band(panel, values.isel(policy=place), place, possible), plain(name))
        for place, name in enumerate(values["policy"].values)
    ]


def _draw_final_regrets(
    panel: Axes, places: np.ndarray, points: list[xr.Dataset], joined: bool
) -> LegendEntries:
    """A curve for each policy, through the points at which it was run."""
    rows: dict[str, list[list[float]]] = {}
    for place, point in zip(places, points, strict=True):
        final = point["regret"].isel(time=-1)
        band, most = confidence_band(final), (point["gap"].max() * final["time"]).item()
        for name, *regrets in zip(
            *(band[key].values for key in ("policy", "mean", "low", "high")), strict=True
        ):
            rows.setdefault(name, []).append([place, *np.clip(regrets, 0, most)])
    legend: LegendEntries = []
    for place, (name, table) in enumerate(rows.items()):
        across, mean, low, high = np.transpose(table)
        style = curve_style(place)
        if not joined:
            style["linestyle"] = ""
        panel.vlines(across, low, high, color=style["color"])
        legend.append((panel.plot(across, mean, **style)[0], plain(name)))
    return legend


def _is_wide(values: np.ndarray) -> bool:
    return bool(0 < _WIDE_RANGE * np.nanmin(values) < np.nanmax(values))


def _scale(panel: Axes, ends: np.ndarray) -> None:
    """Set the axes of curves over time, whose last values are `ends`."""
    ends = ends[ends > 0]
    panel.set_xscale("log")
    panel.margins(x=0)
    if len(ends) and _is_wide(ends):
        panel.set_yscale("log")
        panel.set_ylim(bottom=ends.min() / 10)
    else:
        panel.set_ylim(bottom=0)


def _run_count(results: xr.Dataset) -> int:
    """Of an unfinished experiment, the fewest runs that any policy has finished."""
    return int(results["regret"].isel(time=-1).count("run").min())


def _caption(results: xr.Dataset) -> str:
    return runs_caption(_run_count(results))
