"""Cutting a region by linear equalities, which may leave a thinner set, one state, or nothing."""

import numpy as np
from scipy.linalg import null_space

from quantumkinf.arrays import Array
from quantumkinf.blocks.region import Region
from quantumkinf.blocks.tensors import from_coordinates, positive_root, to_coordinates
from quantumkinf.errors import ConvergenceError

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
