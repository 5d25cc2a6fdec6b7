"""One run: the rules of a slot, the loop over slots, and what is kept of it."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bandits.qdn.agents.interface import Kernels, Policy, Stepper
from bandits.qdn.allocation import path_success
from bandits.qdn.attackers import BuiltIn, UserAttack, scripted_attack
from bandits.qdn.network import CheckedRates, Network
from bandits.qdn.oracle import hindsight_reward
from bandits.qdn.routes import Floats, Integers, Mask, Routes
from bandits.qdn.scenario import Scenario
from quantumkinf.base.jit import compiled, jitable

Function = Callable[..., Any]


class Trace(NamedTuple):
    """A run, slot by slot. The first three are fixed in advance, and the slots fill the others."""

    periods: Integers
    states: Integers
    draws: Floats
    """A slot gives a pair if its draw is below its reward."""
    paths: Integers
    allocations: NDArray[np.int16]
    """(slot, hop), padded with zeros."""
    hit: Mask
    """(slot, path): whether each path was attacked."""
    rewards: Floats


class Episode(NamedTuple):
    """The network's side of a run. `play_slot` takes the other three as its first arguments."""

    play_slot: Function
    attacker: Any
    rates: Any
    trace: Trace


def start_episode(
    scenario: Scenario, world_rng: np.random.Generator, attack_rng: np.random.Generator
) -> Episode:
    """The states, outcomes and attacks have random streams that no agent can disturb."""
    network, horizon = scenario.network, scenario.horizon
    trace = Trace(
        network.periods(horizon),
        scenario.draw_states(world_rng),
        world_rng.random(horizon),
        paths=np.zeros(horizon, dtype=np.int64),
        allocations=np.zeros((horizon, network.routes.hops.max()), dtype=np.int16),
        hit=np.zeros((horizon, len(network.paths)), dtype=bool),
        rewards=np.zeros(horizon),
    )
    attack, attacker = _attack(scenario, attack_rng)
    rate, rates = _rate(network)
    return Episode(_slot_rules(attack, rate), attacker, rates, trace)


def play(
    scenario: Scenario, policy: Policy, times: Integers, rng: np.random.Generator
) -> tuple[Trace, Floats]:
    """One run, and (time, path): the agent's path probabilities, summed since the previous time."""
    world_rng, attack_rng, agent_rng = rng.spawn(3)
    play_slot, attacker, rates, trace = start_episode(scenario, world_rng, attack_rng)
    agent: Any = policy.start(scenario, agent_rng)
    laws = np.zeros((len(times), len(scenario.network.paths)))
    if policy.kernels is None:  # An agent written in Python has each of its choices checked.
        agent = Stepper(agent, scenario.network.routes, scenario.horizon)
    if policy.kernels and play_slot is _slot_rules(scripted_attack, path_success):
        loop, agent = _compiled_loop(policy.kernels), agent.state
    else:
        loop = _slot_loop(type(agent).select, type(agent).update, play_slot)
    loop(agent, attacker, rates, trace, times, laws)
    return trace, laws


def run_once(
    scenario: Scenario, policy: Policy, times: Integers, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """The variables of the result for one run, at each of `times`."""
    trace, laws = play(scenario, policy, times, rng)
    network, lengths = scenario.network, np.diff(times, prepend=0)
    reward = trace.rewards.cumsum()[times - 1]
    best_success = network.best_success_by_period
    oracle = hindsight_reward(best_success, trace.periods, trace.states, trace.hit)[times - 1]
    return {
        "reward": reward,
        "oracle": oracle,
        "regret": oracle - reward,
        "successes": (trace.draws < trace.rewards).cumsum()[times - 1],
        "attacked": trace.hit[np.arange(scenario.horizon), trace.paths].cumsum()[times - 1],
        "probability": laws / lengths[:, None],
        "channels": _mean_channels(trace, network.routes, lengths),
        "allocation": _mean_allocations(trace, network.routes),
    }


def _attack(scenario: Scenario, rng: np.random.Generator) -> tuple[Function, Any]:
    if isinstance(scenario.attacker, BuiltIn):
        return scripted_attack, scenario.attacker.script(scenario.network, scenario.horizon, rng)
    return UserAttack.attack, UserAttack(scenario.attacker, scenario.network, rng)  # type: ignore[arg-type]


def _rate(network: Network) -> tuple[Function, Any]:
    if network.factors is None:
        return CheckedRates.rate, CheckedRates(network)
    return path_success, network.factors


@cache
def _slot_rules(attack: Function, rate: Function) -> Function:
    """The rules of one slot, which run as plain Python or compiled."""

    def play_slot(
        attacker: Any, rates: Any, trace: Trace, slot: int, path: int, allocation: Any, law: Floats
    ) -> tuple[bool, bool]:
        """Whether the choice gave a pair, and whether it was attacked.

        A closed path has the empty allocation.
        """
        attack(attacker, slot, trace.paths, law, trace.hit[slot])
        attacked = trace.hit[slot, path]
        reward = 0.0
        if len(allocation) > 0 and not attacked:
            reward = rate(rates, trace.periods[slot], path, allocation)
        trace.paths[slot], trace.rewards[slot] = path, reward
        for hop in range(len(allocation)):
            trace.allocations[slot, hop] = allocation[hop]
        return trace.draws[slot] < reward, attacked

    return jitable(play_slot)


def _slot_loop(select: Function, update: Function, play_slot: Function) -> Function:
    """The agent is given the state of the network and two truth values, and nothing else."""

    def routing_loop(
        agent: Any, attacker: Any, rates: Any, trace: Trace, times: Integers, laws: Floats
    ) -> None:
        time = 0
        for slot in range(len(trace.states)):
            path, allocation = select(agent, trace.states[slot])
            law = agent.probabilities
            success, attacked = play_slot(attacker, rates, trace, slot, path, allocation, law)
            time += slot == times[time]
            for other in range(len(law)):
                laws[time, other] += law[other]
            update(agent, success, attacked)

    return routing_loop


@cache
def _compiled_loop(kernels: Kernels) -> Function:
    loop = _slot_loop(*kernels, _slot_rules(scripted_attack, path_success))
    return compiled(loop, single_threaded=True)


def _mean_channels(trace: Trace, routes: Routes, lengths: Integers) -> Floats:
    """(time, link): the channels in use on each link, averaged since the previous time."""
    times, links = len(lengths), routes.links.max() + 1
    first_cell = np.repeat(np.arange(times) * links, lengths)
    totals = np.zeros(times * links)
    for counts, link in zip(trace.allocations.T, routes.links.clip(min=0).T, strict=True):
        totals += np.bincount(first_cell + link[trace.paths], counts, len(totals))
    return totals.reshape(times, links) / lengths[:, None]


def _mean_allocations(trace: Trace, routes: Routes) -> Floats:
    """(state, path, hop): the mean allocation when the path was played, and NaN if it never was."""
    cells, size = trace.states * routes.path_count + trace.paths, routes.is_open.size
    totals = np.stack([np.bincount(cells, counts, size) for counts in trace.allocations.T], axis=1)
    plays = np.bincount(cells, minlength=size).clip(min=1)
    return np.where(totals > 0, totals / plays[:, None], np.nan).reshape(routes.channels.shape)
