"""Reward observables and measurements."""

from typing import Any, NamedTuple

import numpy as np

from quantumkinf.arrays import Array
from quantumkinf.conversion import as_numbers
from quantumkinf.errors import InputError
from quantumkinf.inputs.checks import check_size, hermitian_part, worst_place
from quantumkinf.limits import check_dimension
from quantumkinf.rounding import DRIFT, round_off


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
