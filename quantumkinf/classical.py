"""Classical K_inf of a law on finitely many values."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from quantumkinf.arrays import Array, Number, flattened, shaped
from quantumkinf.errors import InputError
from quantumkinf.halfspace import regimes
from quantumkinf.inputs import as_reals, common_shape
from quantumkinf.results import Result
from quantumkinf.rounding import DRIFT, round_off
from quantumkinf.witness import tilt


@dataclass(frozen=True, repr=False, eq=False)
class ClassicalKInf(Result):
    """K_inf in nats between its bounds; the `witness` is the closest law."""

    value: Number
    lower: Number
    upper: Number
    witness: Array
    multiplier: Number

    columns: ClassVar[tuple[str, ...]] = ("value", "lower", "upper", "multiplier")

    def __float__(self) -> float:
        return float(self.value)


def classical_k_inf(law: Any, values: Any, threshold: Any) -> ClassicalKInf:
    """The least KL(law‖q), in nats, over laws q on `values` whose mean is at least `threshold`.

    A value of probability zero counts: q may put mass on it. Stacks `(..., atoms)` and arrays of
    thresholds broadcast.
    """
    atoms, atom_precision = as_reals(values, "values")
    laws, tolerance = _as_laws(law, atoms.shape[-1:])
    thresholds, precision = as_reals(threshold, "threshold")
    shape = common_shape(
        atoms.shape[-1:], law=laws.shape[:-1], values=atoms.shape[:-1], threshold=thresholds.shape
    )
    laws, atoms = flattened(laws, shape, 1), flattened(atoms, shape, 1)
    thresholds = flattened(thresholds, shape, 0)
    blur = round_off(1, max(precision, atom_precision)) * abs(atoms).max(-1)
    inside, solvable, empty = regimes(
        np.vecdot(laws, atoms), atoms.max(-1), thresholds, blur, tolerance * np.ptp(atoms, -1)
    )
    lower, upper, multiplier = (np.where(inside, 0.0, np.inf) for _ in range(3))
    top = np.arange(atoms.shape[-1]) == atoms.argmax(-1)[:, None]
    witness = np.where(inside[:, None], laws, top)
    witness[empty] = np.nan
    lower[solvable], upper[solvable], _, witness[solvable], multiplier[solvable] = tilt(
        laws[solvable], atoms[solvable], thresholds[solvable]
    )
    parts = lower.copy(), lower, upper, witness, multiplier
    return ClassicalKInf(*(shaped(part, shape) for part in parts))


def _as_laws(given: Any, atoms: tuple[int, ...]) -> tuple[Array, float]:
    laws, precision = as_reals(given, "law")
    if not atoms or laws.shape[-1:] != atoms:
        raise InputError(f"law has shape {laws.shape}; it needs a probability for each of values")
    tolerance = round_off(atoms[0], precision)
    allowed = max(tolerance, DRIFT)
    if laws.min() < -allowed:
        raise InputError(f"law has the negative probability {laws.min():.6g}")
    totals = laws.sum(-1)
    if abs(totals - 1).max() > allowed:
        raise InputError(f"law sums to {totals.flat[abs(totals - 1).argmax()]:.13g}, not 1")
    laws = laws.clip(0)
    return laws / laws.sum(-1, keepdims=True), tolerance
