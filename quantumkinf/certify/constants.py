"""Enclosures of the regret constants Σ gap/K_inf and Σ gap/D_inf."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from operator import length_hint
from typing import Any

import numpy as np

from quantumkinf.base.errors import InputError
from quantumkinf.base.observables import spectral_laws
from quantumkinf.base.states import as_arms, as_state
from quantumkinf.base.types import ArmsLike, EffectLike
from quantumkinf.certify.confusing_sets import (
    d_inf_bounds,
    excess_over,
    k_inf_bounds,
    uncertified_regime,
)
from quantumkinf.certify.enclosure import UNKNOWN, ZERO, Annotated, Enclosure, Interval
from quantumkinf.certify.inputs import (
    MAX_DIMENSION,
    check_work,
    exact_observable,
    exact_state,
    item_at,
    proving,
)

_NEAR_TIE = (
    "arms[{label!r}] is within round-off of a tie with the best arm (its gap is {gap:.2g}). A tie "
    "adds 0 to the constants and a tiny gap adds a huge term, so they have no upper bound here; "
    "leave the arm out to certify them with the tie."
)
_NEAR_TOP = (
    "The best mean is within round-off of the top eigenvalue of effect, where K_inf and D_inf of "
    "arms[{label!r}] jump to infinity; their enclosures are widened to hold both sides."
)


@dataclass(frozen=True)
class CertifiedArm:
    """The proved figures of one arm.

    Attributes
    ----------
    name : str
        The arm's name, or its place in the list.
    mean, gap : Enclosure
        Tr ρF, and the best mean less that, in the units of F.
    k_inf, d_inf : Enclosure
        The divergences in nats, with the best mean as the threshold.

    Examples
    --------
    >>> from quantumkinf import certify
    >>> arms = {"coherent": [[0.5, 0.45], [0.45, 0.5]], "best": [[0.95, 0], [0, 0.05]]}
    >>> proved = certify.regret_constants(arms, [[1, 0], [0, 0]])
    >>> proved.arms[0].name, proved.arms[0].k_inf.digits
    ('coherent', '0.83036560341082...')
    """

    name: str
    mean: Enclosure
    gap: Enclosure
    k_inf: Enclosure
    d_inf: Enclosure


@dataclass(frozen=True, repr=False, eq=False)
class CertifiedConstants(Annotated):
    """Proved bounds on both regret constants, with a row for each arm.

    Attributes
    ----------
    single_copy, memory_floor : Enclosure
        Σ gap/K_inf and Σ gap/D_inf, in the units of F per nat.
    best_mean : Enclosure
        The greatest Tr ρF.
    arms : tuple of CertifiedArm
        The arms, in the order given.
    notes : tuple of str
        How the matrices were read, if not exactly as given, and why an enclosure was widened.

    Examples
    --------
    >>> from quantumkinf import certify
    >>> arms = {"coherent": [[0.5, 0.45], [0.45, 0.5]], "best": [[0.95, 0], [0, 0.05]]}
    >>> proved = certify.regret_constants(arms, [[1, 0], [0, 0]])
    >>> proved.memory_floor.digits
    '0.40274581184...'
    """

    single_copy: Enclosure
    memory_floor: Enclosure
    best_mean: Enclosure
    arms: tuple[CertifiedArm, ...]

    def heading(self) -> str:
        return (
            f"Proved: single-copy constant {self.single_copy.digits}, "
            f"memory floor {self.memory_floor.digits}"
        )

    def table_columns(self) -> dict[str, Any]:
        return {"name": [arm.name for arm in self.arms]} | {
            column: [getattr(arm, column).digits for arm in self.arms]
            for column in ("mean", "gap", "k_inf", "d_inf")
        }


def regret_constants(
    arms: ArmsLike, effect: EffectLike, *, digits: int | None = None
) -> CertifiedConstants:
    """Prove the digits of the regret constants Σ gap/K_inf and Σ gap/D_inf.

    The sums run over the arms whose mean is not the best. Means are exact rationals, so the best
    arm and ties are decided exactly. An arm within round-off of a tie leaves the constants without
    an upper bound, and a note says so.

    Parameters
    ----------
    arms : ArmsLike
        A sequence of states `(d, d)` or kets, or a mapping from names to states.
    effect : EffectLike
        The reward observable F, `(d, d)`.
    digits : int, optional
        The significant digits to prove, at most 100. By default, what a float64 solution gives.

    Returns
    -------
    CertifiedConstants
        Enclosures of `single_copy`, `memory_floor` and `best_mean`, and of each arm's figures.

    Raises
    ------
    InputError
        If an argument is refused by the uncertified function of the same name.
    LimitError
        If d exceeds `MAX_DIMENSION`, or the number of arms times d² exceeds `MAX_ENTRIES`.

    Examples
    --------
    >>> from quantumkinf import certify
    >>> arms = {"coherent": [[0.5, 0.45], [0.45, 0.5]], "best": [[0.95, 0], [0, 0.05]]}
    >>> proved = certify.regret_constants(arms, [[1, 0], [0, 0]])
    >>> proved.single_copy.digits
    '0.54192996211...'
    """
    with proving(digits) as wanted:
        return _enclose(arms, effect, wanted)


def _enclose(arms: ArmsLike, effect: EffectLike, digits: int | None) -> CertifiedConstants:
    enclosure = partial(Enclosure.of, digits=digits)
    given = _by_label(arms)
    checked = as_arms(given)
    bandit = spectral_laws(checked, effect)
    uncertified, at_top = uncertified_regime(checked, effect, bandit.best_mean)

    observable, effect_notes = exact_observable(effect, "effect")
    names = (f"arms[{label!r}]" for label in given)
    states = [exact_state(a, n) for a, n in zip(given.values(), names, strict=True)]
    best_mean = max(state.mean(observable) for state, _ in states)
    excess = excess_over(observable, best_mean)

    single_copy, memory_floor, rows, notes = ZERO, ZERO, [], list(effect_notes)
    for index, (label, (state, state_notes)) in enumerate(zip(given, states, strict=True)):
        notes += state_notes
        gap = -state.mean(excess)
        exact = [k_inf_bounds(state, excess), d_inf_bounds(state, excess)]
        k_inf, d_inf = (
            interval.across_jump(uncertified[index], at_top[index]) for interval in exact
        )
        if gap and not bandit.gaps[index]:
            notes.append(_NEAR_TIE.format(label=label, gap=float(gap)))
            single_copy, memory_floor = single_copy + UNKNOWN, memory_floor + UNKNOWN
        elif gap:
            if [k_inf, d_inf] != exact:
                notes.append(_NEAR_TOP.format(label=label))
            single_copy += k_inf.dividing(gap)
            memory_floor += d_inf.dividing(gap)
        cells = Interval.exactly(best_mean - gap), Interval.exactly(gap), k_inf, d_inf
        rows.append(CertifiedArm(str(label), *map(enclosure, cells)))
    return CertifiedConstants(
        single_copy=enclosure(single_copy),
        memory_floor=enclosure(memory_floor),
        best_mean=enclosure(Interval.exactly(best_mean)),
        arms=tuple(rows),
        notes=(*notes, *memory_floor.shortfall_notes(digits)),
    )


def _by_label(arms: Any) -> dict[Any, Any]:
    """Each arm as it was given, under its name or its place, once the sizes are in bounds."""
    if hasattr(arms, "eigenvectors"):  # a stack of spectra
        arms = [item_at(arms, index) for index in np.ndindex(as_arms(arms).shape)]
    if isinstance(arms, str) or not np.iterable(arms) or hasattr(arms, "full"):
        raise InputError("arms must be a sequence of states; write [rho] for a single arm")
    given = {}
    for label, arm in arms.items() if isinstance(arms, Mapping) else enumerate(arms):
        given[label] = arm
        count = max(len(given), length_hint(arms))
        state = as_state(arm, f"arms[{label!r}]", limit=MAX_DIMENSION)
        check_work((count,), state.dimension, "arms")
    return given
