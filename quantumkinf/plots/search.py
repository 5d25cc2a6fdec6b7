"""Many-copy games: where a measurement is weak, and how the envelope grows with the copies."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from matplotlib.ticker import MaxNLocator

from quantumkinf.base.errors import InputError
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.types import EffectLike, StateLike
from quantumkinf.blocks import BlockEnvelope, Orbit, orbit, worst_case
from quantumkinf.blocks.adversaries import block_means, divergence
from quantumkinf.blocks.regions import qubit_frame
from quantumkinf.blocks.setting import Setting, as_block_measurement, as_setting
from quantumkinf.blocks.worst_cases import as_fixed
from quantumkinf.plots.style import (
    D_INF,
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

#: The orbit's weight beyond these times is 1.6e-4.
_TIMES = np.linspace(-3, 3, 601)


def plot_measurement(
    measurement: Any,
    rho: StateLike,
    effect: EffectLike,
    threshold: float,
    *,
    fixed: Sequence[tuple[EffectLike, complex]] | None = None,
    name: str = "ρ",
    ax: AxesLike | None = None,
) -> Figure:
    """A measurement's divergence per copy along the orbit and, for a qubit, over the boundary disc.

    The disc holds the states whose mean reward is the threshold. On it are drawn the orbit, the
    slice of `fixed`, and the hardest states of the half-space and of the slice.

    Parameters
    ----------
    measurement : array or result
        A measurement on several copies, as `worst_case` takes it.
    rho, effect, threshold
        The state, the reward observable F and the mean μ.
    fixed : list of (observable, value), optional
        The slice.
    name : str
        What the figure calls the state.
    ax : matplotlib Axes or a pair of them, optional
        Where to draw. One gets the orbit, and a pair gets a qubit's disc and the orbit.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    InputError
        If an argument is wrong, or K_inf is 0 or infinite.

    Examples
    --------
    >>> from quantumkinf.plots.search import plot_measurement
    >>> rho, effect = [[0.5, 0.45], [0.45, 0.5]], [[1, 0], [0, 0]]
    >>> plot_measurement([effect, [[0, 0], [0, 1]]], rho, effect, 0.95).savefig("spectral.png")
    """
    setting = as_setting(rho, effect, threshold)
    if not setting.solvable:
        raise InputError(f"there is nothing to draw: K_inf is {setting.single_copy.value:g}")
    effects, copies = as_block_measurement(measurement, setting.rho.dimension, None)
    circuit, is_qubit = orbit(rho, effect, threshold), setting.rho.dimension == 2
    figure, panels = panels_for(ax, 1 + is_qubit, aspect=1.05 if is_qubit else None)
    if len(panels) == 2:
        _draw_disc(panels[0], setting, effects, circuit, fixed)
    _draw_orbit(panels[-1], circuit, effects)
    title = f"A {copies}-copy measurement of {plain(name)}"
    (figure.suptitle if ax is None else panels[0].set_title)(title)
    return figure


def plot_envelope(
    envelopes: Sequence[BlockEnvelope], *, name: str = "ρ", ax: Axes | None = None
) -> Figure:
    """The envelope K^(n) against the number of copies n, between K_inf and D_inf.

    Parameters
    ----------
    envelopes : sequence of BlockEnvelope
        Results of `block_envelope` for one state.
    name : str
        What the figure calls the state.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    InputError
        If there are no envelopes, or they are infinite.

    Examples
    --------
    >>> import quantumkinf as qk
    >>> from quantumkinf.plots.search import plot_envelope
    >>> problem = [[0.5, 0.45], [0.45, 0.5]], [[1, 0], [0, 0]], 0.95
    >>> plot_envelope([qk.block_envelope(*problem, n) for n in (1, 2)]).savefig("envelope.png")
    """
    if not envelopes or envelopes[0].value == np.inf:
        raise InputError("there is nothing to draw: envelopes must hold finite results")
    points = np.array(sorted((envelope.copies, envelope.value) for envelope in envelopes))
    k_inf, d_inf = envelopes[0].lower, envelopes[0].d_inf
    figure, panel = panel_for(ax)
    legend: LegendEntries = [
        (panel.axhline(d_inf, color=colour(1), linestyle="--"), f"${D_INF} = {number(d_inf)}$"),
        (panel.plot(*points.T, **curve_style(2))[0], "$K^{(n)}$: state chosen first"),
        (panel.axhline(k_inf, color=colour(0)), f"$V_n = {K_INF} = {number(k_inf)}$"),
    ]
    panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    panel.set(xlabel="copies $n$", ylabel="nats per copy", title=f"The envelope of {plain(name)}")
    add_legend(panel, legend)
    return figure


def _draw_orbit(panel: Axes, circuit: Orbit, effects: Array) -> None:
    values, average = circuit.divergences(effects, times=_TIMES), circuit.average(effects)
    k_inf = circuit.k_inf
    legend: LegendEntries = [
        (panel.plot(_TIMES, values, color=colour(2))[0], "against the state at $t$"),
        (panel.axhline(k_inf, color=colour(0), linestyle="--"), f"${K_INF} = {number(k_inf)}$"),
        (panel.axhline(average, **guide_style(":")), rf"$\beta$-average: ${number(average)}$"),
    ]
    # A flat curve is shown as flat, not as its round-off.
    low, high = panel.get_ylim()
    panel.set_ylim(min(low, 0.95 * k_inf), max(high, 1.05 * k_inf))
    panel.set(xlabel="time $t$ on the orbit", ylabel="nats per copy")
    add_legend(panel, legend)


def _draw_disc(panel: Axes, setting: Setting, effects: Array, circuit: Orbit, fixed: Any) -> None:
    paulis, k_inf = qubit_frame(setting), circuit.k_inf

    def bloch(matrices: Array) -> Array:
        return np.einsum("pij,...ji->p...", paulis, matrices).real

    height = bloch(circuit.witness)[2]
    radius, centre = np.sqrt(1 - height**2), (np.eye(2) + height * paulis[2]) / 2
    points = radius * np.outer(np.linspace(0, 1, 40), np.exp(2j * np.pi * np.linspace(0, 1, 121)))
    states = centre + np.tensordot(np.dstack([points.real, points.imag]), paulis[:2], 1) / 2
    worst = worst_case(effects, setting.rho, setting.effect, setting.threshold, fixed=fixed)
    stack = np.concatenate([[setting.rho.matrices], states.reshape(-1, 2, 2)])
    laws = block_means(effects, stack, worst.copies).clip(1e-300)
    values = divergence(laws[0], laws[1:]) / worst.copies
    span = k_inf * np.clip(1.5 * (1 - values.min() / k_inf), 0.05, 1)
    levels = np.linspace(k_inf - span, k_inf + span, 18)
    shown = values.clip(levels[0], k_inf + 2 * span).reshape(points.shape)
    shading = panel.contourf(points.real, points.imag, shown, levels, cmap="Blues_r", extend="max")
    if shown.min() < (1 - 1e-6) * k_inf < shown.max():
        panel.contour(points.real, points.imag, shown, [k_inf], colors="black", linewidths=0.6)
    bar = panel.figure.colorbar(shading, ax=panel, shrink=0.8)
    bar.set_ticks([levels[0], levels[-1], k_inf])
    bar.set_ticklabels(
        [f"${text}$" for text in (number(levels[0], 3), number(levels[-1], 3), K_INF)]
    )
    rim = panel.add_patch(Circle((0, 0), radius, fill=False, color="0.5"))
    (arc,) = panel.plot(*bloch(circuit.at(_TIMES))[:2], color=colour(1), linewidth=2)
    legend: LegendEntries = [(arc, r"orbit, $|t| \leq 3$")]
    for zero in as_fixed(fixed, 2):
        normal = complex(*bloch(zero)[:2]) / 2
        if abs(normal) > 1e-9:
            foot = -np.trace(centre @ zero).real / normal.conjugate()
            ends = foot + np.array([-1j, 1j]) * radius * normal / abs(normal)
            (line,) = panel.plot(ends.real, ends.imag, "--", color="black", clip_path=rim)
            legend.append((line, "slice"))
    for case, marker in (worst, "o"), (worst.half_space, "X"):
        if case is not None:
            *place, level = bloch(case.witness)
            (dot,) = panel.plot(*place, marker, color="white", mec="black")
            above = "\n(above the disc)" * bool(level - height > 1e-6 * (1 - height))
            legend.append((dot, f"hardest of {case.against}: ${number(case.value)}${above}"))
    limits = -1.05 * radius, 1.05 * radius
    panel.set(xlim=limits, ylim=limits, aspect="equal")
    panel.set(xlabel=r"$x$, towards $\rho$", ylabel=r"$y$, normal to $\rho$ and $F$")
    add_shared_legend([panel], legend, below=True)
