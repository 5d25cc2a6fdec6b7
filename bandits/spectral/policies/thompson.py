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

from math import exp, inf, log, log1p, sqrt

import numpy as np

from bandits.spectral.policies.kernel import TALLY, State, Streak, inlined, kernel, single_pull
from bandits.spectral.sampling import failures_before_success
from quantumkinf.solver.classical import solve_law

#: `any_chance` is that of an alarm from this arm or a later one; `retry` is the number of pulls
#: from which a streak is worth planning again.
FIELDS = (*TALLY, "level", "tilt", "chance", "any_chance", "draw", "retry")
#: Above this chance of an alarm, planning a streak costs more than it saves.
_MOST_CHANCE = 0.2
#: How far, in nats, the leader's Chernoff bound may rise during a streak.
_SLACK = 1.0


@inlined
def select(state: State, time: int, completed: int, rng: np.random.Generator) -> Streak:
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
    state: State, arm: int, tilt: float, level: float, rng: np.random.Generator
) -> tuple[float, float]:
    """The mean loss of a draw from Q, and the sum of its gamma variables."""
    total, loss = 0.0, 0.0
    for outcome in range(len(state.losses)):
        weight = rng.standard_gamma(1 + state.counts[arm, outcome])
        if tilt:
            weight /= 1 - tilt * (level - state.losses[outcome])
        total += weight
        loss += weight * state.losses[outcome]
    return loss / total, total


@kernel
def _sound_alarms(state: State, rng: np.random.Generator) -> bool:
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
                shape = 1 + state.counts[arm, outcome]
                excess += shape * log1p(-tilt * (level - state.losses[outcome]))
            if rng.random() * record["chance"] < exp(-excess):
                record["draw"], strayed = draw, True
    return strayed


@kernel
def _plan(state: State, leader: int, rng: np.random.Generator) -> Streak:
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
        leader, _SLACK / chord, fall / chord, 1 + failures_before_success(any_chance, rng)
    )


@inlined
def _dividing_level(state: State, leader: int) -> float:
    """A mean loss that the leader's draw exceeds with a chance of about pulls^−3/4."""
    total, first, second = 0.0, 0.0, 0.0
    for outcome in range(len(state.losses)):
        shape, loss = 1 + state.counts[leader, outcome], state.losses[outcome]
        total, first, second = total + shape, first + shape * loss, second + shape * loss * loss
    mean, radius = first / total, 0.75 * log(total) / total
    level = mean + sqrt(2 * max(second / total - mean * mean, 0.0) * radius) + radius / 2
    return min(level, (1 + mean) / 2)


@inlined
def _set_alarm(state: State, arm: int, level: float, side: float) -> None:
    """Chernoff's bound on a draw below `level` (`side` 1) or above it (`side` −1)."""
    record = state.arms[arm]
    law, values = state.scratch[0], state.scratch[1]
    total = record["pulls"] + len(law)
    for outcome in range(len(law)):
        law[outcome] = (1 + state.counts[arm, outcome]) / total
        values[outcome] = -side * state.losses[outcome]
    top = 0.0 if side > 0 else 1.0
    k_inf, odds = solve_law(law, values, -side * level, top)
    record["level"] = level
    record["tilt"] = side / ((1 + odds) * (top + side * level))
    record["chance"] = exp((0.0 if side > 0 else _SLACK) - total * k_inf)
