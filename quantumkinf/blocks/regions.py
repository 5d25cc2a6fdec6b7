"""Convex sets of states: the half-space, and its slices by linear equalities.

Such a set can be very thin, for example under a threshold near the top eigenvalue of F. So a state
is written as σ = BSB†, where BB† is a state well inside the set. In the coordinates of S the set
extends comparably far in every direction from S = I, which keeps scans and Newton steps well
conditioned.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import null_space

from quantumkinf.base.errors import ConvergenceError
from quantumkinf.base.linear_algebra import (
    Array,
    dagger,
    from_coordinates,
    from_spectrum,
    to_coordinates,
)
from quantumkinf.base.rounding import round_off
from quantumkinf.blocks.setting import Setting
from quantumkinf.blocks.tensor_powers import positive_root

#: A mean that misses its fixed value by less than this, relative to the observable, meets it.
_RESOLUTION = 1e-10
#: A slice whose states all have an eigenvalue below this is taken to hold only singular states.
#: Eigenvalues below its square root then count as zero.
_THINNEST = 1e-12
#: The method of centres gains a constant factor at each step, so it needs far fewer than this.
_MAX_STEPS = 500
#: Each step of that method uses up this share of the least eigenvalue; any share below 1 is valid.
_TIGHTENING = 0.7
#: A Newton decrement below this is close enough to the analytic centre for the next tightening.
_CENTRED = 0.1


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
    def parameter_count(self) -> int:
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
        return self.centre + moves / np.maximum(self.relative_length(moves), 1)[:, None]

    def relative_length(self, moves: Array) -> Array:
        """How far each move from the centre goes, as a multiple of the way to the boundary."""
        least = np.linalg.eigvalsh(from_coordinates(moves))[:, 0]
        return -np.minimum(least, moves @ self.slack)

    def sample(self, rays: int, depths: Array) -> Array:
        """Points at these fractions of the way to the boundary, along fixed random rays."""
        free = self.axes[1]
        moves = np.random.default_rng(0).standard_normal((rays, len(free))) @ free
        moves /= self.relative_length(moves)[:, None]
        return (self.centre + depths[:, None, None] * moves).reshape(-1, len(self.centre))


def half_space_region(setting: Setting) -> Region:
    """The states with Tr σF ≥ μ, of which there must be some."""
    effect, dimension = setting.effect, setting.rho.dimension
    basis, room = effect.eigenvectors, effect.eigenvalues - setting.threshold
    no_zeros = np.empty((0, dimension, dimension))
    resolution = effect.resolution + round_off(dimension) * effect.width
    if not setting.solvable and (not setting.inside or room[-1] <= resolution):
        top = basis[:, room >= room[-1] - resolution]
        return Region(top / np.sqrt(top.shape[1]), no_zeros, np.eye(dimension))
    # The centre: each lower eigenvector lowers the mean by at most 1/(d + 1) of f_max − μ.
    populations = room[-1] / np.maximum(room[-1] - room, room[-1]) / (dimension + 1)
    populations[-1] = 1 - populations[:-1].sum()
    return Region(basis * np.sqrt(populations), no_zeros, from_spectrum(room, basis))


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
        interior = _most_interior(_with_slack(points, trial.functionals(excess) / scale))
        if interior is None:
            return None
        matrix, is_interior = interior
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


def _most_interior(matrices: Array) -> tuple[Array, bool] | None:
    """A positive G_0 + Σ x_k G_k of the greatest rank, and whether that rank is full.

    This is the method of centres: relax the condition to G + shift · I ≻ 0, move to the point that
    maximises that determinant (the analytic centre), reduce the shift, and repeat.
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
        shift -= _TIGHTENING * margin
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
        if decrement < _CENTRED:
            break
    return move


def qubit_frame(setting: Setting) -> Array:
    """The Pauli matrices X, Y and Z, rotated so that F is along Z and ρ has y = 0, x ≥ 0."""
    bottom, top = setting.effect.eigenvectors.T
    bottom = bottom * np.exp(1j * np.angle(bottom.conj() @ setting.rho.matrices @ top))
    raising = np.outer(top, bottom.conj())
    across, normal = raising + dagger(raising), 1j * (dagger(raising) - raising)
    return np.array([across, normal, -1j * across @ normal])
