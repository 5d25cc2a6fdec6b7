"""K_inf and D_inf of one state, against the threshold."""

from collections.abc import Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from quantumkinf.base.conversion import as_count, as_reals
from quantumkinf.base.errors import InputError
from quantumkinf.base.observables import as_observable, spectral_laws
from quantumkinf.base.states import as_state
from quantumkinf.base.types import EffectLike, RealLike, StateLike
from quantumkinf.confusing_sets.d_inf import d_inf
from quantumkinf.confusing_sets.k_inf import k_inf
from quantumkinf.plots.style import (
    D_INF,
    K_INF,
    LegendEntries,
    add_legend,
    colour,
    guide_style,
    number,
    panel_for,
    plain,
)

#: Both curves diverge at the top of the spectrum, so they stop this share of the range before it.
_MARGIN = 0.01


def plot_thresholds(
    rho: StateLike,
    effect: EffectLike,
    threshold: RealLike | None = None,
    *,
    name: str = "ρ",
    points: int = 48,
    ax: Axes | None = None,
) -> Figure:
    """Draw K_inf and D_inf against the threshold, from the state's mean to the top eigenvalue.

    Parameters
    ----------
    rho : StateLike
        The state, `(d, d)` or a ket.
    effect : EffectLike
        The reward observable F, `(d, d)`.
    threshold : RealLike, optional
        One or more thresholds to mark with their two values, in the units of F.
    name : str
        What the figure calls the state.
    points : int
        The number of points on each curve. Each costs one D_inf.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The figure, which is neither shown nor saved.

    Raises
    ------
    InputError
        If an argument is wrong, or the mean of ρ is already the top eigenvalue.

    Examples
    --------
    >>> import quantumkinf as qk
    >>> rho, effect = [[0.5, 0.45], [0.45, 0.5]], [[1, 0], [0, 0]]
    >>> qk.plots.plot_thresholds(rho, effect, 0.95).savefig("thresholds.png")
    """
    state = as_state(rho, "rho")
    observable = as_observable(effect, "effect", state.dimension)
    spectrum = spectral_laws([state], observable)
    mean, top = spectrum.best_mean, spectrum.values[-1]
    if mean == top:
        raise InputError("rho has the greatest possible mean, so no threshold lies above it")
    # The points crowd towards the top, where the curves are steep.
    shares = np.sin(np.linspace(0, np.pi / 2, as_count(points, "points", 2))) * (1 - _MARGIN)
    marked = [] if threshold is None else np.unique(as_reals(threshold, "threshold")[0]).tolist()
    thresholds = np.union1d(mean + (top - mean) * shares, marked)

    lower = k_inf(state, observable, thresholds).value
    upper = d_inf(state, observable, thresholds).value

    figure, panel = panel_for(ax)
    panel.fill_between(thresholds, lower, upper, color=colour(1), alpha=0.08, linewidth=0)
    at_mark = np.isin(thresholds, marked)
    legend: LegendEntries = []
    for symbol, values, ink, dashes in (D_INF, upper, 1, "--"), (K_INF, lower, 0, "-"):
        (curve,) = panel.plot(thresholds, values, color=colour(ink), linestyle=dashes)
        panel.plot(thresholds[at_mark], values[at_mark], "o", color=colour(ink))
        legend.append(
            (curve, f"${symbol} = {_listed(values[at_mark])}$" if marked else f"${symbol}$")
        )
    if guides := [panel.axvline(mark, **guide_style(":")) for mark in marked]:
        legend.append((guides[0], rf"at $\mu = {_listed(marked, 6)}$"))
    panel.set_ylim(bottom=0)
    panel.locator_params(axis="x", nbins=5)
    panel.set(xlabel=r"threshold $\mu$", ylabel="divergence (nats)")
    panel.set_title(f"{plain(name)}, of mean {mean:.6g}")
    add_legend(panel, legend)
    return figure


def _listed(values: Iterable[float], digits: int = 4) -> str:
    return r",\ ".join(number(value, digits) for value in values)
