"""The agent `link-model`: what it does in one slot, compiled and step by step."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.experimental import structref

from bandits.experiments.compiling import compiled, jitable
from bandits.qdn.agents.link_model.attacks import (
    Forecast,
    foresee,
    hiding_law,
    maximin,
    new_forecast,
    new_guard,
    settle,
    tilt,
    witness,
)
from bandits.qdn.agents.link_model.planner import (
    Planner,
    appraise,
    is_due,
    new_planner,
    observe,
    throttled,
)
from bandits.qdn.agents.link_model.posterior import record_for
from bandits.qdn.routes import Allocation, Floats, Integers, Routes
from quantumkinf.base.errors import InputError

# One slot: take the most promising path for as long as that beats hiding.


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


# `link-model` as an agent that Python drives slot by slot.


@structref.register
class _HandleType(types.StructRef):
    pass


class _Handle(structref.StructRefProxy):
    """A `Mind` kept in numba's own form; converting its arrays would cost five slots a call."""


structref.define_proxy(_Handle, _HandleType, ["mind"])


def _new_handle(mind: Mind) -> _Handle:
    return _Handle(mind)


def _select(handle: Any, state: int) -> tuple[int, Integers]:
    mind = handle.mind
    if not 0 <= state < len(mind.planner.appraised) or mind.turn[SLOT] >= len(mind.draws):
        raise InputError("the state is not one of the network's, or the horizon has passed")
    return select(mind, state)


def _update(handle: Any, success: bool, attacked: bool) -> None:
    update(handle.mind, success, attacked)


new_handle = compiled(_new_handle, "link_model_handle")
select_by_handle = compiled(_select, "link_model_select")
update_by_handle = compiled(_update, "link_model_update")


class LinkModel:
    """Learns each link once, forecasts attacks, and hides from an attacker that outwits it."""

    def __init__(self, routes: Routes, horizon: int, rng: np.random.Generator) -> None:
        self.mind = new_mind(routes, horizon, rng)
        self.probabilities = self.mind.probabilities

    def select(self, state: int) -> tuple[int, Allocation]:
        path, allocation = select_by_handle(self._handle, state)
        return path, tuple(allocation.tolist())

    def update(self, success: bool, attacked: bool) -> None:
        update_by_handle(self._handle, bool(success), bool(attacked))

    @cached_property
    def _handle(self) -> _Handle:
        return new_handle(self.mind)

    def __getstate__(self) -> dict[str, Any]:
        return {"mind": self.mind, "probabilities": self.probabilities}
