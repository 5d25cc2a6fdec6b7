"""From rounded or raw tomography to states, with a record of every change."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from quantumkinf.arrays import Array, dagger
from quantumkinf.conversion import as_numbers
from quantumkinf.errors import InputError
from quantumkinf.files.layouts import ROUNDING_ALLOWANCE, asymmetry, is_kets, sizes
from quantumkinf.inputs import as_observable
from quantumkinf.repair import nearest_state
from quantumkinf.rounding import DRIFT, round_off


@dataclass(frozen=True)
class Adjustment:
    """A change made to a state as it was read."""

    name: str
    kind: Literal["renormalised", "repaired"]
    quantity: Literal["trace", "norm", "least eigenvalue"]
    found: float
    distance: float  #: how far the matrix moved, in Frobenius norm

    def __str__(self) -> str:
        digits = 13 if self.kind == "renormalised" else 6
        return (
            f"{self.name}: {self.kind}, as its {self.quantity} was {self.found:.{digits}g}; "
            f"it moved by {self.distance:.6g} in Frobenius norm"
        )


def adjusted_state(
    given: Array, name: str, source: str, repair: bool
) -> tuple[Array, list[Adjustment]]:
    """A matrix `(d, d)` or a ket `(d, 1)` as a state, in the precision that it came in."""
    _, precision = as_numbers(given, source)
    allowed = max(round_off(len(given), precision), DRIFT)
    matrix, adjustments = _normalised(given, name, source, allowed)
    if is_kets(given):
        return matrix, adjustments
    mendable = repair and allowed < asymmetry(matrix) <= ROUNDING_ALLOWANCE
    hermitian = (matrix + dagger(matrix)) / 2 if mendable else matrix
    least = float(as_observable(hermitian, source).eigenvalues[0])
    if least >= -allowed and not mendable:
        return matrix, adjustments
    if not repair:
        raise InputError(
            f"{source} is not positive: it has the eigenvalue {least:.6g}; "
            "--repair (repair=True in Python) replaces it by the nearest state"
        )
    state, distance = nearest_state(matrix, return_distance=True)
    if given.dtype.char in "fF":
        state = state.astype(given.dtype)
    change = Adjustment(name, "repaired", "least eigenvalue", least, float(distance))
    return state, [*adjustments, change]


def _normalised(
    given: Array, name: str, source: str, allowed: float
) -> tuple[Array, list[Adjustment]]:
    quantity: Literal["norm", "trace"] = "norm" if is_kets(given) else "trace"
    size = float(sizes(given))
    if not abs(size - 1) <= ROUNDING_ALLOWANCE:
        raise InputError(
            f"{source} has {quantity} {size:.10g}, further from 1 than rounding explains (0.001); "
            f"if it is meant as a state, divide it by its {quantity}"
        )
    matrix, trace = (given @ dagger(given), size**2) if is_kets(given) else (given, size)
    if abs(trace - 1) <= allowed:
        return matrix, []
    distance = float(np.linalg.norm(matrix)) * abs(1 / trace - 1)
    return matrix / trace, [Adjustment(name, "renormalised", quantity, size, distance)]
