"""Figures of what counts tell: means and constants with their intervals, and a fitted state."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from quantumkinf.base.states import as_state
from quantumkinf.base.types import StateLike
from quantumkinf.counts import EstimatedConstants, Interval
from quantumkinf.plots.style import colour, panel_for, plain

#: Up to this dimension, every row and column of a state is labelled.
_MOST_LABELS = 8
#: The side of the square of a state's largest entry, in cells.
_LARGEST_SIDE = 0.9


def plot_means(found: EstimatedConstants, *, ax: Axes | None = None) -> Figure:
    """Each arm's mean with its confidence interval.

    An arm whose counts shot noise does not explain has a hollow marker and an asterisk.

    Parameters
    ----------
    found : EstimatedConstants
        What `estimate_constants` returned.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import quantumkinf as qk
    >>> found = qk.estimate_constants([{"Z": [95, 5]}, {"Z": [70, 30]}], "Z")
    >>> qk.plots.plot_means(found).axes[0].get_xlabel()
    'mean ..., with $95...%$ interval'
    """
    figure, ax = panel_for(ax)
    flagged = [bool(arm.check and not arm.check.passed) for arm in found.arms]
    rows = [
        (plain(arm.name) + " *" * flag, arm.mean, arm.mean_interval, flag)
        for arm, flag in zip(found.arms, flagged, strict=True)
    ]
    _draw_intervals(ax, rows)
    label = rf"mean $\mathrm{{Tr}}\,\rho F$, with ${100 * found.confidence:g}\%$ interval"
    ax.set_xlabel(label + "\n* counts not explained by shot noise" * any(flagged))
    return figure


def plot_constants(found: EstimatedConstants, *, ax: Axes | None = None) -> Figure:
    """The single-copy constant and the memory floor with their confidence intervals.

    An interval with no upper end runs to the edge, and ends in an arrow.

    Parameters
    ----------
    found : EstimatedConstants
        What `estimate_constants` returned.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import quantumkinf as qk
    >>> found = qk.estimate_constants([{"Z": [95, 5]}, {"Z": [70, 30]}], "Z")
    >>> [label.get_text() for label in qk.plots.plot_constants(found).axes[0].get_yticklabels()]
    ['single\\ncopy']
    """
    figure, ax = panel_for(ax)
    rows = [("single\ncopy", found.single_copy, found.single_copy_interval, False)]
    if found.memory_floor is not None and found.memory_floor_interval:
        rows.append(("memory\nfloor", found.memory_floor, found.memory_floor_interval, False))
    finite = [x for _, value, ends, _ in rows for x in (value, *ends) if np.isfinite(x)]
    unbounded = any(np.isinf(ends.high) for _, _, ends, _ in rows)
    ax.set_xlim(0, (2 if unbounded else 1.1) * max(finite, default=0) or 1)
    _draw_intervals(ax, rows)
    ax.set_xlabel(rf"regret per $\ln T$, with ${100 * found.confidence:g}\%$ interval")
    return figure


def plot_state(state: StateLike, *, name: str | None = None, ax: Axes | None = None) -> Figure:
    """A density matrix, with a square for each entry whose area is proportional to its size.

    The real parts are on and above the diagonal, and the imaginary parts below it. A filled square
    is positive, and a hollow one is negative.

    Parameters
    ----------
    state : StateLike or StateFit
        One state.
    name : str, optional
        The title.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import quantumkinf as qk
    >>> fit = qk.fit_state({"Z": [10, 0], "X": [7, 3], "Y": [5, 5]})
    >>> qk.plots.plot_state(fit, name="source A").axes[0].get_title()
    'source A'
    """
    matrix = as_state(state, "state").matrices
    figure, ax = panel_for(ax)
    d = len(matrix)
    entries = (np.triu(matrix.real) + np.tril(matrix.imag, -1)).ravel()
    largest = abs(entries).max()
    sides = _LARGEST_SIDE * np.sqrt(abs(entries) / largest)
    centres = np.indices((d, d))[::-1].reshape(2, -1).T
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2
    squares = centres[:, None] + sides[:, None, None] * corners
    ax.add_collection(PolyCollection(list(squares[entries > 0]), facecolor=colour(0), linewidth=0))
    hollow = list(squares[entries < 0])
    ax.add_collection(
        PolyCollection(hollow, facecolor="none", edgecolor=colour(1), linewidth=min(8 / d, 1))
    )
    steps = np.arange(d + 1).repeat(2) - 0.5
    ax.plot(steps[:-2], steps[1:-1], color="0.5", linewidth=0.6)

    ticks = range(0, d, -(-d // _MOST_LABELS))
    qubits = d.bit_length() - 1
    labels = [f"{tick:0{qubits}b}" if d == 2**qubits else str(tick) for tick in ticks]
    ax.set_xticks(ticks, labels, rotation=90 * (d > 4))
    ax.set_yticks(ticks, labels)
    ax.set(xlim=(-0.5, d - 0.5), ylim=(d - 0.5, -0.5), aspect="equal")
    ax.grid(False)
    ax.set_xlabel(
        r"$\mathrm{Re}\,\rho$ above the line, $\mathrm{Im}\,\rho$ below"
        f"\nhollow: negative; largest: {largest:.2f}"
    )
    if name is not None:
        ax.set_title(plain(name))
    return figure


def _draw_intervals(ax: Axes, rows: Sequence[tuple[str, float, Interval, bool]]) -> None:
    """A labelled row for each (label, value, interval, whether the marker is hollow)."""
    for place, (_, value, (low, high), hollow) in enumerate(rows):
        if np.isinf(high):
            high = ax.get_xlim()[1]
            ax.plot(high, place, ">", color=colour(0), clip_on=False)
            ax.plot([min(low, high), high], [place] * 2, "-|", color=colour(0), markevery=[0])
        else:
            ax.plot([low, high], [place] * 2, "-|", color=colour(0))
        ax.plot(
            value,
            place,
            "o",
            color=colour(0),
            markerfacecolor=ax.get_facecolor() if hollow else colour(0),
        )
    ax.set_yticks(range(len(rows)), [row[0] for row in rows])
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.locator_params(axis="x", nbins=5)
