"""The min-max envelope K^(n): the adversary picks a state first, the measurement second."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.optimize import minimize

from quantumkinf.base.conversion import as_count
from quantumkinf.base.errors import ConvergenceError
from quantumkinf.base.linear_algebra import Array, complex_gaussian, dagger, from_spectrum
from quantumkinf.base.results import Result
from quantumkinf.base.rounding import DOUBLE
from quantumkinf.base.states import States
from quantumkinf.blocks.regions import Boundary, chord, compressed
from quantumkinf.blocks.setting import (
    LEAST_WEIGHT,
    MAX_STARTS,
    Setting,
    as_envelope_copies,
    as_setting,
    check_grading,
)
from quantumkinf.blocks.tensor_powers import decomposition, positive_root
from quantumkinf.confusing_sets.d_inf import d_inf
from quantumkinf.divergences.measured import measured_bounds
from quantumkinf.divergences.umegaki import kl_terms
from quantumkinf.solver import newton

# D_M(ρ^⊗n ‖ σ^⊗n) and its gradient in σ, one symmetric block at a time.
#
# With a and b a block's weights under ρ and σ, D_M = KL(a ‖ b) + Σ a · D_M of the normalised
# blocks.


#: Below this weight, LAPACK's eigenvectors begin to widen the bracket.
_GRADED = 1e-24


class PowerDivergence(NamedTuple):
    """For each σ of a stack: bounds on the divergence of all the copies, and its gradient."""

    lower: Array
    upper: Array
    gradient: Array


def power_divergence(
    rho: States, eigenvalues: Array, eigenvectors: Array, copies: int
) -> PowerDivergence:
    """Each σ is given by its spectrum, positive and ascending, which is where the work is done."""
    parts = decomposition(rho.dimension, copies)
    factors = parts.represent(rho.factor_in(eigenvectors))
    bounds = np.zeros((2, len(eigenvalues)))
    pulls = np.zeros(eigenvectors.shape, complex)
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
        pulls += multiplicity * mass * np.tensordot(weighted, generators, ([1, 2], [3, 2]))
    gradient = eigenvectors @ _gradient(pulls, eigenvalues) @ dagger(eigenvectors)
    return PowerDivergence(bounds[0], bounds[1], gradient)


def _solve_block(factors: Array, spectrum: Array, weights: Array) -> tuple[Array, Array]:
    """Both bounds on D_M between the normalised blocks, and Wω."""
    # The solver keeps the digits of graded weights only if they ascend.
    order, rows = weights.argsort(), np.arange(len(weights))[:, None]
    spectra = np.broadcast_to(spectrum, weights.shape)
    problem = newton.Problem(factors[rows, order], spectra, weights[rows, order])
    if (weights.min(-1) < _GRADED).any():
        from quantumkinf.blocks.jacobi import graded_eigh

        problem = problem._replace(eigh=graded_eigh)
    solution = newton.solve(problem)
    omega = from_spectrum(solution.eigenvalues, solution.basis[rows, order.argsort()])
    return np.array(measured_bounds(problem, solution)), weights[..., None] * omega


def _gradient(pulls: Array, eigenvalues: Array) -> Array:
    """The Hermitian G with pulls[i, j] = −G[j, i] · σ[j], read where σ[j] is the larger weight."""
    half = np.tril(-pulls.swapaxes(1, 2) / eigenvalues[:, :, None])
    return half + dagger(np.tril(half, -1))


#: The widest bracket on D_M of all the copies that is returned.
MAX_WIDTH = 1e-8
_CHORD_POINTS = 9
_MAX_STEPS = 2000
#: A line search may stray to a state at which the solver fails, but it must not stay there.
_MOST_FAILURES = 4


@dataclass(frozen=True, repr=False, eq=False)
class BlockEnvelope(Result):
    """K^(n) in nats per copy: D_M/n at the `witness`, the best state found.

    `witness_bounds` bracket that number, so `upper` bounds K^(n) whatever the search missed.
    `lower` is K_inf. That no state is better than the witness is as sure as `status` says:
    "exact", "global search" or "best local minimum".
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

    def __float__(self) -> float:
        return self.value

    @property
    def standing(self) -> str:
        """How far the value can be trusted as the minimum, in words."""
        return self.status if self.status == "exact" else f"upper bound; {self.status}"

    def heading(self) -> str:
        return (
            f"K^({self.copies}) in nats per copy, between the bounds K_inf and D_M at the witness"
        )


class _Point(NamedTuple):
    lower: float
    upper: float
    factor: Array

    def is_bracketed(self) -> bool:
        return self.upper - self.lower <= MAX_WIDTH


def block_envelope(
    rho: Any, effect: Any, threshold: Any, copies: int = 2, seed: int = 0, *, starts: int = 3
) -> BlockEnvelope:
    """K^(n), the least D_M(ρ^⊗n ‖ σ^⊗n) / n over the states σ with Tr σF ≥ threshold.

    The problem is not convex. For a qubit the minimum lies on one chord of the Bloch ball, which
    is scanned. Otherwise the `starts` are the witnesses of D_inf and K_inf, then random states.
    """
    setting = as_setting(rho, effect, threshold)
    starts = as_count(starts, "starts", most=MAX_STARTS)
    rng = np.random.default_rng(as_count(seed, "seed", least=0))
    if not setting.solvable:
        value, copies = setting.single_copy.value, as_envelope_copies(copies, 1)
        witness = setting.single_copy.witness
        return BlockEnvelope(value, witness, copies, "exact", value, value, (value, value), value)

    small, basis = compressed(setting)
    copies = as_envelope_copies(copies, small.rho.dimension)
    closest = d_inf(small.rho, small.effect, small.threshold)
    boundary = Boundary(small)
    if small.rho.dimension == 2:
        check_grading(np.diag(small.single_copy.witness).real.min(), copies)
        status, factors = "global search", _dips_on_the_chord(small, copies, closest.witness)
    else:
        known = positive_root(np.array([closest.witness, small.single_copy.witness]))
        noise = complex_gaussian(rng, starts, *known.shape[1:]) / np.sqrt(2 * len(known[0]))
        status, factors = "best local minimum", [*known, *boundary.units[:, None] * noise][:starts]
    best = min((_descend(small, copies, boundary, f) for f in factors), key=lambda m: m.upper)
    if not best.is_bracketed() or _floor(copies) > _least_eigenvalue(best.factor) + DOUBLE:
        raise _too_graded(best.factor, copies)
    factor, k_inf = basis @ best.factor, setting.single_copy.value
    low, high = (max(bound / copies, k_inf) for bound in (best.lower, best.upper))
    witness = factor @ dagger(factor)
    return BlockEnvelope(low, witness, copies, status, k_inf, high, (low, high), closest.value)


def _dips_on_the_chord(setting: Setting, copies: int, closest: Array) -> list[Array]:
    """The points of a scan that are below both neighbours; D_inf's witness is one of its points."""
    coherence = abs(closest[0, 1]) / np.sqrt(closest[0, 0].real * closest[1, 1].real)
    grid = np.linspace(-1, 1, _CHORD_POINTS + 2)[1:-1]
    factors = chord(setting, np.sort(np.append(grid, min(coherence, 1))))
    values = np.pad(_evaluate(setting, copies, factors).lower, 1, constant_values=np.inf)
    return list(factors[(values[1:-1] < values[:-2]) & (values[1:-1] <= values[2:])])


def _too_graded(factor: Array, copies: int) -> ConvergenceError:
    return ConvergenceError(
        f"D_M on {copies} copies cannot be bracketed to {MAX_WIDTH:g}: the tensor power of a state "
        f"with the eigenvalue {_least_eigenvalue(factor):.2g} is too steeply graded; "
        "take fewer copies"
    )


def _least_eigenvalue(factor: Array) -> float:
    return np.linalg.norm(factor, -2) ** 2


def _floor(copies: int) -> float:
    """The least eigenvalue of σ that is worked with."""
    return max(DOUBLE / 16, LEAST_WEIGHT ** (1 / copies))


def _evaluate(setting: Setting, copies: int, factors: Array) -> PowerDivergence:
    vectors, sizes, _ = np.linalg.svd(factors)
    eigenvalues = np.maximum(sizes[:, ::-1] ** 2, _floor(copies))
    return power_divergence(setting.rho, eigenvalues, vectors[..., ::-1], copies)


def _descend(setting: Setting, copies: int, boundary: Boundary, start: Array) -> _Point:
    scale = copies * setting.single_copy.value
    visited: list[_Point] = []

    def objective(coordinates: Array) -> tuple[float, Array]:
        factor, pull_back = boundary.factor(coordinates)
        lower, upper, gradient = _evaluate(setting, copies, factor[None])
        visited.append(_Point(float(lower[0]), float(upper[0]), factor))
        if sum(not point.is_bracketed() for point in visited) > _MOST_FAILURES:
            raise _too_graded(factor, copies)
        return lower[0] / scale, pull_back(gradient[0]) / scale

    options = {"maxiter": _MAX_STEPS, "maxcor": 60, "ftol": 1e-13, "gtol": 1e-7}
    outcome = minimize(
        objective, boundary.coordinates(start), jac=True, method="L-BFGS-B", options=options
    )
    if outcome.nit >= _MAX_STEPS:
        raise ConvergenceError(f"the search for K^({copies}) was still descending at its last step")
    return min(visited, key=lambda point: point.lower)
