"""The min-max envelope K^(n): the adversary picks a state first, and the measurement follows.

A channel that fixes ρ, applied to every copy, cannot raise D_M(ρ^⊗n ‖ σ^⊗n). Three such channels
shrink the search: to a subspace (`compressed`), to the states of mean exactly μ (`Boundary`), and
for a qubit to one line (`chord`).

`power_divergence` evaluates D_M one symmetric block at a time. With a and b the blocks' weights
under ρ and σ, D_M = KL(a ‖ b) + Σ a · D_M of the normalised blocks.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import minimize

from quantumkinf.base.conversion import as_count
from quantumkinf.base.errors import ConvergenceError
from quantumkinf.base.linear_algebra import (
    Array,
    complex_gaussian,
    dagger,
    from_spectrum,
    squared_modulus,
)
from quantumkinf.base.results import Result
from quantumkinf.base.rounding import DOUBLE, level_starts
from quantumkinf.base.states import States
from quantumkinf.base.types import EffectLike, StateLike
from quantumkinf.blocks.setting import (
    LEAST_WEIGHT,
    MAX_STARTS,
    Setting,
    as_envelope_copies,
    as_setting,
    check_weight_range,
)
from quantumkinf.blocks.tensor_powers import decomposition, positive_root
from quantumkinf.confusing_sets.d_inf import d_inf
from quantumkinf.divergences.measured import measured_bounds
from quantumkinf.divergences.umegaki import kl_terms
from quantumkinf.solver import newton

#: The widest bracket on D_M of all the copies that is returned.
MAX_WIDTH = 1e-8
#: Points of the scan along a qubit's chord. Every local minimum among them is then refined.
_CHORD_POINTS = 9
#: L-BFGS stops at round-off. Its long memory makes it nearly a full quasi-Newton method.
_MAX_STEPS = 2000
_LBFGS_OPTIONS = {"maxiter": _MAX_STEPS, "maxcor": 60, "ftol": 1e-13, "gtol": 1e-7}
#: A line search may try a few states at which the solver fails; more than this is an error.
_MOST_FAILURES = 4


@dataclass(frozen=True, repr=False, eq=False)
class BlockEnvelope(Result):
    """K^(n) in nats per copy: D_M / n at the best state found.

    Attributes
    ----------
    value : float
        D_M(ρ^⊗n ‖ σ^⊗n) / n at that state.
    witness : ndarray
        That state σ, `(d, d)`.
    copies : int
        The number n of copies.
    status : str
        How sure it is that no state is better: "exact", "global search" or "best local minimum".
    lower, upper : float
        Bounds on K^(n) that hold whatever the search missed: K_inf, and the top of
        `witness_bounds`.
    witness_bounds : tuple of float
        A lower and an upper bound on `value`, at most 1e-8 apart.
    d_inf : float
        D_inf, which K^(n) never exceeds.

    Examples
    --------
    >>> import numpy as np
    >>> import quantumkinf as qk
    >>> rho, effect = np.array([[0.5, 0.45], [0.45, 0.5]]), np.diag([1, 0])
    >>> envelope = qk.block_envelope(rho, effect, 0.95)
    >>> envelope.lower < envelope.value < envelope.d_inf, envelope.status
    (True, 'global search')
    """

    value: float
    witness: Array
    copies: int
    status: str
    lower: float
    upper: float
    witness_bounds: tuple[float, float]
    d_inf: float

    columns: ClassVar[tuple[str, ...]] = ("value", "status", "lower", "upper", "d_inf")
    in_nats: ClassVar[tuple[str, ...]] = ("value", "lower", "upper", "d_inf")

    def __float__(self) -> float:
        return self.value

    @property
    def standing(self) -> str:
        """How far the value can be trusted as the minimum, in words."""
        return self.status if self.status == "exact" else f"upper bound; {self.status}"

    def heading(self) -> str:
        return f"K^({self.copies}) in nats per copy, between K_inf and D_M at the best state found"


def block_envelope(
    rho: StateLike,
    effect: EffectLike,
    threshold: float,
    copies: int = 2,
    seed: int = 0,
    *,
    starts: int = 3,
) -> BlockEnvelope:
    """The rate of the best n-copy measurement when it may depend on σ.

        K^(n) = min of D_M(ρ^⊗n ‖ σ^⊗n) / n over the states σ with Tr σF ≥ μ

    The problem is not convex. For a qubit the minimum lies on one chord of the Bloch ball, which is
    scanned. In higher dimensions the result is the best of several local minima.

    Parameters
    ----------
    rho : StateLike
        The state ρ of one copy, `(d, d)` or a ket.
    effect : EffectLike
        The reward observable F, `(d, d)`.
    threshold : float
        The mean μ, in the units of F.
    copies : int
        The number n of copies that are measured together.
    seed : int
        The seed of the random starts.
    starts : int
        The number of descents, unless the problem reduces to a qubit. They start from the closest
        state of D_inf, the witness of K_inf, and then random states.

    Returns
    -------
    BlockEnvelope
        The `value` in nats per copy, its bounds, the best state as `witness`, and a `status`.

    Raises
    ------
    InputError
        If an argument is wrong.
    LimitError
        If n exceeds 48, or a symmetric block of the tensor power is wider than 140.
    ConvergenceError
        If D_M cannot be bracketed to 1e-8, because the best state is too nearly singular for so
        many copies.

    Examples
    --------
    >>> import numpy as np
    >>> import quantumkinf as qk
    >>> rho, effect = np.array([[0.5, 0.45], [0.45, 0.5]]), np.diag([1, 0])
    >>> round(qk.block_envelope(rho, effect, 0.95, copies=2).value, 4)
    0.8718
    """
    setting = as_setting(rho, effect, threshold)
    starts = as_count(starts, "starts", most=MAX_STARTS)
    rng = np.random.default_rng(as_count(seed, "seed", least=0))
    if not setting.solvable:
        value, copies = setting.single_copy.value, as_envelope_copies(copies, 1)
        witness = setting.single_copy.witness
        found = BlockEnvelope(value, witness, copies, "exact", value, value, (value, value), value)
        return found.with_subsystems(setting.subsystems)

    small, basis = compressed(setting)
    copies = as_envelope_copies(copies, small.rho.dimension)
    closest = d_inf(small.rho, small.effect, small.threshold)
    boundary = Boundary(small)
    if small.rho.dimension == 2:
        check_weight_range(np.diag(small.single_copy.witness).real.min(), copies)
        status, factors = "global search", _minima_on_the_chord(small, copies, closest.witness)
    else:
        known = positive_root(np.array([closest.witness, small.single_copy.witness]))
        noise = complex_gaussian(rng, starts, *known.shape[1:]) / np.sqrt(2 * len(known[0]))
        status, factors = "best local minimum", [*known, *boundary.units[:, None] * noise][:starts]
    best = min((_descend(small, copies, boundary, f) for f in factors), key=lambda m: m.upper)
    if (
        not best.is_bracketed()
        or _eigenvalue_floor(copies) > _least_eigenvalue(best.factor) + DOUBLE
    ):
        raise _weights_too_small(best.factor, copies)
    factor, k_inf = basis @ best.factor, setting.single_copy.value
    low, high = (max(bound / copies, k_inf) for bound in (best.lower, best.upper))
    witness = factor @ dagger(factor)
    found = BlockEnvelope(low, witness, copies, status, k_inf, high, (low, high), closest.value)
    return found.with_subsystems(setting.subsystems)


def compressed(setting: Setting) -> tuple[Setting, Array]:
    """The same problem, with F diagonal, on the least subspace that needs searching; its basis.

    That is the span of the parts of ρ in each eigenspace of F, with at least one top eigenvector.
    Moving the rest of σ to that eigenvector fixes ρ, and does not lower the mean.
    """
    rho, effect = setting.rho, setting.effect
    factor = rho.factor_in(effect.eigenvectors)
    starts = level_starts(effect.eigenvalues, effect.resolution)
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
        # Under a threshold near the top, the lower rows are small; rescaling them evens the
        # curvature.
        self.units = np.maximum(1 - self.room / self.room[-1], 1) ** -0.5

    def coordinates(self, factor: Array) -> Array:
        return np.array(factor / self.units[:, None], complex, order="C").view(float).ravel()

    def factor(self, coordinates: Array) -> tuple[Array, Callable[[Array], Array]]:
        """B with σ = BB†, and the map from a gradient in σ to the one in the coordinates."""
        rows = self.units[:, None] * coordinates.view(complex).reshape(len(self.room), -1)
        imbalances = self.same_side @ (abs(self.room) * squared_modulus(rows).sum(1))
        scales = imbalances[:, None] ** -0.5
        scales /= np.linalg.norm(scales * rows)
        factor = scales * rows

        def pull_back(gradient: Array) -> Array:
            slope = 2 * gradient @ factor
            slope -= np.vdot(factor, slope).real * factor
            stretch = self.same_side @ np.vecdot(factor, slope).real
            slope = scales * slope - (stretch * abs(self.room) / imbalances)[:, None] * rows
            return (self.units[:, None] * slope).view(float).ravel()

        return factor, pull_back


def chord(setting: Setting, coherences: Array) -> Array:
    """Factors of the qubit states of mean μ in the plane of ρ and F, by coherence from −1 to 1.

    Turning σ about the Bloch vector of ρ fixes ρ, and the mean is greatest in this plane.
    """
    phase = np.exp(1j * np.angle(setting.rho.matrices[1, 0]))
    factors = np.zeros((len(coherences), 2, 2), complex)
    factors[:, 0, 0] = 1
    factors[:, 1] = np.column_stack([phase * coherences, np.sqrt(1 - coherences**2)])
    return np.sqrt(np.diag(setting.single_copy.witness).real)[:, None] * factors


def _minima_on_the_chord(setting: Setting, copies: int, closest: Array) -> list[Array]:
    """The local minima of a scan of the chord; the scan includes D_inf's closest state."""
    coherence = abs(closest[0, 1]) / np.sqrt(closest[0, 0].real * closest[1, 1].real)
    grid = np.linspace(-1, 1, _CHORD_POINTS + 2)[1:-1]
    factors = chord(setting, np.sort(np.append(grid, min(coherence, 1))))
    values = np.pad(_evaluate(setting, copies, factors).lower, 1, constant_values=np.inf)
    return list(factors[(values[1:-1] < values[:-2]) & (values[1:-1] <= values[2:])])


class _Point(NamedTuple):
    lower: float
    upper: float
    factor: Array

    def is_bracketed(self) -> bool:
        return self.upper - self.lower <= MAX_WIDTH


def _descend(setting: Setting, copies: int, boundary: Boundary, start: Array) -> _Point:
    scale = copies * setting.single_copy.value
    visited: list[_Point] = []

    def objective(coordinates: Array) -> tuple[float, Array]:
        factor, pull_back = boundary.factor(coordinates)
        lower, upper, gradient = _evaluate(setting, copies, factor[None])
        visited.append(_Point(float(lower[0]), float(upper[0]), factor))
        if sum(not point.is_bracketed() for point in visited) > _MOST_FAILURES:
            raise _weights_too_small(factor, copies)
        return lower[0] / scale, pull_back(gradient[0]) / scale

    outcome = minimize(
        objective, boundary.coordinates(start), jac=True, method="L-BFGS-B", options=_LBFGS_OPTIONS
    )
    if outcome.nit >= _MAX_STEPS:
        raise ConvergenceError(f"the search for K^({copies}) was still descending at its last step")
    return min(visited, key=lambda point: point.lower)


def _weights_too_small(factor: Array, copies: int) -> ConvergenceError:
    return ConvergenceError(
        f"D_M on {copies} copies cannot be bracketed to {MAX_WIDTH:g}: the tensor power of a state "
        f"with the eigenvalue {_least_eigenvalue(factor):.2g} spans too many digits; "
        "take fewer copies"
    )


def _least_eigenvalue(factor: Array) -> float:
    return np.linalg.norm(factor, -2) ** 2


def _eigenvalue_floor(copies: int) -> float:
    """The least eigenvalue of σ that is worked with."""
    return max(DOUBLE / 16, LEAST_WEIGHT ** (1 / copies))


class PowerDivergence(NamedTuple):
    """For each σ of a stack: bounds on the divergence of all the copies, and its gradient."""

    lower: Array
    upper: Array
    gradient: Array


def power_divergence(
    rho: States, eigenvalues: Array, eigenvectors: Array, copies: int
) -> PowerDivergence:
    """D_M(ρ^⊗n ‖ σ^⊗n) and its gradient, for each σ given by its positive, ascending spectrum."""
    parts = decomposition(rho.dimension, copies)
    factors = parts.represent(rho.factor_in(eigenvectors))
    bounds = np.zeros((2, len(eigenvalues)))
    derivatives = np.zeros(eigenvectors.shape, complex)
    for partition, multiplicity in parts.multiplicities.items():
        _, occupations, generators = parts.blocks[partition]
        spectrum = np.prod(rho.eigenvalues**occupations, -1)
        weights = np.prod(eigenvalues[:, None] ** occupations, -1)
        mass, other_mass = spectrum.sum(), weights.sum(-1)
        bounds += multiplicity * kl_terms(np.full_like(other_mass, mass), other_mass)
        if not mass:
            continue
        bracket, weighted = _solve_block(
            factors[partition] / np.sqrt(mass), spectrum / mass, weights / other_mass[:, None]
        )
        bounds += multiplicity * mass * bracket
        derivatives += multiplicity * mass * np.tensordot(weighted, generators, ([1, 2], [3, 2]))
    gradient = eigenvectors @ _gradient(derivatives, eigenvalues) @ dagger(eigenvectors)
    return PowerDivergence(bounds[0], bounds[1], gradient)


def _solve_block(factors: Array, spectrum: Array, weights: Array) -> tuple[Array, Array]:
    """Both bounds on D_M between the normalised blocks, and Wω."""
    # The solver keeps the digits of very small weights only if the weights ascend.
    order, rows = weights.argsort(), np.arange(len(weights))[:, None]
    spectra = np.broadcast_to(spectrum, weights.shape)
    problem = newton.Problem(factors[rows, order], spectra, weights[rows, order])
    solution = newton.solve(problem, sharp=True)
    omega = from_spectrum(solution.eigenvalues, solution.basis[rows, order.argsort()])
    return np.array(measured_bounds(solution)), weights[..., None] * omega


def _gradient(derivatives: Array, eigenvalues: Array) -> Array:
    """The Hermitian G with derivatives[i, j] = −G[j, i] · σ[j], read where σ[j] ≥ σ[i]."""
    half = np.tril(-derivatives.swapaxes(1, 2) / eigenvalues[:, :, None])
    return half + dagger(np.tril(half, -1))


def _evaluate(setting: Setting, copies: int, factors: Array) -> PowerDivergence:
    vectors, sizes, _ = np.linalg.svd(factors)
    eigenvalues = np.maximum(sizes[:, ::-1] ** 2, _eigenvalue_floor(copies))
    return power_divergence(setting.rho, eigenvalues, vectors[..., ::-1], copies)
