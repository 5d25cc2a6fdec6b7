"""Convex sets of states: the half-space, its slices by linear equalities, and its boundary."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag, null_space

from quantumkinf.base.errors import ConvergenceError
from quantumkinf.base.linear_algebra import Array, dagger, from_spectrum, squared_modulus
from quantumkinf.base.rounding import level_starts
from quantumkinf.blocks.setting import Setting, as_setting
from quantumkinf.blocks.tensor_powers import from_coordinates, positive_root, to_coordinates

# Convex sets of states, in coordinates in which they are round however thin they are.


@dataclass(frozen=True, eq=False)
class Region:
    """The states σ = BSB† with S ⪰ 0, Tr σZ = 0 for each Z of `zeros`, and Tr σ·`excess` ≥ 0.

    A point is the real coordinates of S. The frame B puts S = I strictly inside the set.
    """

    frame: Array  #: (d, rank)
    zeros: Array  #: (count, d, d), linearly independent on the frame's span
    excess: Array  #: (d, d); the identity where there is no inequality

    @cached_property
    def centre(self) -> Array:
        return to_coordinates(np.eye(self.frame.shape[1]))

    def functionals(self, observables: Array) -> Array:
        """The vectors whose dot product with a point is its state's mean of each observable."""
        return to_coordinates(dagger(self.frame) @ observables @ self.frame)

    @cached_property
    def slack(self) -> Array:
        """The functional that must not be negative, scaled to one at the centre."""
        functional = self.functionals(self.excess)
        return functional / (functional @ self.centre)

    @cached_property
    def axes(self) -> tuple[Array, Array]:
        """Orthonormal rows: the directions that the equalities forbid, and those they allow."""
        rows = self.functionals(np.concatenate([np.eye(len(self.frame))[None], self.zeros]))
        basis = np.linalg.qr(rows.T, mode="complete")[0].T
        return basis[: len(rows)], basis[len(rows) :]

    @property
    def freedom(self) -> int:
        """The number of real parameters; zero for a single state."""
        return len(self.axes[1])

    def states(self, points: Array) -> Array:
        states = self.frame @ from_coordinates(points) @ dagger(self.frame)
        return 0.5 * (states + dagger(states))

    def points(self, states: Array) -> Array:
        """Undo `states`, moving whatever round-off has left outside back towards the centre."""
        inverse = np.linalg.pinv(self.frame)
        free = self.axes[1]
        moves = (to_coordinates(inverse @ states @ dagger(inverse)) - self.centre) @ free.T @ free
        return self.centre + moves / np.maximum(self.gauge(moves), 1)[:, None]

    def gauge(self, moves: Array) -> Array:
        """How far each move from the centre goes, as a multiple of the way to the boundary."""
        least = np.linalg.eigvalsh(from_coordinates(moves))[:, 0]
        return -np.minimum(least, moves @ self.slack)

    def scatter(self, rays: int, depths: Array) -> Array:
        """Points at these fractions of the way to the boundary, along rays that never change."""
        free = self.axes[1]
        moves = np.random.default_rng(0).standard_normal((rays, len(free))) @ free
        moves /= self.gauge(moves)[:, None]
        return (self.centre + depths[:, None, None] * moves).reshape(-1, len(self.centre))


def half_space_region(setting: Setting) -> Region:
    """The states with Tr σF ≥ μ, of which there must be some."""
    effect, dimension = setting.effect, setting.rho.dimension
    basis, room = effect.eigenvectors, effect.eigenvalues - setting.threshold
    no_zeros = np.empty((0, dimension, dimension))
    resolution = effect.tolerance * effect.norm
    if not setting.solvable and (not setting.inside or room[-1] <= resolution):
        top = basis[:, room >= room[-1] - resolution]
        return Region(top / np.sqrt(top.shape[1]), no_zeros, np.eye(dimension))
    # Each lower level takes an equal share of the mean that can be spared.
    populations = room[-1] / np.maximum(room[-1] - room, room[-1]) / (dimension + 1)
    populations[-1] = 1 - populations[:-1].sum()
    return Region(basis * np.sqrt(populations), no_zeros, from_spectrum(room, basis))


# Cutting a region by linear equalities, which may leave a thinner set, one state, or nothing.


#: A mean that misses its fixed value by less than this, relative to the observable, meets it.
_RESOLUTION = 1e-10
#: A set with less room than this lies in the boundary, on the face where the eigenvalues that
#: have fallen below its square root vanish.
_THINNEST = 1e-12
_MAX_STEPS = 500


def sliced(region: Region, zeros: Array) -> Region | None:
    """The part of `region` in which these observables, of norm one, have mean zero, if any."""
    frame, excess = region.frame, region.excess
    while frame.size:
        trial = Region(frame, zeros, excess)
        left, sizes, right = np.linalg.svd(trial.functionals(zeros))
        rank = np.count_nonzero(sizes > _RESOLUTION)
        zeros = np.tensordot(left.T[:rank], zeros, 1)
        allowed = right[rank:]
        traces = allowed @ trial.functionals(np.eye(len(frame)))
        if np.linalg.norm(traces) < _RESOLUTION:
            return None
        points = np.vstack([traces / (traces @ traces), null_space(traces[None]).T]) @ allowed
        scale = np.abs(region.functionals(excess) @ region.centre)
        deepest = _deepest(_with_slack(points, trial.functionals(excess) / scale))
        if deepest is None:
            return None
        matrix, is_interior = deepest
        if is_interior:
            return Region(frame @ positive_root(matrix[:-1, :-1]), zeros, excess)
        eigenvalues, eigenvectors = np.linalg.eigh(matrix[:-1, :-1])
        frame = frame @ eigenvectors[:, eigenvalues > _THINNEST**0.5]
        if matrix[-1, -1].real <= _THINNEST**0.5:
            zeros = np.concatenate([zeros, excess[None] / np.linalg.norm(excess, 2)])
            excess = np.eye(len(frame))
    return None


def _with_slack(points: Array, slack: Array) -> Array:
    """Each point's matrix with its slack as one more diagonal entry: all must be positive."""
    matrices = np.pad(from_coordinates(points), [(0, 0), (0, 1), (0, 1)])
    matrices[:, -1, -1] = points @ slack
    return matrices


def _deepest(matrices: Array) -> tuple[Array, bool] | None:
    """A positive G_0 + Σ x_k G_k of the greatest rank, and whether that rank is full.

    This is the method of centres: loosen the condition to G + shift · I ≻ 0, go to the analytic
    centre of what satisfies it, and tighten.
    """
    matrix, directions = matrices[0], matrices[1:]
    identity = np.eye(len(matrix))
    shift = 1 + abs(np.linalg.eigvalsh(matrix)[0])
    for _ in range(_MAX_STEPS):
        matrix = matrix + _to_centre(matrix + shift * identity, directions)
        least = np.linalg.eigvalsh(matrix)[0]
        margin = least + shift
        if least > max(shift, _THINNEST):
            return matrix, True
        # No point has a margin above the centre's times the size of the matrix.
        if 2 * len(matrix) * margin < shift - _RESOLUTION:
            return None
        if margin < _THINNEST:
            return matrix, False
        shift -= 0.7 * margin
    raise ConvergenceError("could not tell whether any state has the fixed values")


def _to_centre(matrix: Array, directions: Array) -> Array:
    """The move along `directions` that maximises the determinant, by damped Newton steps."""
    move = np.zeros_like(matrix)
    identity = to_coordinates(np.eye(len(matrix)))
    for _ in range(_MAX_STEPS):
        eigenvalues, eigenvectors = np.linalg.eigh(matrix + move)
        whitening = eigenvectors / np.sqrt(eigenvalues)
        columns = to_coordinates(whitening.conj().T @ directions @ whitening).T
        step = np.linalg.lstsq(columns, identity)[0]
        decrement = np.linalg.norm(columns @ step)
        move = move + np.tensordot(step, directions, 1) / (1 + decrement)
        if decrement < 0.1:
            break
    return move


# The states with Tr σF = μ, among which the envelope's minimum lies.
#
# A channel that fixes ρ, applied to every copy, cannot raise D_M(ρ^⊗n ‖ σ^⊗n). Three such channels
# shrink the search: see `compressed`, `Boundary` and `chord`.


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
