"""Enclosures of the regret constants Σ gap/K_inf and Σ gap/D_inf."""

from dataclasses import dataclass
from typing import Any

from flint import ctx

from quantumkinf import witness
from quantumkinf.certify.balls import BITS
from quantumkinf.certify.enclosure import Enclosure, on_edge, with_notes
from quantumkinf.certify.halfspace import d_inf_bounds, excess_over, k_inf_bounds
from quantumkinf.certify.intervals import UNKNOWN, ZERO, Interval
from quantumkinf.certify.reading import checked_arms, exact_effect, exact_state
from quantumkinf.inputs import as_observable
from quantumkinf.results import Result
from quantumkinf.spectrum import spectral_laws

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
class CertifiedConstants(Result):
    """Proved bounds on both regret constants, with a row for each arm."""

    single_copy: Enclosure
    memory_floor: Enclosure
    best_mean: Enclosure
    arms: tuple[CertifiedArm, ...]
    notes: tuple[str, ...]  #: which matrices this is about, if not those given; why it is wide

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

    def __repr__(self) -> str:
        return with_notes(super().__repr__(), self.notes)


@ctx.workprec(BITS)
def regret_constants(arms: Any, effect: Any) -> CertifiedConstants:
    """Proved bounds on Σ gap/K_inf and Σ gap/D_inf, over the arms whose mean is not the best.

    `arms` is a sequence of states, or a mapping from names to states. The means are exact, so
    the best arm and ties are decided, not estimated.
    """
    given, checked = checked_arms(arms)
    checked_effect = as_observable(effect, "effect", checked.dimension)
    rounded = spectral_laws(checked, checked_effect)
    rounded_values = witness.k_inf(checked, checked_effect, rounded.best_mean).value

    observable, notes = exact_effect(effect)
    states = {label: exact_state(arm, f"arms[{label!r}]") for label, arm in given.items()}
    best_mean = max(state.matrix.mean(observable) for state in states.values())
    excess = excess_over(observable, best_mean)

    single_copy, memory_floor, rows = ZERO, ZERO, []
    for index, (label, state) in enumerate(states.items()):
        notes += state.notes
        gap = -state.matrix.mean(excess)
        k_inf, d_inf = k_inf_bounds(state.matrix, excess), d_inf_bounds(state.matrix, excess)
        if gap and not rounded.gaps[index]:
            notes += (_NEAR_TIE.format(label=label, gap=float(gap)),)
            single_copy, memory_floor = single_copy + UNKNOWN, memory_floor + UNKNOWN
        elif gap:
            if on_edge(k_inf, rounded_values[index]):
                notes += (_NEAR_TOP.format(label=label),)
                k_inf, d_inf = k_inf.across_edge(), d_inf.across_edge()
            single_copy += k_inf.dividing(gap)
            memory_floor += d_inf.dividing(gap)
        cells = Interval.exactly(best_mean - gap), Interval.exactly(gap), k_inf, d_inf
        rows.append(CertifiedArm(str(label), *map(Enclosure.of, cells)))
    return CertifiedConstants(
        Enclosure.of(single_copy),
        Enclosure.of(memory_floor),
        Enclosure.of(Interval.exactly(best_mean)),
        tuple(rows),
        notes,
    )
