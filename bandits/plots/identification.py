"""The shots that it takes to find the best arm, and the intervals of one run as they narrow."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from bandits.spectral.identification.decision import confidence_sequences
from bandits.spectral.identification.simulation import (
    replay,
    summarise_identification,
    with_all_axes,
)
from quantumkinf.base.conversion import as_count
from quantumkinf.plots.style import (
    LegendEntries,
    add_legend,
    colour,
    curve_style,
    guide_style,
    number,
    panel_for,
    plain,
)

_MOST_ARMS = 5
_LOOKS = 30


def figures(results: xr.Dataset) -> dict[str, Figure]:
    """Every figure of a result of `identify`, by the stem of its file name."""
    return {"shots": plot_shots(results), "intervals": plot_intervals(results)}


def plot_shots(results: xr.Dataset, *, ax: Axes | None = None) -> Figure:
    """Each rule's mean shots against ln(1/δ), beside the lower bound kl(δ, 1 − δ) T*.

    The bars are 95% confidence intervals of the mean. A hollow marker is only a lower bound, since
    some of its runs reached the budget undecided.

    Parameters
    ----------
    results : xarray.Dataset
        From `spectral.identify`, best with several values of `delta`.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from bandits import spectral
    >>> from bandits.plots.identification import plot_shots
    >>> results = spectral.identify([0.9, 0.8], [0, 1], delta=[0.05, 1e-6, 1e-20], runs=10)
    >>> plot_shots(results).savefig("shots.png")
    """
    table = summarise_identification(results).to_table().sort_values("delta", ascending=False)
    table["nats"] = -np.log(table["delta"])
    figure, panel = panel_for(ax)
    legend: LegendEntries = []
    for place, rule in enumerate(np.atleast_1d(results["rule"].values)):
        rows = table[table["rule"] == rule]
        (curve,) = panel.plot(rows["nats"], rows["shots"], **curve_style(place, len(rows)))
        margin = 1.96 * rows["standard_error"]
        panel.vlines(rows["nats"], rows["shots"] - margin, rows["shots"] + margin, colour(place))
        cut = rows[rows["undecided"] > 0]
        hollow = {**curve_style(place), "linestyle": "", "markerfacecolor": panel.get_facecolor()}
        panel.plot(cut["nats"], cut["shots"], **hollow)
        legend.append((curve, plain(rule)))
    if table["undecided"].any():
        key = Line2D([], [], **{**guide_style(""), "marker": "o", "markerfacecolor": "none"})
        legend.append((key, "some runs undecided"))
    bound = table[np.isfinite(table["least_shots"]) & (table["least_shots"] > 0)]
    bound = bound.drop_duplicates("delta")
    if len(bound):
        style = {**guide_style(), "marker": "_" if len(bound) == 1 else ""}
        (line,) = panel.plot(bound["nats"], bound["least_shots"], **style)
        legend.append((line, r"$\mathrm{kl}(\delta, 1 - \delta)\,T^*$"))
    panel.set(xscale="log", yscale="log", xlabel=r"$\ln(1/\delta)$", ylabel="mean shots")
    add_legend(panel, legend)
    return figure


def plot_intervals(results: xr.Dataset, run: int = 0, *, ax: Axes | None = None) -> Figure:
    """The confidence sequences of the best five arms, over one run of the rule "best-arm".

    The run is simulated again from its seed, at the first value of delta. The dotted lines are the
    true means. The rule compares two arms directly, so it stops while their intervals overlap.

    Parameters
    ----------
    results : xarray.Dataset
        From `spectral.identify`.
    run : int
        The number of the run.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from bandits import spectral
    >>> from bandits.plots.identification import plot_intervals
    >>> plot_intervals(spectral.identify([0.9, 0.8], [0, 1], runs=1)).savefig("intervals.png")
    """
    results = with_all_axes(results).isel(delta=0)
    delta, means = results["delta"].item(), results["mean"].values
    looks = list(replay(results, as_count(run, "run", 0), _LOOKS))
    shots = [look.tally.counts.sum() for look in looks]
    shown = np.sort(np.argsort(-means, kind="stable")[:_MOST_ARMS]).tolist()
    ends = np.array([confidence_sequences(look, delta, shown) for look in looks])
    figure, panel = panel_for(ax)
    legend: LegendEntries = []
    for place, arm in enumerate(shown):
        low, high = ends[:, place].T
        panel.fill_between(shots, low, high, color=colour(place), alpha=0.15, linewidth=0)
        curve, _ = panel.plot(shots, ends[:, place], **curve_style(place, len(shots)))
        panel.axhline(means[arm], **{**guide_style(":"), "color": colour(place)})
        name = results["arm"].values[arm]
        legend.append((curve, plain(name if isinstance(name, str) else f"arm {name}")))
    panel.set(xscale="log", xlabel="shots of all arms", ylabel="mean reward")
    # A run often spans about one decade, where matplotlib's own labels would overlap.
    steps = (1, 2, 5) if shots[-1] < 300 * shots[0] else (1,)
    panel.xaxis.set(major_locator=LogLocator(subs=steps), major_formatter=EngFormatter(sep=""))
    panel.xaxis.set_minor_formatter(NullFormatter())
    panel.set_title(rf"Confidence sequences, $\delta = {number(delta)}$")
    add_legend(panel, legend, below=True)
    return figure
