"""Enclosures of the regret constants Σ gap/K_inf and Σ gap/D_inf."""

from collections.abc import Mapping
from dataclasses import dataclass
from operator import length_hint
from typing import Any

import numpy as np
from flint import ctx

from quantumkinf.base.errors import InputError
from quantumkinf.base.observables import spectral_laws
from quantumkinf.base.states import as_arms
from quantumkinf.certify.balls import BITS
from quantumkinf.certify.confusing_sets import d_inf_bounds, excess_over, k_inf_bounds, usual_regime
from quantumkinf.certify.enclosure import UNKNOWN, ZERO, Annotated, Enclosure, Interval
from quantumkinf.certify.inputs import check_work, exact_observable, exact_state, size_of, unrounded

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
    """One arm, against the best mean."""

    name: str
    mean: Enclosure
    gap: Enclosure
    k_inf: Enclosure
    d_inf: Enclosure


@dataclass(frozen=True, repr=False, eq=False)
class CertifiedConstants(Annotated):
    """Proved bounds on both regret constants, with a row for each arm."""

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


@ctx.workprec(BITS)
def regret_constants(arms: Any, effect: Any) -> CertifiedConstants:
    """Proved bounds on Σ gap/K_inf and Σ gap/D_inf, over the arms whose mean is not the best.

    `arms` is a sequence of states, or a mapping from names to states. The means are exact, so
    the best arm and ties are decided, not estimated.
    """
    given = _by_label(arms)
    checked = as_arms(given)
    bandit = spectral_laws(checked, effect)
    usual, at_top = usual_regime(checked, effect, bandit.best_mean)

    observable, effect_notes = exact_observable(unrounded(effect, "effect"), "effect")
    names = (f"arms[{label!r}]" for label in given)
    states = [exact_state(unrounded(a, n), n) for a, n in zip(given.values(), names, strict=True)]
    best_mean = max(state.mean(observable) for state, _ in states)
    excess = excess_over(observable, best_mean)

    single_copy, memory_floor, rows, notes = ZERO, ZERO, [], list(effect_notes)
    for index, (label, (state, state_notes)) in enumerate(zip(given, states, strict=True)):
        notes += state_notes
        gap = -state.mean(excess)
        exact = [k_inf_bounds(state, excess), d_inf_bounds(state, excess)]
        k_inf, d_inf = (interval.across_edge(usual[index], at_top[index]) for interval in exact)
        if gap and not bandit.gaps[index]:
            notes.append(_NEAR_TIE.format(label=label, gap=float(gap)))
            single_copy, memory_floor = single_copy + UNKNOWN, memory_floor + UNKNOWN
        elif gap:
            if [k_inf, d_inf] != exact:
                notes.append(_NEAR_TOP.format(label=label))
            single_copy += k_inf.dividing(gap)
            memory_floor += d_inf.dividing(gap)
        cells = Interval.exactly(best_mean - gap), Interval.exactly(gap), k_inf, d_inf
        rows.append(CertifiedArm(str(label), *map(Enclosure.of, cells)))
    return CertifiedConstants(
        single_copy=Enclosure.of(single_copy),
        memory_floor=Enclosure.of(memory_floor),
        best_mean=Enclosure.of(Interval.exactly(best_mean)),
        arms=tuple(rows),
        notes=tuple(notes),
    )


def _by_label(arms: Any) -> dict[Any, Any]:
    """Each arm as it was given, under its name or its place, once the sizes are in bounds."""
    if isinstance(arms, str) or not np.iterable(arms) or hasattr(arms, "full"):
        raise InputError("arms must be a sequence of states; write [rho] for a single arm")
    given = {}
    for label, arm in arms.items() if isinstance(arms, Mapping) else enumerate(arms):
        given[label] = arm
        count = max(len(given), length_hint(arms))
        check_work((count,), size_of(arm, f"arms[{label!r}]")[1], "arms")
    return given
