"""Simple agents that any other should beat. None lists allocations, so all run on any network."""

import math
from typing import NamedTuple

import numpy as np

from bandits.qdn.agents.compiled import CompiledAgent, draw
from bandits.qdn.agents.interface import Kernels
from bandits.qdn.routes import Floats, Integers, Routes
from quantumkinf.base.jit import jitable

SLOT, STATE, PATH = range(3)


class BaselineState(NamedTuple):
    routes: Routes
    even_split: Integers
    tallies: Floats
    """(state, path, failure or success): the outcomes so far."""
    losses: Floats
    """(path,): the importance-weighted count of failures."""
    probabilities: Floats
    latest: Integers
    """The number of slots played, and the latest state and path."""
    rng: np.random.Generator


class Baseline(CompiledAgent):
    def __init__(self, routes: Routes, horizon: int, rng: np.random.Generator) -> None:
        state = BaselineState(
            routes,
            routes.even_split(),
            tallies=np.zeros((*routes.is_open.shape, 2)),
            losses=np.zeros(routes.path_count),
            probabilities=np.zeros(routes.path_count),
            latest=np.zeros(3, dtype=np.int64),
            rng=rng,
        )
        super().__init__(routes, horizon, state)


@jitable
def _update(agent: BaselineState, success: bool, attacked: bool) -> None:
    """An attack is a failure like any other."""
    path = agent.latest[PATH]
    agent.latest[SLOT] += 1
    agent.tallies[agent.latest[STATE], path, int(success)] += 1
    agent.losses[path] += (1 - success) / agent.probabilities[path]


@jitable
def _draw_path(agent: BaselineState, state: int) -> tuple[int, Integers]:
    """Draw a path in proportion to `probabilities`, and give it with its even split."""
    law = agent.probabilities
    law /= law.sum()
    path = draw(law, agent.rng)
    agent.latest[STATE], agent.latest[PATH] = state, path
    return path, agent.even_split[state, path, : agent.routes.hops[path]]


@jitable
def _select_at_random(agent: BaselineState, state: int) -> tuple[int, Integers]:
    routes = agent.routes
    for path in range(len(routes.hops)):
        agent.probabilities[path] = routes.is_open[state, path]
    path = _draw_path(agent, state)[0]
    hops, channels = routes.hops[path], routes.channels[state, path]
    qubits = routes.qubits[state, path]
    # ways[hop, q]: the ways to complete the allocation after giving q channels to that link.
    # There are at most 1000^64 of them, which float64 holds.
    ways = np.zeros((hops, channels.max() + 1))
    up_to = np.ones(1)
    for hop in range(hops - 1, -1, -1):
        for count in range(1, channels[hop] + 1):
            ways[hop, count] = up_to[min(qubits[hop + 1] - count, len(up_to) - 1)]
        up_to = np.cumsum(ways[hop])
    allocation, previous = np.empty(hops, np.int64), 0
    for hop in range(hops):
        allocation[hop] = previous = draw(ways[hop, : qubits[hop] - previous + 1], agent.rng)
    return path, allocation


@jitable
def _select_by_thompson(agent: BaselineState, state: int) -> tuple[int, Integers]:
    best, best_sample = 0, -1.0
    for path in range(len(agent.probabilities)):
        agent.probabilities[path] = 0.0
        if agent.routes.is_open[state, path]:
            failures, successes = agent.tallies[state, path, 0], agent.tallies[state, path, 1]
            sample = agent.rng.beta(successes + 1, failures + 1)
            if sample > best_sample:
                best, best_sample = path, sample
    agent.probabilities[best] = 1.0
    return _draw_path(agent, state)


@jitable
def _select_by_exp3(agent: BaselineState, state: int) -> tuple[int, Integers]:
    is_open, losses, paths = agent.routes.is_open[state], agent.losses, len(agent.losses)
    rate, least = math.sqrt(math.log(paths) / (paths * (agent.latest[SLOT] + 1))), np.inf
    for path in range(paths):
        if is_open[path]:
            least = min(least, losses[path])
    for path in range(paths):
        agent.probabilities[path] = math.exp(rate * (least - losses[path])) if is_open[path] else 0
    return _draw_path(agent, state)


class UniformlyRandom(Baseline):
    """`random`: a uniformly random open path, and a uniformly random feasible allocation on it."""

    kernels = Kernels(_select_at_random, _update)


class EvenSplitThompson(Baseline):
    """`even-thompson`: the even split, on a path chosen by Thompson sampling in each state.

    The law of its choice has no closed form, so its `probabilities` are the choice itself.
    """

    kernels = Kernels(_select_by_thompson, _update)


class EvenSplitExp3(Baseline):
    """`even-exp3`: the even split, on one of K paths chosen by EXP3 at the rate √(ln K / K t)."""

    kernels = Kernels(_select_by_exp3, _update)
