"""The constants C in the regret bounds (C − o(1)) ln T."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from quantumkinf.base.limits import MAX_SOLVER_DIMENSION
from quantumkinf.base.linear_algebra import Array, dagger
from quantumkinf.base.observables import as_observable, mean_resolution, spectral_laws
from quantumkinf.base.results import Result
from quantumkinf.base.states import as_arms
from quantumkinf.confusing_sets.d_inf import d_inf
from quantumkinf.confusing_sets.k_inf import k_inf


class Bounds(NamedTuple):
    lower: float
    upper: float


class ArmConstants(NamedTuple):
    """One arm, against the best mean as threshold."""

    name: str
    mean: float
    gap: float
    k_inf: float
    d_inf: float
    ratio: float  #: K_inf / D_inf; NaN where both are 0 or both infinite
    commutes: bool  #: with the reward observable
    k_inf_bounds: Bounds
    d_inf_bounds: Bounds


@dataclass(frozen=True, repr=False, eq=False)
class RegretConstants(Result):
    """Both constants with their bounds, and a row for each arm."""

    single_copy: float  #: Σ gap / K_inf, which KL-UCB on spectral outcomes attains
    memory_floor: float  #: Σ gap / D_inf, a floor for any quantum memory; not known to be attained
    single_copy_bounds: Bounds
    memory_floor_bounds: Bounds
    best_mean: float
    arms: tuple[ArmConstants, ...]

    columns: ClassVar[tuple[str, ...]] = ArmConstants._fields[:-2]

    def heading(self) -> str:
        return (
            f"RegretConstants: single_copy {self.single_copy:.12g}, "
            f"memory_floor {self.memory_floor:.12g}"
        )

    def table_columns(self) -> dict[str, Any]:
        return {name: [getattr(arm, name) for arm in self.arms] for name in self.columns}


def regret_constants(arms: Any, effect: Any) -> RegretConstants:
    """The least regret per ln T for single-copy policies, and the floor for all policies.

    `arms` is a sequence of states or a mapping from names to states. Best arms add nothing to
    either sum, and nor do arms whose K_inf is infinite, as when the best mean is F's largest
    eigenvalue.
    """
    states = as_arms(arms, limit=MAX_SOLVER_DIMENSION)
    observable = as_observable(effect, "effect", states.dimension)
    bandit = spectral_laws(states, observable)
    names = map(str, arms if isinstance(arms, Mapping) else range(len(bandit.means)))

    # Rows are value, lower and upper.
    single, memory = np.zeros((2, 3, len(bandit.means)))
    worse = bandit.gaps > 0
    if worse.any():
        for table, solve in (memory, d_inf), (single, k_inf):
            found = solve(states.pick(worse), observable, bandit.best_mean)
            table[:, worse] = found.value, found.lower, found.upper
    gaps = bandit.gaps * (single[0] > 0)
    # K_inf ≤ D_inf is the sharper lower bound for tiny gaps and for commuting arms.
    memory = np.maximum(memory, single[1])

    product = states.matrices @ observable.matrix
    defects = abs(product - dagger(product)).max((-1, -2))
    commutes = defects <= mean_resolution(states.tolerance, observable)
    with np.errstate(invalid="ignore"):
        ratios = single[0] / memory[0]
    columns = bandit.means, gaps, single[0], memory[0], ratios, commutes
    bounds = (map(Bounds, *table[1:].tolist()) for table in (single, memory))
    rows = tuple(map(ArmConstants, names, *(column.tolist() for column in columns), *bounds))
    single_copy, single_copy_bounds = _constant(gaps, single)
    memory_floor, memory_floor_bounds = _constant(gaps, memory)
    return RegretConstants(
        single_copy, memory_floor, single_copy_bounds, memory_floor_bounds, bandit.best_mean, rows
    )


def _constant(gaps: Array, divergences: Array) -> tuple[float, Bounds]:
    worse = gaps > 0
    value, upper, lower = (gaps[worse] / divergences[:, worse]).sum(-1).tolist()
    return value, Bounds(lower, upper)
