"""From rounded or raw tomography to states, with a record of every change."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from quantumkinf.base.conversion import as_numbers
from quantumkinf.base.errors import InputError
from quantumkinf.base.linear_algebra import Array, dagger
from quantumkinf.base.observables import Observable
from quantumkinf.base.repair import Eigenspaces, nearest_state
from quantumkinf.base.rounding import allowed_defect
from quantumkinf.base.states import States, as_states
from quantumkinf.counts import ModelCheck
from quantumkinf.files.layouts import ROUNDING_ALLOWANCE, asymmetries, is_kets, sizes

#: A trace or a norm further than this from 1 is not repaired: the file may hold counts, or only
#: a part of a matrix.
_REPAIR_ALLOWANCE = 0.1
_USE_REPAIR = "--repair (repair=True in Python)"

Quantity = Literal["trace", "norm", "asymmetry", "least eigenvalue", "deviance"]
Kept = Literal["spectral law", "mean"] | None


@dataclass(frozen=True)
class Adjustment:
    """A change made to a state as it was read. `str` gives it as a sentence.

    Attributes
    ----------
    name : str
        The arm.
    kind : str
        "renormalised", "repaired", or "fitted" for the state that was fitted to counts.
    quantity : str
        What was wrong: the "trace", "norm", "asymmetry" or "least eigenvalue". For a fit, it is
        the "deviance".
    found : float
        The value of that quantity in the file.
    distance : float
        How far the matrix moved, in Frobenius norm.
    kept : str or None
        What a repair left unchanged: the "spectral law", which fixes the mean reward, or only the
        "mean". None if the mean was clipped, or no effect was given.
    mean_before_clipping : float or None
        The mean reward in the file, if it lay outside the effect's spectrum.

    Examples
    --------
    >>> from quantumkinf.files import load_instance
    >>> change = load_instance("examples/lab/bell.toml", repair=True).adjustments[-1]
    >>> change.name, change.kind, change.kept
    ('raw', 'repaired', 'spectral law')
    """

    name: str
    kind: Literal["renormalised", "repaired", "fitted"]
    quantity: Quantity
    found: float
    distance: float
    kept: Kept = None
    mean_before_clipping: float | None = None

    def __str__(self) -> str:
        digits = 13 if self.kind == "renormalised" else 6
        text = (
            f"{self.name}: {self.kind}, as its {self.quantity} was {self.found:.{digits}g}; "
            f"it moved by {self.distance:.6g} in Frobenius norm"
        )
        if self.mean_before_clipping is not None:
            return (
                f"{text}; its mean {self.mean_before_clipping:.10g} lay outside the effect's "
                "spectrum, and was clipped to it"
            )
        if self.kind == "repaired" and not self.kept:
            return f"{text}; give effect= to keep its mean reward"
        return f"{text}, and kept its {self.kept}" if self.kept else text


@dataclass(frozen=True)
class Fitted(Adjustment):
    """The record of a maximum-likelihood fit, which has no `distance`."""

    check: ModelCheck | None = None
    notes: tuple[str, ...] = ()  #: those of the counts

    def __str__(self) -> str:
        parts = "the state is the maximum-likelihood fit to its counts", self.check, *self.notes
        return f"{self.name}: {'; '.join(map(str, parts))}"


class Adjusted(NamedTuple):
    """The states of one array, as a stack `(n, d, d)`."""

    names: list[str]
    matrices: Array  #: in the precision of the file
    states: States  #: the same, checked and diagonalised
    adjustments: list[Adjustment]


class _Labels(NamedTuple):
    names: list[str]
    source: str
    places: list[str]

    def fault(self, index: int, cause: str) -> InputError:
        return InputError(f"{self.source}{self.places[index]} {cause}")


def adjusted_states(
    stack: Array, name: str, source: str, repair: bool, effect: Observable | None
) -> Adjusted:
    """Matrices `(..., d, d)` or kets `(..., d, 1)` as named states, in their own precision."""
    _, precision = as_numbers(stack, source)
    allowed = allowed_defect(stack.shape[-2], precision)
    places = [str(list(index)) if index else "" for index in np.ndindex(stack.shape[:-2])]
    labels = _Labels([name + place for place in places], source, places)
    matrices, adjustments = _normalised(
        stack.reshape(-1, *stack.shape[-2:]), labels, allowed, repair
    )
    with suppress(InputError), np.errstate(over="ignore", invalid="ignore"):
        return Adjusted(labels.names, matrices, as_states(matrices, source), adjustments)
    adjustments += _make_positive(matrices, labels, allowed, repair, effect)
    return Adjusted(labels.names, matrices, as_states(matrices, source), adjustments)


def _normalised(
    given: Array, labels: _Labels, allowed: float, repair: bool
) -> tuple[Array, list[Adjustment]]:
    quantity: Quantity = "norm" if is_kets(given) else "trace"
    size = sizes(given)
    excess = abs(size - 1)
    if is_kets(given):
        _refuse_probabilities(given[..., 0], excess, labels, allowed)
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


def _refuse_probabilities(vectors: Array, excess: Array, labels: _Labels, allowed: float) -> None:
    """A classical law that is divided by its norm would pass for a pure state."""
    with np.errstate(over="ignore", invalid="ignore"):
        sums_to_one = abs(vectors.sum(-1) - 1) <= np.minimum(excess / 2, ROUNDING_ALLOWANCE)
    is_law = sums_to_one & (excess > allowed) & (vectors == abs(vectors)).all(-1)
    if is_law.any():
        raise labels.fault(
            int(is_law.argmax()),
            "has entries that sum to 1, but a vector is read as a ket, whose norm must be 1; "
            "write probabilities as a diagonal matrix",
        )


def _make_positive(
    matrices: Array, labels: _Labels, allowed: float, repair: bool, effect: Observable | None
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
            f"{_USE_REPAIR} replaces it by the nearest state with the same mean reward",
        )
    raw = matrices[changed]
    matrices[changed], distances = nearest_state(raw, effect=effect, return_distance=True)
    outcomes = _what_is_kept(raw, effect, allowed)
    adjustments = []
    for index, distance, kept in zip(changed.tolist(), distances.tolist(), outcomes, strict=True):
        cause: tuple[Quantity, float] = ("least eigenvalue", float(least[index]))
        if least[index] >= -allowed:
            cause = ("asymmetry", float(skew[index]))
        adjustments.append(Adjustment(labels.names[index], "repaired", *cause, distance, *kept))
    return adjustments


def _what_is_kept(
    raw: Array, effect: Observable | None, allowed: float
) -> list[tuple[Kept, float | None]]:
    """The last two fields of the `Adjustment` for each repaired matrix."""
    if effect is None:
        return [(None, None)] * len(raw)
    spaces = Eigenspaces.of(effect)
    least, width = spaces.values[0], np.ptp(spaces.values)

    def kept(law: Array) -> tuple[Kept, float | None]:
        if law.min() >= -allowed:
            return "spectral law", None
        above_least = law @ (spaces.values - least)
        if -allowed <= above_least / width <= 1 + allowed:
            return "mean", None
        return None, float(effect.offset + least + above_least)

    return list(map(kept, spaces.laws(raw)))


def _first_past(defects: Array, allowed: float) -> int:
    """The index of the first defect that is too large or NaN, or else -1."""
    fine = defects <= allowed
    return -1 if fine.all() else int(fine.argmin())
