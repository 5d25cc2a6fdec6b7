"""The variational formula D_M(ρ‖σ) = sup over ω ≻ 0 of Tr ρ ln ω + 1 − Tr σω."""

from collections.abc import Callable, Iterator

import numpy as np

import quantumkinf as qk
from proofs_check import quantities
from proofs_check.cases import Case, mean_of
from proofs_check.definition import Control, claim
from proofs_check.ensembles import random_state
from proofs_check.estimates import Comparison, Estimate, around, at_most, equal, vanishes
from proofs_check.quantities import noise
from proofs_check.strategies import instances
from quantumkinf.base.linear_algebra import Array, dagger, from_spectrum
from quantumkinf.solver import derivatives

_SOURCE = "Berta, Fawzi and Tomamichel, arXiv:1512.02615"
#: The least eigenvalue of every ω that is tried, which bounds each derivative of ln.
_FLOOR = 1e-3
#: In ln s the integrand has its poles at ±iπ, so this step loses exp(−2π²/step) < 1e-21.
_STEP = 0.4


def _log_derivative(omega: Array, direction: Array) -> Array:
    """Dln_ω[Y], from the library's divided differences."""
    spectrum, basis = np.linalg.eigh(omega)
    turned = dagger(basis) @ direction @ basis
    return basis @ (derivatives.log_differences(spectrum) * turned) @ dagger(basis)


def _commuting_derivative(omega: Array, direction: Array) -> Array:
    product = np.linalg.solve(omega, direction)
    return (product + dagger(product)) / 2


def _resolvent_integral(omega: Array, direction: Array) -> Array:
    """∫ (ω + s)⁻¹ Y (ω + s)⁻¹ ds, with no eigenproblem."""
    shifts = np.exp(np.arange(-50, 45, _STEP))[:, None, None]
    resolvents = np.linalg.inv(omega + shifts * np.eye(len(omega)))
    return _STEP * (shifts * resolvents @ direction @ resolvents).sum(0)


def _objective(case: Case, omega: Array) -> Estimate:
    spectrum, basis = np.linalg.eigh(omega)
    value = mean_of(case.rho, from_spectrum(np.log(spectrum), basis)) - mean_of(case.sigma, omega)
    error = noise(len(omega)) * (spectrum[-1] / spectrum[0] + abs(np.log(spectrum)).max() + 1)
    return around(value + 1, error)


def _trial_points(case: Case) -> list[Array]:
    """Positive matrices; the first inherits the degeneracies of σ."""
    states = case.sigma, random_state(case.rng(), case.dimension)
    return [state + _FLOOR * np.eye(case.dimension) for state in states]


@claim(
    statement="The variational objective is concave: above its chords and below its tangents.",
    source=_SOURCE,
    control=Control("It is convex.", relation=lambda about, a, b: at_most(about, b, a)),
    strategy=instances(),
    draws=150,
)
def variational_concavity(
    case: Case, relation: Callable[[str, Estimate, Estimate], Comparison] = at_most
) -> Iterator[Comparison]:
    start, far = _trial_points(case)
    at_start = _objective(case, start)
    gradient = _log_derivative(start, case.rho) - case.sigma
    for length in (1.0, 1e-2, 1e-4):
        step = length * (far - start)
        at_end = _objective(case, start + step)
        chord = (at_start + at_end).times(0.5)
        yield relation("chord and objective", chord, _objective(case, start + step / 2))
        rise = around(mean_of(gradient, step), length * noise(case.dimension) / _FLOOR**2)
        yield relation("objective and tangent", at_end, at_start + rise)


@claim(
    statement="Its gradient is Dln_omega[rho] - sigma, with Dln the integral of two resolvents.",
    source=_SOURCE,
    control=Control(
        "Dln_omega[rho] is the symmetrised rho/omega.", derivative=_commuting_derivative
    ),
    strategy=instances(),
    draws=150,
)
def variational_gradient(
    case: Case, derivative: Callable[[Array, Array], Array] = _log_derivative
) -> Iterator[Comparison]:
    omega, direction = _trial_points(case)
    slope, least = derivative(omega, case.rho), np.linalg.eigvalsh(omega)[0]
    residual = slope - _resolvent_integral(omega, case.rho)
    yield vanishes("Dln less its integral", residual, noise(case.dimension) / least**2)
    # The third derivative of ln, at most 2/least³, bounds the error of a central difference.
    step = 1e-4 * least
    ahead, behind = (_objective(case, omega + sign * step * direction) for sign in (1, -1))
    error = step**2 / least**3 + (ahead.upper - ahead.lower) / step
    difference = around((ahead.value - behind.value) / (2 * step), error)
    along = around(mean_of(slope - case.sigma, direction))
    yield equal("a central difference, and the gradient", difference, along)


@claim(
    statement="No omega takes the objective above D_M; the solver's omega reaches it, and so "
    "does measuring that omega's eigenbasis.",
    source=_SOURCE,
    control=Control("The supremum is D.", supremum=quantities.relative_entropy),
    strategy=instances(),
    draws=150,
)
def variational_formula(
    case: Case,
    supremum: Callable[[Array, Array], Estimate] = quantities.measured_relative_entropy,
) -> Iterator[Comparison]:
    best = supremum(case.rho, case.sigma)
    for omega in _trial_points(case):
        yield at_most("the objective, and its supremum", _objective(case, omega), best)
    result = qk.measured_relative_entropy(case.rho, case.sigma)
    if np.isfinite(result.value):
        attained = quantities.outcome_divergence(result.measurement, case.rho, case.sigma)
        yield equal("the returned measurement's divergence, and the supremum", attained, best)
    spectrum, basis, _ = result.certificate
    if spectrum.min() > _FLOOR and spectrum.max() < 1 / _FLOOR:
        reached = _objective(case, from_spectrum(spectrum, basis))
        yield equal("the objective at the certificate, and its supremum", reached, best)
