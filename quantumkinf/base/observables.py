"""Reward observables and measurements, and the outcome laws that they give."""

from typing import Any, NamedTuple

import numpy as np

from quantumkinf.base.conversion import as_numbers, check_size, hermitian_part, worst_place
from quantumkinf.base.errors import InputError
from quantumkinf.base.limits import check_dimension, check_entries
from quantumkinf.base.linear_algebra import Array, squared_modulus
from quantumkinf.base.rounding import DRIFT, level_starts, round_off
from quantumkinf.base.states import as_arms, as_states

# Reward observables and measurements.


class Observable(NamedTuple):
    """A checked Hermitian matrix, or a stack of them."""

    matrix: Array
    eigenvalues: Array  #: ascending
    eigenvectors: Array
    tolerance: float

    @property
    def norm(self) -> Array:
        return np.maximum(-self.eigenvalues[..., 0], self.eigenvalues[..., -1])


def as_observables(given: Any, name: str, dimension: int | None = None) -> Observable:
    """Check a Hermitian matrix or a stack of them."""
    if isinstance(given, Observable):
        check_size(given.matrix, name, dimension)
        return given
    matrix, precision = _square(given, name, dimension)
    tolerance = round_off(matrix.shape[-1], precision)
    scale = abs(matrix).max((-1, -2), keepdims=True)
    matrix = hermitian_part(matrix, name, max(tolerance, DRIFT) * scale)
    return Observable(matrix, *np.linalg.eigh(matrix), tolerance)


def as_observable(given: Any, name: str, dimension: int | None = None) -> Observable:
    """Check exactly one Hermitian matrix."""
    observable = as_observables(given, name, dimension)
    if observable.matrix.ndim > 2:
        raise InputError(f"{name} must be one matrix, not a stack {observable.matrix.shape}")
    return observable


def as_measurement(given: Any, name: str, dimension: int | None = None) -> Array:
    """Check a POVM: positive effects `(outcomes, D, D)` that sum to the identity."""
    effects, precision = _square(given, name, dimension)
    if effects.ndim != 3:
        raise InputError(f"{name} has shape {effects.shape}; expected effects (outcomes, D, D)")
    allowed = max(round_off(effects.shape[-1], precision), DRIFT)
    effects = hermitian_part(effects, name, allowed)
    least = np.linalg.eigvalsh(effects)[:, 0]
    if least.min() < -allowed:
        raise InputError(
            f"{worst_place(name, -least)} has the negative eigenvalue {least.min():.6g}"
        )
    defect = abs(effects.sum(0) - np.eye(effects.shape[-1])).max()
    if defect > allowed:
        raise InputError(
            f"the effects of {name} do not sum to the identity: an entry is off by {defect:.6g} "
            "(give the effects K†K, not Kraus operators K)"
        )
    return effects


def _square(given: Any, name: str, dimension: int | None) -> tuple[Array, float]:
    """Matrices for an argument that is no state, so that a vector is a mistake, not a ket."""
    array, precision = as_numbers(given, name)
    if array.ndim < 2 or array.shape[-1] != array.shape[-2]:
        raise InputError(f"{name} has shape {array.shape}; expected square matrices")
    check_dimension(array.shape[-1], name)
    check_size(array, name, dimension)
    return array, precision


# Measurements as arrays of effects, and the Born rule.


def basis_effects(basis: Array) -> Array:
    """The rank-one effects `(..., outcomes, d, d)` of the columns of `basis`."""
    vectors = basis.swapaxes(-1, -2)
    check_entries((*vectors.shape, vectors.shape[-1]), "the measurement", "use its .basis instead")
    return vectors[..., :, None] * vectors[..., None, :].conj()


def outcome_law(measurement: Any, rho: Any) -> Array:
    """The probabilities Tr(M_x ρ), `(..., outcomes)`, for effects `(outcomes, d, d)`."""
    states = as_states(rho, "rho")
    effects = as_measurement(measurement, "measurement", states.dimension)
    return np.tensordot(states.matrices, effects, ([-1, -2], [1, 2])).real.clip(0)


# What measuring the reward observable makes of a set of arms: a classical bandit.


class SpectralLaws(NamedTuple):
    """Each arm's law on the distinct eigenvalues of the reward observable."""

    values: Array  #: (L,), ascending
    laws: Array  #: (arms, L)
    means: Array  #: (arms,)
    gaps: Array  #: (arms,), exactly zero for every arm that ties with the best
    best_mean: float  #: exactly `values[-1]` where the best arm is at the top of the spectrum


def spectral_laws(arms: Any, effect: Any) -> SpectralLaws:
    """The laws p_i = Tr ρP_i, with levels and ties decided by the rounding rule."""
    states = as_arms(arms)
    observable = as_observable(effect, "effect", states.dimension)
    starts = level_starts(observable.eigenvalues, observable.tolerance * float(observable.norm))
    values = observable.eigenvalues[np.append(starts[1:], states.dimension) - 1]
    populations = squared_modulus(states.factor_in(observable.eigenvectors)).sum(-1)
    laws = np.add.reduceat(populations, starts, axis=-1)
    laws /= laws.sum(-1, keepdims=True)
    means = laws @ values
    resolution = mean_resolution(states.tolerance, observable)
    at_top = values[-1] - means.max() <= resolution
    best_mean = float(values[-1] if at_top else means.max())
    gaps = means.max() - means
    return SpectralLaws(values, laws, means, gaps * (gaps > resolution), best_mean)


def mean_resolution(state_tolerance: float, observable: Observable) -> Array:
    """How far round-off in a state and in the observable can move a mean."""
    width = observable.eigenvalues[..., -1] - observable.eigenvalues[..., 0]
    return np.maximum(state_tolerance * width, observable.tolerance * observable.norm)
