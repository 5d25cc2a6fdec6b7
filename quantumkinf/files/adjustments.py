"""From rounded or raw tomography to states, with a record of every change."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from quantumkinf.base.conversion import as_numbers
from quantumkinf.base.errors import InputError
from quantumkinf.base.linear_algebra import Array, dagger
from quantumkinf.base.rounding import DRIFT, round_off
from quantumkinf.base.states import nearest_state
from quantumkinf.files.layouts import ROUNDING_ALLOWANCE, asymmetries, is_kets, sizes

#: How far from 1 a repair takes a trace or a norm. Further off lie counts, or half of a matrix.
_REPAIR_ALLOWANCE = 0.1
_USE_REPAIR = "--repair (repair=True in Python)"

Quantity = Literal["trace", "norm", "asymmetry", "least eigenvalue"]


@dataclass(frozen=True)
class Adjustment:
    """A change made to a state as it was read."""

    name: str
    kind: Literal["renormalised", "repaired"]
    quantity: Quantity
    found: float
    distance: float  #: how far the matrix moved, in Frobenius norm

    def __str__(self) -> str:
        digits = 13 if self.kind == "renormalised" else 6
        return (
            f"{self.name}: {self.kind}, as its {self.quantity} was {self.found:.{digits}g}; "
            f"it moved by {self.distance:.6g} in Frobenius norm"
        )


class _Labels(NamedTuple):
    names: list[str]
    source: str
    places: list[str]

    def fault(self, index: int, cause: str) -> InputError:
        return InputError(f"{self.source}{self.places[index]} {cause}")


def adjusted_states(
    stack: Array, name: str, source: str, repair: bool
) -> tuple[list[tuple[str, Array]], list[Adjustment]]:
    """Matrices `(..., d, d)` or kets `(..., d, 1)` as named states, in their own precision."""
    _, precision = as_numbers(stack, source)
    allowed = max(round_off(stack.shape[-2], precision), DRIFT)
    places = [str(list(index)) if index else "" for index in np.ndindex(stack.shape[:-2])]
    labels = _Labels([name + place for place in places], source, places)
    matrices, adjustments = _normalised(
        stack.reshape(-1, *stack.shape[-2:]), labels, allowed, repair
    )
    if not is_kets(stack):
        adjustments += _make_positive(matrices, labels, allowed, repair)
    return list(zip(labels.names, matrices, strict=True)), adjustments


def _normalised(
    given: Array, labels: _Labels, allowed: float, repair: bool
) -> tuple[Array, list[Adjustment]]:
    quantity: Quantity = "norm" if is_kets(given) else "trace"
    size = sizes(given)
    excess = abs(size - 1)
    if (index := _first_past(excess, _REPAIR_ALLOWANCE if repair else ROUNDING_ALLOWANCE)) >= 0:
        remedy = f", or use {_USE_REPAIR}" if excess[index] <= _REPAIR_ALLOWANCE else ""
        raise labels.fault(
            index,
            f"has {quantity} {size[index]:.10g}, further from 1 than rounding explains (0.001); "
            f"if it is meant as a state, divide it by its {quantity}{remedy}",
        )
    matrices, traces = (given @ dagger(given), size**2) if is_kets(given) else (given.copy(), size)
    changed = np.flatnonzero(abs(traces - 1) > allowed)
    with np.errstate(over="ignore"):  # such entries are refused next
        distances = np.linalg.norm(matrices[changed], axis=(1, 2)) * abs(1 / traces[changed] - 1)
        matrices[changed] /= traces[changed, None, None]
    return matrices, [
        Adjustment(labels.names[index], "renormalised", quantity, float(size[index]), distance)
        for index, distance in zip(changed, distances.tolist(), strict=True)
    ]


def _make_positive(
    matrices: Array, labels: _Labels, allowed: float, repair: bool
) -> list[Adjustment]:
    """Refuse the matrices that are no states, or replace them in place by the nearest ones."""
    skew = asymmetries(matrices)
    if (index := _first_past(skew, ROUNDING_ALLOWANCE if repair else allowed)) >= 0:
        remedy = f"; {_USE_REPAIR} averages them" if skew[index] <= ROUNDING_ALLOWANCE else ""
        raise labels.fault(
            index,
            "is not Hermitian: an entry differs from its mirror's conjugate "
            f"by {skew[index]:.6g}{remedy}",
        )
    halves = as_numbers(matrices, labels.source)[0] / 2
    least = np.linalg.eigvalsh(halves + dagger(halves))[:, 0]
    changed = np.flatnonzero((least < -allowed) | (skew > allowed))
    if not len(changed):
        return []
    if not repair:
        raise labels.fault(
            changed[0],
            f"is not positive: it has the eigenvalue {least[changed[0]]:.6g}; "
            f"{_USE_REPAIR} replaces it by the nearest state",
        )
    matrices[changed], distances = nearest_state(matrices[changed], return_distance=True)
    adjustments = []
    for index, distance in zip(changed.tolist(), distances.tolist(), strict=True):
        cause: tuple[Quantity, float] = ("least eigenvalue", float(least[index]))
        if least[index] >= -allowed:
            cause = ("asymmetry", float(skew[index]))
        adjustments.append(Adjustment(labels.names[index], "repaired", *cause, distance))
    return adjustments


def _first_past(defects: Array, allowed: float) -> int:
    """The place of the first defect that is too large or NaN, or else -1."""
    fine = defects <= allowed
    return -1 if fine.all() else int(fine.argmin())
