"""The states with Tr σF = μ, among which the envelope's minimum lies.

A channel that fixes ρ, applied to every copy, cannot raise D_M(ρ^⊗n ‖ σ^⊗n). Three such channels
shrink the search: see `compressed`, `Boundary` and `chord`.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import block_diag

from quantumkinf.arrays import Array, dagger, squared_modulus
from quantumkinf.blocks.setting import Setting, as_setting
from quantumkinf.rounding import level_starts


def compressed(setting: Setting) -> tuple[Setting, Array]:
    """The same problem, with F diagonal, on the least subspace that needs searching; its basis.

    That is the span of the parts of ρ in each eigenspace of F, with at least one top eigenvector.
    Moving the rest of σ to that eigenvector fixes ρ, and does not lower the mean.
    """
    rho, effect = setting.rho, setting.effect
    factor = rho.factor_in(effect.eigenvectors)
    starts = level_starts(effect.eigenvalues, effect.tolerance * float(effect.norm))
    spans, values = [], []
    for level in np.split(np.arange(rho.dimension), starts[1:]):
        vectors, sizes, _ = np.linalg.svd(factor[level], full_matrices=False)
        rank = max(int((sizes > rho.tolerance).sum()), int(level[0] == starts[-1]))
        spans.append(vectors[:, :rank])
        values += [effect.eigenvalues[level[-1]]] * rank
    span = block_diag(*spans)
    factor = dagger(span) @ factor
    state = factor @ dagger(factor) / squared_modulus(factor).sum()
    return as_setting(state, np.diag(values), setting.threshold), effect.eigenvectors @ span


class Boundary:
    """Unconstrained coordinates for the states of mean μ, under a diagonal F.

    Mixing σ with ρ fixes ρ, so no state of a higher mean is needed. The coordinates are a matrix A:
    its rows above μ, and those below, are scaled to balance each other, and σ ∝ AA†.
    """

    def __init__(self, setting: Setting) -> None:
        self.room = np.diag(setting.effect.matrix).real - setting.threshold
        self.same_side = (self.room > 0)[:, None] == (self.room > 0)
        # Under a threshold near the top, the lower rows must be small; this evens the curvature.
        self.units = np.maximum(1 - self.room / self.room[-1], 1) ** -0.5

    def coordinates(self, factor: Array) -> Array:
        return np.array(factor / self.units[:, None], complex, order="C").view(float).ravel()

    def factor(self, coordinates: Array) -> tuple[Array, Callable[[Array], Array]]:
        """B with σ = BB†, and the map from a gradient in σ to the one in the coordinates."""
        rows = self.units[:, None] * coordinates.view(complex).reshape(len(self.room), -1)
        levers = self.same_side @ (abs(self.room) * squared_modulus(rows).sum(1))
        scales = levers[:, None] ** -0.5
        scales /= np.linalg.norm(scales * rows)
        factor = scales * rows

        def pull_back(gradient: Array) -> Array:
            slope = 2 * gradient @ factor
            slope -= np.vdot(factor, slope).real * factor
            stretch = self.same_side @ np.vecdot(factor, slope).real
            slope = scales * slope - (stretch * abs(self.room) / levers)[:, None] * rows
            return (self.units[:, None] * slope).view(float).ravel()

        return factor, pull_back


def qubit_frame(setting: Setting) -> Array:
    """A qubit's Pauli matrices X, Y and Z, turned so that F is along Z and ρ leans towards X."""
    bottom, top = setting.effect.eigenvectors.T
    bottom = bottom * np.exp(1j * np.angle(bottom.conj() @ setting.rho.matrices @ top))
    raising = np.outer(top, bottom.conj())
    across, normal = raising + dagger(raising), 1j * (dagger(raising) - raising)
    return np.array([across, normal, -1j * across @ normal])


def chord(setting: Setting, coherences: Array) -> Array:
    """Factors of the qubit states of mean μ in the plane of ρ and F, by coherence from −1 to 1.

    Turning σ about the Bloch vector of ρ fixes ρ, and the mean is greatest in this plane.
    """
    phase = np.exp(1j * np.angle(setting.rho.matrices[1, 0]))
    factors = np.zeros((len(coherences), 2, 2), complex)
    factors[:, 0, 0] = 1
    factors[:, 1] = np.column_stack([phase * coherences, np.sqrt(1 - coherences**2)])
    return np.sqrt(np.diag(setting.single_copy.witness).real)[:, None] * factors
