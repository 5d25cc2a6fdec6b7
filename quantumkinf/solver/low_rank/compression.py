"""D_M and D_inf for a ρ of low rank, given the eigenvalues of W.

The optimal X lies almost wholly in the span of the vectors (W + s)⁻¹v, for s ≥ 0 and v in the
support of ρ, and a few dozen values of s span all of that. With orthonormal columns P for this
subspace, Ŵ = P(P†W⁻¹P)⁻¹P† is at most W. So the small problem with Ŵ bounds the large one from
one side, and its solution, priced with W itself, bounds it from the other.
"""

from math import log, log1p, sqrt
from typing import NamedTuple

import numpy as np

from quantumkinf.base.conversion import as_numbers
from quantumkinf.base.errors import LimitError
from quantumkinf.base.limits import MAX_DIMENSION, MAX_SOLVER_DIMENSION
from quantumkinf.base.linear_algebra import Array, dagger, squared_modulus
from quantumkinf.base.rounding import DOUBLE, round_off
from quantumkinf.base.types import StateLike
from quantumkinf.solver import newton

#: Up to this dimension the whole problem takes only a few times as long as a compressed one.
SMALL_DIMENSION = 32
#: The most trace that may be left out with the smallest eigenvalues of ρ. It adds about 30 times as
#: much to the bracket. Round-off gives a dense state of low rank a tail of about 1e-14.
_TAIL = 5e-13
#: The width at which a bracket is accepted, apart from what the tail and round-off add.
_WIDTH = 1e-11
#: The weight of ρ that the subspace may miss, in the sense of `_krylov_columns`, at each try.
_RESIDUALS = (1e-12, 1e-16, 1e-22)
#: Weights are compressed in bands of this ratio. Each then keeps 13 digits, however small it is.
_BAND = 1e6
#: The Tr XW that is spread over the rest of the space, so that X is positive definite.
_FLOOR = 1e-15


class Subspace(NamedTuple):
    """k orthonormal vectors that span the support of ρ, and Ŵ = Σ weightsᵢ |axesᵢ⟩⟨axesᵢ| ⪯ W."""

    axes: Array  #: (d, k)
    weights: Array  #: (k,), ascending


def solve_measured(factor: Array, spectrum: Array, weights: Array) -> newton.Solution:
    """`newton.solve` for D_M, with each problem of the stack compressed if that pays."""
    if weights.shape[-1] <= SMALL_DIMENSION:
        return newton.solve(newton.Problem(factor, spectrum, weights))
    return _solve_each(factor, spectrum, weights, unit_trace=False)


def solve_half_space(factor: Array, spectrum: Array, costs: Array) -> newton.Solution:
    """`newton.solve` for `newton.half_space_problem`, likewise."""
    if costs.shape[-1] <= SMALL_DIMENSION:
        return newton.solve(newton.half_space_problem(factor, spectrum, costs))
    return _solve_each(factor, spectrum, costs, unit_trace=True)


def check_rank(given: StateLike, name: str) -> None:
    """Refuse a large dense state that cannot be compressed, before its eigenproblem is solved.

    No principal submatrix has a higher rank than the whole.
    """
    shape = getattr(given, "shape", ())
    if not (len(shape) == 2 and MAX_SOLVER_DIMENSION < min(shape) == max(shape) <= MAX_DIMENSION):
        return
    matrix, most = as_numbers(given, name)[0], MAX_SOLVER_DIMENSION // 2
    rows = matrix.diagonal().real.argsort()[-most - 1 :]
    if np.linalg.eigvalsh(matrix[np.ix_(rows, rows)])[0] > _TAIL:
        raise _too_large(f"{name}, of rank above {most},", len(matrix))


def _too_large(state: str, dimension: int) -> LimitError:
    return LimitError(
        f"{state} has dimension {dimension}; the limit is {MAX_SOLVER_DIMENSION}, unless the state "
        "fits in a subspace of that size, of which each eigenvector takes about 20 dimensions"
    )


def leading_part(factor: Array) -> tuple[Array, float]:
    """The factor of ρ without its smallest eigenvalues, normalised, and the trace left out."""
    masses = squared_modulus(factor).sum(0)
    order = masses.argsort(kind="stable")
    count = int(np.searchsorted(masses[order].cumsum(), _TAIL))
    kept = order[count:]
    return factor[:, kept] / sqrt(masses[kept].sum()), float(masses[order[:count]].sum())


def without_noise(costs: Array) -> Array:
    """The costs, with those within round-off of 0 made one level. Lowering them keeps Ŵ ⪯ W."""
    return costs * (costs > sqrt(len(costs)) * round_off(1) * costs.max())


def subspace_for(factor: Array, weights: Array, residual: float) -> Subspace | None:
    """The subspace for ρ = factor · factor† and the diagonal W ⪰ 0; None if it is no smaller."""
    dimension = len(weights)
    most = min(dimension - 1, MAX_SOLVER_DIMENSION)
    bands = np.full(dimension, -1)  # the kernel of W
    positive = weights > 0
    bands[positive] = -np.log(weights[positive] / weights.max()) // log(_BAND)
    spans = []
    for band in np.unique(bands):
        rows = np.flatnonzero(bands == band)
        columns = _krylov_columns(factor[rows], weights[rows], residual, most)
        most -= min(columns.shape)
        if most < 0:
            return None
        spans.append((rows, columns))

    parts = []
    for rows, columns in spans:
        span, lowered = np.linalg.qr(columns)[0], np.zeros(min(columns.shape))
        if weights[rows[0]] > 0:
            _, sizes, turn = np.linalg.svd(span / np.sqrt(weights[rows, None]), False)
            span, lowered = span @ dagger(turn), (1 / sizes) ** 2
        axes = np.zeros((dimension, len(lowered)), factor.dtype)
        axes[rows] = span
        parts.append((axes, lowered))
    axes, lowered = (np.concatenate(part, -1) for part in zip(*parts, strict=True))
    order = lowered.argsort(kind="stable")
    return Subspace(axes[:, order], lowered[order])


def _without_phases(factor: Array) -> tuple[Array | float, Array]:
    """A change of the phases of W's eigenvectors makes a pure state real, which is faster."""
    if factor.shape[1] == 1 and np.iscomplexobj(factor):
        return np.exp(1j * np.angle(factor)), abs(factor)
    return 1.0, factor


def _krylov_columns(factor: Array, weights: Array, residual: float, most: int) -> Array:
    """V, and its products with more and more factors (W − s)/(W + s); about `most` at most.

    Each shift s is the weight at which the newest product is largest, which it makes zero. Once
    that product has a squared norm below `residual`, the columns span every (W + s)⁻¹V as well.
    """
    blocks, count = [factor], factor.shape[1]
    while weights[0] > 0 and count <= most and count < len(weights):
        shift = weights[squared_modulus(blocks[-1]).sum(-1).argmax()]
        block = blocks[-1] * ((weights - shift) / (weights + shift))[:, None]
        block = block[:, squared_modulus(block).sum(0) > residual]
        if not block.size:
            break
        blocks.append(block)
        count += block.shape[1]
    return np.concatenate(blocks, 1)


def _solve_each(
    factors: Array, spectra: Array, weights: Array, unit_trace: bool
) -> newton.Solution:
    solutions = []
    for factor, spectrum, own in zip(factors, spectra, weights, strict=True):
        solution = _solve_compressed(factor, own, unit_trace)
        if solution is None:
            if len(own) > MAX_SOLVER_DIMENSION:
                raise _too_large(f"a state of rank {leading_part(factor)[0].shape[1]}", len(own))
            solution = _solve_whole(factor, spectrum, own, unit_trace)
        solutions.append(solution)
    return newton.Solution(*map(np.concatenate, zip(*solutions, strict=True)))


def _solve_whole(
    factor: Array, spectrum: Array, weights: Array, unit_trace: bool
) -> newton.Solution:
    pose = newton.half_space_problem if unit_trace else newton.Problem
    return newton.solve(pose(factor[None], spectrum[None], weights[None]))


def _solve_compressed(factor: Array, weights: Array, unit_trace: bool) -> newton.Solution | None:
    """One problem, on ever larger subspaces until its bracket is narrow; None if none is small."""
    leading, tail = leading_part(factor)
    phases, leading = _without_phases(leading)
    levels = without_noise(weights) if unit_trace else weights
    noise = (weights - levels).max()
    if noise > _WIDTH:  # Near the top of the spectrum, the costs magnify the round-off in F.
        levels, noise = weights, 0.0
    for residual in _RESIDUALS:
        subspace = subspace_for(leading, levels, residual)
        if subspace is None:
            break
        axes, lowered = subspace
        spectrum = np.zeros(len(lowered))
        spectrum[-leading.shape[1] :] = squared_modulus(leading).sum(0)
        small = _solve_whole(dagger(axes) @ leading, spectrum, lowered, unit_trace)
        if not small.width[0] < np.inf:
            break
        vectors = axes @ small.basis[0]
        costs = weights @ squared_modulus(vectors)
        excess = small.eigenvalues[0] @ (costs - lowered @ squared_modulus(small.basis[0]))
        if excess <= _WIDTH + noise + small.width[0]:
            return _lifted(small, phases * vectors, factor, weights, tail, unit_trace)
    return None


def _lifted(
    small: newton.Solution,
    vectors: Array,
    factor: Array,
    weights: Array,
    tail: float,
    unit_trace: bool,
) -> newton.Solution:
    """The solution in the whole space, with bounds that hold for W and for all of ρ.

    X is a multiple of the identity outside the subspace, so that part counts as one outcome.
    """
    dimension, size = vectors.shape
    rest = np.linalg.qr(vectors, "complete")[0][:, size:]
    others = np.ones(dimension - size)
    rest_cost = weights @ squared_modulus(rest).mean(-1)
    costs = np.append(rest_cost * others, weights @ squared_modulus(vectors))
    inside = dagger(vectors) @ factor
    outside = squared_modulus(factor - vectors @ inside).sum() if tail else 0.0
    populations = np.append(outside / len(others) * others, squared_modulus(inside).sum(-1))
    floor = (outside + _FLOOR) / len(others) / np.maximum(rest_cost, unit_trace)
    x = np.append(floor * others, small.eigenvalues[0])
    x /= x.sum() if unit_trace else x @ costs
    mean_log = populations @ np.log(x)
    # Mixing the tail into ρ lowers a divergence by at most the entropy of that choice.
    mixing = -tail * log(tail) - log1p(-tail) if tail else 0.0

    if unit_trace:
        masses = squared_modulus(factor).sum(0)
        scale, slack = small.multipliers[0, 0], x @ (1 - costs)
        prices = np.maximum(1 - scale * (1 - costs), np.append(others * DOUBLE, small.prices[0]))
        lower = max((1 - tail) * small.lower[0] - mixing, 0.0)
        upper = max(masses @ np.log(masses + (masses == 0)) - mean_log, lower)
        width, slacks = upper - lower + max(-slack, 0.0), np.array([[slack]])
    else:
        # D_M is convex in ρ, and no state is further from W than −ln of its least weight.
        prices, slacks = costs, small.slacks
        upper = (1 - tail) * small.upper[0] - tail * log(weights.min())
        lower, width = min(mean_log, upper), max(upper - mean_log, small.width[0])
    figures = np.array([[min(max(small.value[0], lower), upper)], [lower], [upper], [width]])
    spectra = x[None], populations[None], prices[None], np.concatenate([rest, vectors], 1)[None]
    return newton.Solution(*(*spectra, small.multipliers, slacks, *figures, small.work))
