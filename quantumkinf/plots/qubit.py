"""A qubit in the Bloch ball, with its half-space, its witness and its closest state."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from quantumkinf.base.conversion import as_real
from quantumkinf.base.errors import InputError
from quantumkinf.base.linear_algebra import Array, dagger
from quantumkinf.base.observables import as_observable, spectral_laws
from quantumkinf.base.states import as_state
from quantumkinf.base.types import EffectLike, StateLike
from quantumkinf.confusing_sets.d_inf import d_inf
from quantumkinf.confusing_sets.k_inf import k_inf
from quantumkinf.divergences.measured import measured_relative_entropy
from quantumkinf.divergences.umegaki import relative_entropy
from quantumkinf.plots.style import (
    D_INF,
    K_INF,
    add_legend,
    colour,
    guide_style,
    number,
    panel_for,
    plain,
)

#: A level curve has this many points, each found to 2⁻¹² of its distance from the circle.
_RAYS = 180
_HALVINGS = 11


def plot_qubit(
    rho: StateLike, effect: EffectLike, threshold: float, *, name: str = "ρ", ax: Axes | None = None
) -> Figure:
    """Draw a qubit's witness and closest state, in a slice of the Bloch ball.

    The slice holds the state and the axis of `effect`, which points up. By symmetry the witness and
    the closest state lie in it too. Each is drawn with the level curve of its divergence from ρ,
    which touches the half-space there.

    Parameters
    ----------
    rho : StateLike
        A state of one qubit.
    effect : EffectLike
        The reward observable F, `(2, 2)`.
    threshold : float
        The mean μ, in the units of F.
    name : str
        What the figure calls the state.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The figure, which is neither shown nor saved.

    Raises
    ------
    InputError
        If an argument is wrong, or F is a multiple of the identity.

    Examples
    --------
    >>> import quantumkinf as qk
    >>> rho, effect = [[0.5, 0.45], [0.45, 0.5]], [[1, 0], [0, 0]]
    >>> qk.plots.plot_qubit(rho, effect, 0.95).savefig("qubit.png")
    """
    state, threshold = as_state(rho, "rho", 2), as_real(threshold, "threshold")
    observable = as_observable(effect, "effect", 2)
    if len(spectral_laws([state], observable).values) < 2:
        raise InputError("effect is a multiple of the identity, so it has no axis to draw")
    bottom, top = observable.eigenvalues

    def place(matrix: Array) -> Array:
        entries = dagger(observable.eigenvectors) @ matrix @ observable.eigenvectors
        return np.array([2 * abs(entries[0, 1]), (entries[1, 1] - entries[0, 0]).real])

    figure, panel = panel_for(ax, aspect=0.85)
    centre = place(state.matrices)
    region = _draw_ball(panel, 2 * (threshold - bottom) / (top - bottom) - 1)
    legend = [
        (panel.plot(*centre, "o", color=guide_style()["color"], zorder=4)[0], r"$\rho$"),
        (region, rf"$\mathrm{{Tr}}\,\sigma F \geq {number(threshold, 6)}$"),
    ]
    problem = state, observable, threshold
    curves = [
        (k_inf(*problem), _measured, "witness", rf"D_M(\rho\|\sigma) = {K_INF}", "D", "-"),
        (
            d_inf(*problem),
            relative_entropy,
            "closest state",
            rf"D(\rho\|\sigma) = {D_INF}",
            "s",
            "--",
        ),
    ]
    least: Any
    for ink, (least, divergence, point, equation, marker, dashes) in enumerate(curves):
        label = f"${equation} = {number(least.value)}$"
        if 0 < least.value < np.inf:
            (dot,) = panel.plot(*place(least.witness), marker, color=colour(ink), zorder=3)
            level = _level_curve(divergence, centre, least.value)
            (curve,) = panel.plot(*level.T, color=colour(ink), linestyle=dashes)
            legend += [(dot, point), (curve, label)]
        else:
            legend += [(panel.plot([], [], " ")[0], label)]
    panel.set_title(f"{plain(name)} in the Bloch ball")
    add_legend(panel, legend[::2] + legend[1::2], below=True)
    return figure


def _draw_ball(panel: Axes, height: float) -> Artist:
    """The unit circle, and the cap above `height`, which is returned."""
    panel.add_patch(Circle((0, 0), 1, fill=False, color="0.5"))
    angles = np.linspace(-1, 1, _RAYS) * np.arccos(np.clip(height, -1, 1))
    (cap,) = panel.fill(np.sin(angles), np.cos(angles), color=colour(2), alpha=0.3, linewidth=0)
    panel.set(xlim=(-1.05, 1.05), ylim=(-1.05, 1.05), aspect="equal")
    panel.set(xticks=[-1, 0, 1], yticks=[-1, 0, 1])
    panel.set(xlabel="across the axis of $F$", ylabel="along the axis of $F$")
    return cap


def _level_curve(divergence: Callable[[Array, Array], Array], centre: Array, level: float) -> Array:
    """Where the divergence from the state at `centre` reaches `level`.

    It is convex, so it grows along each segment from there to the circle: bisect them all.
    """
    angles = np.linspace(0, 2 * np.pi, _RAYS + 1)
    segments = np.stack([np.sin(angles), np.cos(angles)], axis=-1) - centre
    rho, shares = _states_at(centre), np.full((len(angles), 1), 0.5)
    for step in 0.5 ** np.arange(2, _HALVINGS + 2):
        is_short = divergence(rho, _states_at(centre + shares * segments)) < level
        shares += np.where(is_short[:, None], step, -step)
    return centre + shares * segments


def _states_at(points: Array) -> Array:
    across, along = (points / np.linalg.norm(points, axis=-1, keepdims=True).clip(1)).T
    return np.transpose([[1 + along, across], [across, 1 - along]]) / 2


def _measured(rho: Array, sigma: Array) -> Array:
    return measured_relative_entropy(rho, sigma).value
