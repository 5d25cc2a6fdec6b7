"""What a fixed measurement can learn about each arm."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bandits.spectral.bandit import Bandit, as_bandit
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.observables import as_measurement
from quantumkinf.base.results import Result

#: Less than this share of K_inf is no information at all, to the accuracy of the search.
_BLIND = 1e-9


class BlindMeasurementWarning(UserWarning):
    """A fixed measurement cannot tell an arm from a state that is as good as the best."""


@dataclass(frozen=True, repr=False, eq=False)
class MeasurementConstants(Result):
    """A row for each arm; the best arms have no information to give and are not blind."""

    name: list[str] | list[int]
    gap: Array
    k_inf: Array
    #: min KL(M(ρ)‖M(σ)) over the states σ that reach the best mean; at most K_inf.
    information: Array
    #: Whether such a state gives exactly the arm's outcome law.
    blind: Array
    #: Σ gap / information, which takes the place of the single-copy constant; inf if blind.
    constant: float

    columns: ClassVar[tuple[str, ...]] = ("name", "gap", "k_inf", "information", "blind")

    def heading(self) -> str:
        return f"Regret constant of this measurement: {self.constant:.10g}"


def measurement_constants(arms: Any, effect: Any, measurement: Any) -> MeasurementConstants:
    """The regret constant of the policies that always measure the POVM `measurement`."""
    return constants_of(as_bandit(arms, effect), measurement)


def constants_of(bandit: Bandit, measurement: Any) -> MeasurementConstants:
    from quantumkinf.blocks.worst_cases import worst_case

    effects = as_measurement(measurement, "measurement", bandit.states.dimension)
    gaps, best_mean = bandit.spectrum.gaps, bandit.spectrum.best_mean
    information = np.zeros(len(gaps))
    for arm in np.flatnonzero(gaps):
        state = bandit.states.pick(arm)
        # On one copy the problem is convex, so one start is enough.
        worst = worst_case(effects, state, bandit.observable, best_mean, copies=1, starts=1)
        information[arm] = worst.value
    blind = (gaps > 0) & (information <= _BLIND * np.minimum(bandit.k_inf, 1))
    information[blind] = 0.0
    constant = regret_constant(gaps, information)
    return MeasurementConstants(bandit.names, gaps, bandit.k_inf, information, blind, constant)


def regret_constant(gaps: Array, information: Array) -> float:
    """Σ gap / information over the arms that are not best."""
    with np.errstate(divide="ignore"):
        return float((gaps[gaps > 0] / information[gaps > 0]).sum())
