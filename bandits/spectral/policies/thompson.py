"""Thompson sampling: pull the arm whose draw from Dirichlet(1 + counts) has the least mean loss.

Late in a run the leader's draw falls below some `level`, and every rival's above it, in nearly all
rounds. Those rounds are skipped, exactly, by thinning. Write a draw as gamma variables G, and let
Y = Σ Gᵢ (level − lossᵢ). It strays to the wrong side when tilt · Y ≥ 0, for a tilt that is positive
for a rival and negative for the leader. With ωᵢ = 1 − tilt · (level − lossᵢ),

    P(dG) = Π ωᵢ^−(1 + countsᵢ) · exp(−tilt · Y) · Q(dG),

where Q divides each Gᵢ by ωᵢ. The product is Chernoff's bound. So an arm raises an alarm with a
`chance` no less than that product, then draws from Q, and strays with the remaining probability.
The wait for the first alarm is geometric, and until then the leader is pulled.
"""

from dataclasses import dataclass
from math import exp, inf, log, log1p, sqrt
from typing import NamedTuple

import numpy as np

from bandits.spectral.policies.interface import (
    BuiltInPolicy,
    Kernels,
    Setting,
    Streak,
    inlined,
    kernel,
    new_records,
    single_pull,
    totals,
)
from bandits.spectral.sampling import failures_before_success
from quantumkinf.base.conversion import as_reals
from quantumkinf.base.errors import InputError
from quantumkinf.base.linear_algebra import Array
from quantumkinf.solver.classical import solve_law

#: `any_chance` is that of an alarm from this arm or a later one; `retry` is the number of pulls
#: from which a streak is worth planning again.
_FIELDS = ("pulls", "level", "tilt", "chance", "any_chance", "draw", "retry")
#: Above this chance of an alarm, planning a streak costs more than it saves.
_MOST_CHANCE = 0.2
#: How far, in nats, the leader's Chernoff bound may rise during a streak.
_SLACK = 1.0
#: With less prior weight than this in all, draws would often round to an eigenvalue and tie.
_LEAST_PRIOR = 0.25


class _State(NamedTuple):
    counts: Array  #: (arms, L)
    losses: Array  #: (L,)
    prior: Array  #: (L,)
    arms: Array  #: a record for each arm
    scratch: Array  #: (2, L)
    batch: int


@dataclass(frozen=True)
class Thompson(BuiltInPolicy):
    """Pull the arm of best mean under a draw from Dirichlet(prior + counts), named "thompson".

    Parameters
    ----------
    prior
        The Dirichlet prior's weight on every distinct eigenvalue, or a list with one weight for
        each, in ascending order of the eigenvalues. 1 is the uniform prior and 0.5 is Jeffreys'.

    Raises
    ------
    InputError
        If a weight is not positive. A run raises it if the list does not match the eigenvalues, or
        the weights sum to less than 0.25.

    Examples
    --------
    >>> from bandits import spectral
    >>> spectral.Thompson(prior=0.5).name
    'thompson(prior=0.5)'
    """

    base_name = "thompson"

    prior: float | tuple[float, ...] = 1.0

    def __post_init__(self) -> None:
        weights = as_reals(self.prior, "prior")[0]
        if weights.ndim > 1 or weights.min() <= 0:
            raise InputError(f"prior must be a positive number or a list of them, not {self.prior}")
        plain = tuple(weights.tolist()) if weights.ndim else float(weights)
        object.__setattr__(self, "prior", plain)

    def kernels(self) -> Kernels:
        return Kernels(select, update)

    def start(self, setting: Setting) -> _State:
        levels = len(setting.values)
        if isinstance(self.prior, tuple) and len(self.prior) != levels:
            raise InputError(
                f"prior has {len(self.prior)} weights, but effect has {levels} distinct eigenvalues"
            )
        prior = np.full(levels, self.prior)
        if prior.sum() < _LEAST_PRIOR:
            raise InputError(f"the weights of prior must sum to at least {_LEAST_PRIOR}")
        records = new_records(setting.arms, _FIELDS)
        if setting.stepwise:
            records["retry"] = inf  # A streak is random, so it would have to be saved too.
        counts, scratch = np.zeros((setting.arms, levels)), np.zeros((2, levels))
        return _State(counts, setting.losses, prior, records, scratch, setting.batch)


@inlined
def update(state: _State, arm: int, rng: np.random.Generator) -> None:
    state.arms[arm]["pulls"] = totals(state.counts, state.losses, arm)[0]


@inlined
def select(state: _State, time: int, completed: int, rng: np.random.Generator) -> Streak:
    if len(state.losses) == 1:
        return single_pull(int(rng.random() * len(state.arms)))
    if completed >= 0 and not _sound_alarms(state, rng):
        return _plan(state, completed, rng)
    best, least = 0, inf
    for arm in range(len(state.arms)):
        record = state.arms[arm]
        draw = record["draw"] if completed >= 0 else -1.0
        while draw < 0:
            draw = _draw(state, arm, 0.0, 0.0, rng)[0]
            if completed >= 0 and record["tilt"] * (record["level"] - draw) >= 0:
                draw = -1.0  # This arm is known not to have strayed.
        if draw < least:
            best, least = arm, draw
    if state.arms[best]["pulls"] <= state.arms[best]["retry"]:
        return single_pull(best)
    return _plan(state, best, rng)


@inlined
def _draw(
    state: _State, arm: int, tilt: float, level: float, rng: np.random.Generator
) -> tuple[float, float]:
    """The mean loss of a draw from Q, and the sum of its gamma variables."""
    total, loss = 0.0, 0.0
    for outcome in range(len(state.losses)):
        weight = rng.standard_gamma(state.prior[outcome] + state.counts[arm, outcome])
        if tilt:
            weight /= 1 - tilt * (level - state.losses[outcome])
        total += weight
        loss += weight * state.losses[outcome]
    return loss / total, total


@kernel
def _sound_alarms(state: _State, rng: np.random.Generator) -> bool:
    """Given at least one alarm, set the `draw` of arms that stray, and say whether any did."""
    alarmed, strayed = False, False
    for arm in range(len(state.arms)):
        record = state.arms[arm]
        record["draw"] = -1.0
        if rng.random() * (1.0 if alarmed else record["any_chance"]) >= record["chance"]:
            continue
        alarmed = True
        tilt, level = record["tilt"], record["level"]
        draw, total = _draw(state, arm, tilt, level, rng)
        excess = tilt * total * (level - draw)
        if excess >= 0:
            for outcome in range(len(state.losses)):
                shape = state.prior[outcome] + state.counts[arm, outcome]
                excess += shape * log1p(-tilt * (level - state.losses[outcome]))
            if rng.random() * record["chance"] < exp(-excess):
                record["draw"], strayed = draw, True
    return strayed


@kernel
def _plan(state: _State, leader: int, rng: np.random.Generator) -> Streak:
    """The leader's pull, and those that follow it before the next alarm."""
    level, any_chance = _dividing_level(state, leader), 0.0
    for arm in range(len(state.arms) - 1, -1, -1):
        record = state.arms[arm]
        _set_alarm(state, arm, level, -1.0 if arm == leader else 1.0)
        any_chance += (1 - any_chance) * record["chance"]
        record["any_chance"] = any_chance
        if any_chance > _MOST_CHANCE:
            state.arms[leader]["retry"] = 1.05 * state.arms[leader]["pulls"] + 4
            return single_pull(leader)
    # Each pull adds −ln ω to the logarithm of the leader's bound, which is at most its chord.
    tilt = state.arms[leader]["tilt"]
    fall = log1p(-tilt * level)
    chord = fall - log1p(tilt * (1 - level))
    return Streak(
        leader,
        _SLACK / chord,
        fall / chord,
        (1 + min(failures_before_success(any_chance, rng), 10**12 // state.batch + 1))
        * state.batch,
    )


@inlined
def _dividing_level(state: _State, leader: int) -> float:
    """A mean loss that the leader's draw exceeds with a chance of about pulls^−3/4."""
    total, first, second = 0.0, 0.0, 0.0
    for outcome in range(len(state.losses)):
        shape, loss = state.prior[outcome] + state.counts[leader, outcome], state.losses[outcome]
        total, first, second = total + shape, first + shape * loss, second + shape * loss * loss
    mean, radius = first / total, 0.75 * log(total) / total
    level = mean + sqrt(2 * max(second / total - mean * mean, 0.0) * radius) + radius / 2
    return min(level, (1 + mean) / 2)


@inlined
def _set_alarm(state: _State, arm: int, level: float, side: float) -> None:
    """Chernoff's bound on a draw below `level` (`side` 1) or above it (`side` −1)."""
    record = state.arms[arm]
    law, values = state.scratch[0], state.scratch[1]
    total = record["pulls"] + state.prior.sum()
    for outcome in range(len(law)):
        law[outcome] = (state.prior[outcome] + state.counts[arm, outcome]) / total
        values[outcome] = -side * state.losses[outcome]
    top = 0.0 if side > 0 else 1.0
    k_inf, odds = solve_law(law, values, -side * level, top)
    record["level"] = level
    record["tilt"] = side / ((1 + odds) * (top + side * level))
    record["chance"] = exp((0.0 if side > 0 else _SLACK) - total * k_inf)
