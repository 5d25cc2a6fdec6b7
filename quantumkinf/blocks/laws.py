"""Outcome laws of a measurement on n copies, and their divergence as a function of one copy."""

import numpy as np
from scipy.special import rel_entr

from quantumkinf.arrays import Array, dagger, from_spectrum
from quantumkinf.blocks.monomials import monomials, products
from quantumkinf.blocks.tensors import (
    hermitian_basis,
    tensor_power,
    to_coordinates,
)
from quantumkinf.inputs import States
from quantumkinf.rounding import DOUBLE, round_off

_ENTRIES_AT_ONCE = 2**21


def divergence(law: Array, others: Array, axis: int = -1) -> Array:
    """KL(law ‖ others). Every term is non-negative, so small values keep their accuracy."""
    return (rel_entr(law, others) + (others - law)).sum(axis).clip(0)


def block_means(effects: Array, matrices: Array, copies: int) -> Array:
    """Tr M_x A^⊗n, `(matrices, outcomes)`, for each Hermitian A of a stack."""
    rows = to_coordinates(effects).T
    parts = np.array_split(matrices, 1 + len(matrices) * len(rows) // _ENTRIES_AT_ONCE)
    return np.concatenate([to_coordinates(tensor_power(part, copies)) @ rows for part in parts])


def support_weights(effects: Array, supports: Array, copies: int) -> Array:
    """Each effect's weight on the copies of each projector; round-off counts as none."""
    weights = block_means(effects, supports, copies)
    sizes = np.trace(effects, axis1=1, axis2=2).real
    return weights * (weights > round_off(effects.shape[-1]) * abs(sizes))


def block_laws(effects: Array, states: States, copies: int) -> Array:
    """The law of the outcome on copies of each state: zero exactly where the support says so."""
    in_support = states.eigenvalues > 0
    supports = from_spectrum(in_support, states.eigenvectors)
    weights = support_weights(effects, supports, copies)
    least = np.where(in_support, states.eigenvalues, 1).min(-1, keepdims=True)
    laws = block_means(effects, states.matrices, copies)
    return np.maximum(laws, least**copies * weights) * (weights > 0)


class Landscape:
    """KL(law ‖ M(σ^⊗n)) for σ = BSB†, as a function of the real coordinates of S.

    Each probability is a polynomial of degree n in them. Its coefficients are found once, so the
    cost of a point does not grow with the dimension d^n.
    """

    def __init__(self, effects: Array, law: Array, frame: Array, copies: int) -> None:
        self.copies, self.variables = copies, frame.shape[1] ** 2
        span = np.linalg.qr(frame)[0]
        possible = support_weights(effects, (span @ dagger(span))[None], copies)[0] > 0
        #: Whether an outcome of `law` never occurs on the frame's span.
        self.infinite = bool(law[~possible].any())
        self.law = law[possible]
        directions = frame @ hermitian_basis(frame.shape[1]) @ dagger(frame)
        self.coefficients = np.concatenate(
            [
                monomials(self.variables, copies).symmetrised(_expand(part, directions, copies))
                for part in np.array_split(effects, 1 + effects.size // _ENTRIES_AT_ONCE)
                if len(part)
            ]
        )[possible]
        identity = to_coordinates(np.eye(frame.shape[1]))[None]
        # Smaller probabilities are lost in the cancellation between terms.
        self.floor = DOUBLE * abs(self.features(identity) @ self.coefficients.T) + 1e-150

    def features(self, points: Array) -> Array:
        return monomials(self.variables, self.copies).at(points)

    def laws(self, features: Array) -> Array:
        return np.maximum(features @ self.coefficients.T, self.floor)

    def values(self, points: Array) -> Array:
        return divergence(self.law, self.laws(self.features(points)))

    def ranking(self, features: Array) -> Array:
        """The values up to a constant, and faster."""
        parts = np.array_split(features, 1 + len(features) * len(self.law) // _ENTRIES_AT_ONCE)
        return np.concatenate([np.log(self.laws(part)) @ -self.law for part in parts])

    def derivatives(self, points: Array) -> tuple[Array, Array]:
        """The gradient and the Hessian at each point, along directions that keep the trace."""
        n, size = self.copies, self.variables
        lowered = self.coefficients[:, products(size, n, 1)]
        slopes = n * np.tensordot(monomials(size, n - 1).at(points), lowered, (1, 2))
        laws = np.maximum((slopes @ points[:, :, None])[..., 0] / n, self.floor)
        ratios = self.law / laws
        gradients = ((1 - ratios)[:, None] @ slopes)[:, 0]
        hessians = slopes.swapaxes(1, 2) @ ((ratios / laws)[..., None] * slopes)
        if n > 1:
            weighted = ((1 - ratios) @ self.coefficients)[:, products(size, n, 2)]
            bends = weighted @ monomials(size, n - 2).at(points)[..., None]
            hessians += n * (n - 1) * bends.reshape(hessians.shape)
        return gradients, hessians


def _expand(effects: Array, directions: Array, copies: int) -> Array:
    """Tr M_x (K_a ⊗ K_b ⊗ …) for every choice among the matrices `directions`."""
    dimension = directions.shape[-1]
    paired = [axis for copy in range(1, copies + 1) for axis in (copy, copy + copies)]
    tensor = effects.reshape(-1, *[dimension] * (2 * copies)).transpose(0, *paired)
    columns = directions.conj().reshape(len(directions), -1).T
    for _ in range(copies):
        tensor = tensor.reshape(len(effects), len(columns), -1).swapaxes(1, 2) @ columns
    return tensor.real.reshape(len(effects), -1)
