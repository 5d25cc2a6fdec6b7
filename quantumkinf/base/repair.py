"""The explicit repair of a matrix that is not quite a state.

The nearest state has another mean reward than the matrix it replaces, and the noisier of two arms
loses more, so that the two can change places. Given the reward observable F = Σ fᵢPᵢ, a repair
therefore keeps the spectral law pᵢ = Tr ρPᵢ, or at least its mean, and changes only the rest.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple, Self, overload

import numpy as np

from quantumkinf.base.conversion import as_matrices, as_numbers
from quantumkinf.base.errors import ConvergenceError, InputError
from quantumkinf.base.linear_algebra import Array, Number, dagger, from_spectrum, squared_modulus
from quantumkinf.base.observables import Observable, as_observable, merge_levels
from quantumkinf.base.rounding import DOUBLE, DRIFT, round_off
from quantumkinf.base.types import EffectLike, MatrixLike

#: Most matrices take under 20 steps. With probabilities below 1e-8, up to 200 have been seen.
_MOST_NEWTON_STEPS = 2000
#: The damping of Newton's step is multiplied by this after a failure, and divided after a success.
_DAMPING_FACTOR = 4.0
#: Newton's method stops when it has the law to within this; the rest is then corrected exactly.
_LAW_TOLERANCE = 1e-11
#: Enough halvings to take any interval of floats down to round-off.
_BISECTIONS = 64


class Eigenspaces(NamedTuple):
    """The distinct eigenvalues of a reward observable, with their eigenspaces."""

    values: Array  #: (L,), ascending, less the observable's offset
    ranks: Array  #: (L,)
    basis: Array  #: (d, d); its columns span the eigenspaces, one after another
    uncertainty: float  #: how far the rounding of the observable can move a projector

    @classmethod
    def of(cls, observable: Observable) -> Self:
        merged = merge_levels(observable)
        values = merged.centred[merged.level_starts]
        ranks = np.diff(merged.level_starts, append=len(merged.centred))
        uncertainty = (merged.resolution + merged.rounding) / np.diff(values).min(initial=np.inf)
        return cls(values, ranks, merged.eigenvectors, float(max(uncertainty, DRIFT)))

    def totals(self, populations: Array) -> Array:
        """From a number for each basis vector `(..., d)` to their sum in each eigenspace."""
        return np.add.reduceat(populations, self.ranks.cumsum() - self.ranks, axis=-1)

    def spread(self, numbers: Array) -> Array:
        """From a number for each eigenspace `(..., L)` to the same for each of its vectors."""
        return np.repeat(numbers, self.ranks, axis=-1)

    def laws(self, matrices: Array) -> Array:
        """Tr ρPᵢ for each matrix. Some may be negative if it is no state."""
        return self.totals((self.basis.conj() * (matrices @ self.basis)).real.sum(-2))

    def combination(self, weights: Array) -> Array:
        """Σ wᵢPᵢ."""
        return from_spectrum(self.spread(weights), self.basis)


@overload
def nearest_state(
    matrix: MatrixLike, *, effect: EffectLike = None, return_distance: Literal[False] = False
) -> Array: ...
@overload
def nearest_state(
    matrix: MatrixLike, *, effect: EffectLike = None, return_distance: Literal[True]
) -> tuple[Array, Number]: ...
def nearest_state(
    matrix: MatrixLike, *, effect: EffectLike = None, return_distance: bool = False
) -> Array | tuple[Array, Number]:
    """The density matrix closest to `matrix` in Frobenius norm.

    Without `effect`, the eigenvalues of the Hermitian part are projected onto the probability
    simplex. That changes mean rewards, so give `effect` whenever arms are to be compared.

    Parameters
    ----------
    matrix : MatrixLike
        A matrix `(d, d)` or a stack `(..., d, d)`. A ket `(d,)` or `(..., d, 1)` is normalised.
    effect : EffectLike, optional
        The reward observable F = Σ fᵢPᵢ. The matrix is divided by its trace, and the result is
        the closest state with the same spectral law Tr ρPᵢ. If one of these numbers is negative,
        the closest law with the same mean is used. A mean outside F's spectrum becomes its end.
    return_distance : bool
        Also return how far the matrix moved, in Frobenius norm.

    Returns
    -------
    ndarray, or (ndarray, float or ndarray)
        The states `(..., d, d)`, and on request the distances `(...)`.

    Raises
    ------
    InputError
        If a ket is zero, or if `effect` is given and a trace is not positive.

    Examples
    --------
    >>> from quantumkinf import nearest_state
    >>> raw = [[0.9, 0.4], [0.4, 0.1]]
    >>> nearest_state(raw).round(4)
    array([[0.8536, 0.3536],
           [0.3536, 0.1464]])
    >>> nearest_state(raw, effect=[[1, 0], [0, 0]]).round(4)
    array([[0.9, 0.3],
           [0.3, 0.1]])
    """
    numbers, _ = as_numbers(matrix, "matrix")
    matrices, _ = as_matrices(numbers, "matrix")
    hermitian = 0.5 * (matrices + dagger(matrices))
    if matrices.shape != numbers.shape:  # kets
        state = _with_trace_one(hermitian)
    elif effect is None:
        eigenvalues, eigenvectors = np.linalg.eigh(hermitian)
        state = from_spectrum(_onto_simplex(eigenvalues), eigenvectors)
    else:
        spaces = Eigenspaces.of(as_observable(effect, "effect", matrices.shape[-1]))
        stack = _with_trace_one(hermitian).reshape(-1, *matrices.shape[-2:])
        laws = nearest_laws(spaces.laws(stack), spaces.values)
        state = _nearest_with_laws(stack, laws, spaces).reshape(matrices.shape)
    if return_distance:
        return state, np.linalg.norm(state - matrices, axis=(-1, -2))
    return state


def _with_trace_one(matrices: Array) -> Array:
    traces = np.einsum("...ii->...", matrices).real
    if traces.min() <= 0:
        raise InputError(f"matrix has trace {traces.min():.6g}, so it cannot be normalised")
    return matrices / traces[..., None, None]


def _onto_simplex(points: Array) -> Array:
    """The closest probability vector to each point `(..., n)`."""
    below_top = points - points.max(-1, keepdims=True)
    counts = np.arange(1, points.shape[-1] + 1)
    level = ((np.sort(below_top)[..., ::-1].cumsum(-1) - 1) / counts).max(-1, keepdims=True)
    return (below_top - level).clip(0)


def nearest_laws(raw: Array, values: Array) -> Array:
    """Each row of `raw` if it is a law, or else the closest law with its mean, clipped if need be.

    The rows `(n, L)` sum to 1, and are weights on the distinct ascending `values` f. The law is
    the projection of raw + λf onto the simplex, whose mean increases with λ.
    """
    laws = raw.copy()
    negative = raw.min(-1) < 0
    if not negative.any():
        return laws
    points = raw[negative]
    values = (values - values[0]) / np.ptp(values)
    means = points @ values
    # From this λ on, the projection has all its weight on the last value.
    reach = (1 + np.ptp(points, axis=-1, keepdims=True)) / np.diff(values).min()
    # λ is bisected on the scale of arcsinh, since close eigenvalues make `reach` very large.
    low, high = -np.arcsinh(reach), np.arcsinh(reach)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        found = _onto_simplex(points + np.sinh(middle) * (values - (middle > 0)))
        is_short = (found @ values < means)[:, None]
        low, high = np.where(is_short, middle, low), np.where(is_short, high, middle)
    found[means <= 0], found[means >= 1] = values == 0, values == 1
    laws[negative] = found
    return laws


def _nearest_with_laws(matrices: Array, laws: Array, spaces: Eigenspaces) -> Array:
    """For each Hermitian A `(n, d, d)`, the closest state with the spectral law p.

    It is the positive part of A + Σ λᵢPᵢ, for the λ that minimises the convex dual function
    ½‖(A + Σ λᵢPᵢ)₊‖² − Σ λᵢpᵢ. Its gradient is the law of that positive part, less p.
    """
    # An eigenspace of probability zero is removed first, since its λ would be −∞.
    occupied = spaces.spread(laws > 0)
    rotated = dagger(spaces.basis) @ matrices @ spaces.basis
    rotated *= occupied[:, :, None] & occupied[:, None, :]
    dual = _Dual.at(rotated, _minimising_shifts(rotated, laws, spaces), laws, spaces)
    states = from_spectrum(dual.eigenvalues.clip(0), dual.eigenvectors)
    # What remains of the gradient is removed by two steps that keep a matrix positive: a block
    # with too much weight is scaled down, and one with too little gains a multiple of Pᵢ.
    excess = dual.gradient.clip(0)
    ratios = np.divide(laws, laws + excess, out=np.ones_like(laws), where=excess > 0)
    scales = spaces.spread(np.sqrt(ratios))
    states *= scales[:, :, None] * scales[:, None, :]
    states += _diagonal_matrices(spaces.spread((-dual.gradient).clip(0) / spaces.ranks))
    states = spaces.basis @ states @ dagger(spaces.basis)
    return 0.5 * (states + dagger(states))


class _Dual(NamedTuple):
    """The dual function at one λ for each matrix, with the spectrum of A + Σ λᵢPᵢ."""

    value: Array
    gradient: Array
    eigenvalues: Array
    eigenvectors: Array

    @classmethod
    def at(cls, rotated: Array, shifts: Array, laws: Array, spaces: Eigenspaces) -> Self:
        eigenvalues, vectors = np.linalg.eigh(rotated + _diagonal_matrices(spaces.spread(shifts)))
        positive = eigenvalues.clip(0)
        populations = np.vecdot(squared_modulus(vectors), positive[:, None, :])
        value = 0.5 * np.vecdot(positive, positive) - np.vecdot(shifts, laws)
        return cls(value, spaces.totals(populations) - laws, eigenvalues, vectors)

    def newton_step(self, damping: Array, spaces: Eigenspaces) -> Array:
        """Solve (Hessian + damping) step = −gradient."""
        vectors, positive = self.eigenvectors, self.eigenvalues.clip(0)
        # The divided differences of x ↦ max(x, 0), in a form that needs no difference.
        sums = abs(self.eigenvalues)[:, :, None] + abs(self.eigenvalues)[:, None, :]
        differences = (positive[:, :, None] + positive[:, None, :]) / np.where(sums, sums, 1)

        def apply(direction: Array) -> Array:
            change = dagger(vectors) @ (spaces.spread(direction)[:, :, None] * vectors)
            populations = np.vecdot(vectors, vectors @ (differences * change)).real
            return spaces.totals(populations) + damping * direction

        # The Hessian's diagonal, if eigenspaces have rank one. Small probabilities make it uneven.
        weights = squared_modulus(vectors)
        diagonal = spaces.totals(np.vecdot(weights, weights @ differences)) + damping
        scale = diagonal**-0.5
        return scale * _conjugate_gradients(
            lambda x: scale * apply(scale * x), -scale * self.gradient
        )


def _minimising_shifts(rotated: Array, laws: Array, spaces: Eigenspaces) -> Array:
    """The λ `(n, L)` of `_nearest_with_laws`, by Newton's method with damping."""
    shifts, damping = np.zeros_like(laws), np.ones_like(laws)
    active = np.arange(len(laws))
    for _ in range(_MOST_NEWTON_STEPS):
        dual = _Dual.at(rotated[active], shifts[active], laws[active], spaces)
        size = 1 + abs(dual.eigenvalues).max(-1)
        noise = round_off(rotated.shape[-1]) * size
        residual = abs(dual.gradient).max(-1)
        unsolved = residual > np.maximum(noise, _LAW_TOLERANCE)
        if not unsolved.any():
            return shifts
        active, dual = active[unsolved], _Dual(*(part[unsolved] for part in dual))
        # Where the Hessian vanishes, this damping moves a λ by no more than the matrix's size.
        weights = damping[active] / size[unsolved, None] * (abs(dual.gradient) + DOUBLE)
        step = dual.newton_step(weights, spaces)
        trial = _Dual.at(rotated[active], shifts[active] + step, laws[active], spaces)
        is_lower = trial.value <= dual.value + noise[unsolved]
        shifts[active] += step * is_lower[:, None]
        went_too_far = ~is_lower[:, None] & (trial.gradient * step > 0)
        factors = np.where(went_too_far, _DAMPING_FACTOR, 1 / _DAMPING_FACTOR ** is_lower[:, None])
        damping[active] = (damping[active] * factors).clip(1)
    raise ConvergenceError("the closest state with the same spectral law was not found")


def _conjugate_gradients(apply: Callable[[Array], Array], right: Array) -> Array:
    """Solve a positive definite system for each row of `right`, to a thousandth of its size."""
    solution, residual, direction = np.zeros_like(right), right, right
    squares = np.vecdot(right, right)[:, None]
    goal = 1e-6 * squares
    for _ in range(2 * right.shape[-1]):
        if not (unsolved := squares > goal).any():
            break
        image = apply(direction)
        length = unsolved * squares / np.where(unsolved, np.vecdot(direction, image)[:, None], 1)
        solution, residual = solution + length * direction, residual - length * image
        squares, previous = np.vecdot(residual, residual)[:, None], squares
        direction = residual + squares / np.where(unsolved, previous, 1) * direction
    return solution


def _diagonal_matrices(entries: Array) -> Array:
    return entries[..., None] * np.eye(entries.shape[-1])
