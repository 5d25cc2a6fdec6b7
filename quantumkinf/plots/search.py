"""Many-copy games: where a measurement is weak, and how the envelope grows with the copies."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from matplotlib.ticker import MaxNLocator

from quantumkinf.base.errors import InputError
from quantumkinf.base.linear_algebra import Array
from quantumkinf.blocks import BlockEnvelope, Orbit, orbit, worst_case
from quantumkinf.blocks.adversaries import block_means, divergence
from quantumkinf.blocks.regions import qubit_frame
from quantumkinf.blocks.setting import Setting, as_block_measurement, as_setting
from quantumkinf.blocks.worst_cases import as_fixed
from quantumkinf.plots.style import (
    COLOURS,
    D_INF_COLOUR,
    GUIDE_COLOUR,
    K_INF_COLOUR,
    add_legend,
    new_figure,
    plain,
)

_ORBIT_COLOUR, _SLICE_COLOUR = COLOURS[2], COLOURS[6]
#: The orbit's weight beyond these times is 1.6e-4.
_TIMES = np.linspace(-3, 3, 601)


def plot_measurement(
    measurement: Any, rho: Any, effect: Any, threshold: Any, *, fixed: Any = None, name: str = "ρ"
) -> Figure:
    """A measurement's divergence per copy along the orbit and, for a qubit, over the boundary disc.

    The disc holds the states whose mean reward is the threshold. On it are drawn the orbit, the
    slice of `fixed`, and the hardest states of the half-space and of the slice.
    """
    setting = as_setting(rho, effect, threshold)
    if not setting.solvable:
        raise InputError(f"there is nothing to draw: K_inf is {setting.single_copy.value:g}")
    effects, copies = as_block_measurement(measurement, setting.rho.dimension, None)
    circuit, is_qubit = orbit(rho, effect, threshold), setting.rho.dimension == 2
    figure, panels = new_figure(1, 1 + is_qubit, panel_size=(5.4, 5.2))
    if is_qubit:
        _draw_disc(panels[0], setting, effects, circuit, fixed)
    _draw_orbit(panels[-1], circuit, effects)
    figure.suptitle(f"A {copies}-copy measurement of {plain(name)}")
    return figure


def plot_envelope(envelopes: Sequence[BlockEnvelope], *, name: str = "ρ") -> Figure:
    """K^(n) against n, between K_inf and D_inf, from results of `block_envelope` for one state."""
    if not envelopes or envelopes[0].value == np.inf:
        raise InputError("there is nothing to draw: envelopes must hold finite results")
    points = np.array(sorted((envelope.copies, envelope.value) for envelope in envelopes))
    k_inf, d_inf = envelopes[0].lower, envelopes[0].d_inf
    figure, (panel,) = new_figure()
    legend = [
        (panel.axhline(d_inf, color=D_INF_COLOUR, linestyle="--"), f"D_inf = {d_inf:.6g}"),
        (panel.plot(*points.T, "o-", color=COLOURS[2])[0], "K^(n): the state is chosen first"),
        (panel.axhline(k_inf, color=K_INF_COLOUR), f"V_n = K_inf = {k_inf:.6g}"),
    ]
    panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    panel.set(xlabel="copies, n", ylabel="nats per copy", title=f"The envelope of {plain(name)}")
    add_legend(panel, legend, (0.45, 0.1))
    return figure


def _draw_orbit(panel: Axes, circuit: Orbit, effects: Array) -> None:
    values, average = circuit.divergences(effects, times=_TIMES), circuit.average(effects)
    legend = [
        (panel.plot(_TIMES, values, color=_ORBIT_COLOUR)[0], "against the orbit's state at t"),
        (panel.axhline(circuit.k_inf, color=K_INF_COLOUR), f"K_inf = {circuit.k_inf:.6g}"),
        (panel.axhline(average, color=GUIDE_COLOUR, linestyle=":"), f"β-average: {average:.6g}"),
    ]
    # A flat curve is shown as flat, not as its round-off.
    low, high = panel.get_ylim()
    panel.set_ylim(min(low, 0.95 * circuit.k_inf), max(high, 1.05 * circuit.k_inf))
    panel.set(xlabel="time on the orbit, t", ylabel="nats per copy")
    panel.figure.legend(*zip(*legend, strict=True), loc="outside lower right", frameon=False)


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
    shading = panel.contourf(points.real, points.imag, shown, levels, cmap="PuOr_r", extend="max")
    bar = panel.figure.colorbar(shading, ax=panel, shrink=0.8)
    bar.set_ticks([levels[0], levels[-1], k_inf])
    bar.set_ticklabels([f"{levels[0]:.3g}", f"{levels[-1]:.3g}", "K_inf"])
    rim = panel.add_patch(Circle((0, 0), radius, fill=False, color=GUIDE_COLOUR))
    (arc,) = panel.plot(*bloch(circuit.at(_TIMES))[:2], color=_ORBIT_COLOUR, linewidth=2)
    legend: list[tuple[Artist, str]] = [(arc, "orbit, |t| ≤ 3")]
    for zero in as_fixed(fixed, 2):
        normal = complex(*bloch(zero)[:2]) / 2
        if abs(normal) > 1e-9:
            foot = -np.trace(centre @ zero).real / normal.conjugate()
            ends = foot + np.array([-1j, 1j]) * radius * normal / abs(normal)
            (line,) = panel.plot(ends.real, ends.imag, "--", color=_SLICE_COLOUR, clip_path=rim)
            legend.append((line, "slice"))
    for case, marker in (worst, "o"), (worst.half_space, "X"):
        if case is not None:
            *place, level = bloch(case.witness)
            (dot,) = panel.plot(*place, marker, color="white", mec="black", markersize=9)
            above = " (above the disc)" * bool(level - height > 1e-6 * (1 - height))
            legend.append((dot, f"hardest of {case.against}{above}: {case.value:.6g}"))
    limits = -1.05 * radius, 1.05 * radius
    panel.set(xlim=limits, ylim=limits, aspect="equal")
    panel.set(xlabel="x, towards ρ", ylabel="y, across the plane of ρ and the reward")
    panel.figure.legend(*zip(*legend, strict=True), loc="outside lower left", frameon=False)
