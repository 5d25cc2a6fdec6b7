"""One slot: take the most promising path for as long as that beats hiding."""

import math
from typing import NamedTuple

import numpy as np

from bandits.experiments.compiling import jitable
from bandits.qdn.link_model.forecast import Forecast, foresee, new_forecast, witness
from bandits.qdn.link_model.guard import new_guard, settle
from bandits.qdn.link_model.hiding import hiding_law, maximin, tilt
from bandits.qdn.link_model.planner import Planner, appraise, new_planner, observe
from bandits.qdn.link_model.posterior import record_for
from bandits.qdn.link_model.probes import is_due, throttled
from bandits.qdn.routes import Floats, Integers, Routes

#: How widely the upper bound reaches, for doubt about attacks and for doubt about links.
ATTACK_CURIOSITY, LINK_CURIOSITY = 1.0, 0.6
SLOT, CHOSEN, RECORD = range(3)


class Mind(NamedTuple):
    """All that the agent knows, as arrays that compiled code can change."""

    planner: Planner
    forecast: Forecast
    guard: np.ndarray
    tilts: Floats
    probabilities: Floats
    values: Floats
    """(path,): optimistic success in the present state, as a fraction of the best; 0 if closed."""
    plays: Floats
    probes: Integers
    draws: Floats
    turn: Integers
    """The number of slots played, and the latest path and record."""


def new_mind(routes: Routes, horizon: int, rng: np.random.Generator) -> Mind:
    paths = routes.path_count
    return Mind(
        new_planner(routes, horizon, rng),
        new_forecast(paths),
        new_guard(),
        tilts=np.zeros(paths),
        probabilities=np.zeros(paths),
        values=np.zeros(paths),
        plays=np.zeros(paths),
        probes=np.zeros(paths, dtype=np.int64),
        draws=rng.random(horizon),
        turn=np.zeros(3, dtype=np.int64),
    )


@jitable
def select(mind: Mind, state: int) -> tuple[int, Integers]:
    planner, law, turn = mind.planner, mind.probabilities, mind.turn
    if not planner.appraised[state]:
        appraise(planner, state)
    foresee(mind.forecast)
    _value_paths(planner.success[state], planner.variance[state], mind.values)
    if mind.guard[0]["hiding"]:
        hiding_law(mind.tilts, mind.values, law)
    else:
        _trusting_law(
            planner.success[state], planner.variance[state], mind.forecast, mind.plays, turn, law
        )
    path = _draw(law, mind.draws[turn[SLOT]])
    allocation = planner.allocations[state, path, : planner.routes.hops[path]]
    if is_due(mind.probes[path], planner.observed[path], planner.success[state, path]):
        allocation = throttled(allocation, mind.probes[path])
        mind.probes[path] += 1
        row = record_for(planner.posterior, path, allocation)
    else:
        if planner.rows[state, path] < 0:
            planner.rows[state, path] = record_for(planner.posterior, path, allocation)
        row = planner.rows[state, path]
    turn[CHOSEN], turn[RECORD] = path, row
    return path, allocation


@jitable
def update(mind: Mind, success: bool, attacked: bool) -> None:
    turn, path = mind.turn, mind.turn[CHOSEN]
    turn[SLOT] += 1
    mind.plays[path] += 1
    witness(mind.forecast, path, attacked)
    if mind.guard[0]["hiding"]:
        tilt(mind.tilts, mind.values, mind.probabilities, path, attacked)
    earned = 0.0 if attacked else mind.values[path]
    settle(mind.guard, earned - maximin(mind.values)[0], turn[SLOT])
    if not attacked:
        observe(mind.planner, turn[RECORD], path, success)


@jitable
def _value_paths(success: Floats, variance: Floats, values: Floats) -> None:
    best = 0.0
    for path in range(len(values)):
        values[path] = min(success[path] * (1 + math.sqrt(variance[path])), 1.0)
        best = max(best, values[path])
    for path in range(len(values)):
        values[path] /= best


@jitable
def _trusting_law(
    success: Floats,
    variance: Floats,
    forecast: Forecast,
    plays: Floats,
    turn: Integers,
    law: Floats,
) -> None:
    """All on the largest upper bound of success × (1 − attack); a neglected path's is wider."""
    best, ties = 0.0, 0
    for path in range(len(law)):
        safety = 1 - forecast.attack[path]
        reach = math.log(1 + turn[SLOT] / (plays[path] + 1))
        gain = success[path] * math.expm1(math.sqrt(LINK_CURIOSITY * reach * variance[path]))
        spread = (safety * min(gain, 1 - success[path])) ** 2
        spread += ATTACK_CURIOSITY * reach * forecast.variance[path] * success[path] ** 2
        law[path] = success[path] * safety + math.sqrt(spread)
        if law[path] > best:
            best, ties = law[path], 0
        ties += law[path] == best
    for path in range(len(law)):
        law[path] = (law[path] == best) / ties


@jitable
def _draw(law: Floats, uniform: float) -> int:
    chosen = 0
    for path in range(len(law)):
        if law[path] > 0 and uniform >= 0:
            chosen = path
            uniform -= law[path]
    return chosen
