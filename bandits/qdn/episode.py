"""One run: the loop over slots, and what is kept of it."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from bandits.experiments.compiling import compiled
from bandits.qdn.agents.interface import AgentFactory, Stepper
from bandits.qdn.agents.link_model.agent import LinkModel, select, update
from bandits.qdn.allocation import path_success
from bandits.qdn.attackers import BuiltIn, UserAttack, scripted_target
from bandits.qdn.network import Network
from bandits.qdn.oracle import hindsight_reward
from bandits.qdn.routes import Floats, Integers
from bandits.qdn.scenario import Scenario


class Trace(NamedTuple):
    """A run, slot by slot. The first three are inputs; the loop fills in the others."""

    states: Integers
    draws: Floats
    times: Integers
    paths: Integers
    targets: Integers
    rewards: Floats
    laws: Floats
    """(time, path): the agent's path probabilities, summed over the slots since the last time."""


def slot_loop(
    select: Callable[..., Any],
    update: Callable[..., None],
    attack: Callable[..., int],
    rate: Callable[..., float],
) -> Callable[..., None]:
    """The rules of the game, which run as plain Python or compiled.

    The agent is given the state of the network and two truth values, and nothing else.
    """

    def play(agent: Any, attacker: Any, network: Any, trace: Trace) -> None:
        states, draws, times, paths, targets, rewards, laws = trace
        time = 0
        for slot in range(len(states)):
            path, allocation = select(agent, states[slot])
            law = agent.probabilities
            target = attack(attacker, slot, paths, law)
            reward = 0.0 if target == path else rate(network, path, allocation)
            paths[slot], targets[slot], rewards[slot] = path, target, reward
            time += slot == times[time]
            for other in range(len(law)):
                laws[time, other] += law[other]
            update(agent, draws[slot] < reward, target == path)

    return play


@cache
def _compiled_loop() -> Callable[..., None]:
    loop = slot_loop(select, update, scripted_target, path_success)
    return compiled(loop, "link_model_loop")


def play(
    scenario: Scenario, factory: AgentFactory, times: Integers, rng: np.random.Generator
) -> Trace:
    """One run. The states, outcomes and attacks have streams that no agent can disturb."""
    network, horizon, paths = scenario.network, scenario.horizon, len(scenario.network.paths)
    world_rng, attack_rng, agent_rng = rng.spawn(3)
    chosen, targets = np.zeros((2, horizon), dtype=np.int64)
    trace = Trace(
        scenario.draw_states(world_rng),
        world_rng.random(horizon),
        times,
        chosen,
        targets,
        rewards=np.zeros(horizon),
        laws=np.zeros((len(times), paths)),
    )
    # The compiled agent needs no referee; every other one has its choices checked.
    agent: Any = (
        LinkModel(network.routes, horizon, agent_rng)
        if factory is LinkModel
        else Stepper(factory, network.routes, horizon, agent_rng)
    )
    steps = type(agent).select, type(agent).update
    if not isinstance(scenario.attacker, BuiltIn):
        attacker = UserAttack(scenario.attacker, attack_rng)
        slot_loop(*steps, UserAttack.target, Network.rate)(agent, attacker, network, trace)
        return trace
    script = scenario.attacker.script(paths, horizon, attack_rng)
    if factory is LinkModel and network.factors is not None:
        _compiled_loop()(agent.mind, script, network.factors, trace)
    else:
        slot_loop(*steps, scripted_target, Network.rate)(agent, script, network, trace)
    return trace


def run_once(
    scenario: Scenario, factory: AgentFactory, times: Integers, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """The variables of the result for one run, at each of `times`."""
    trace = play(scenario, factory, times, rng)
    reward = trace.rewards.cumsum()[times - 1]
    oracle = hindsight_reward(scenario.network.best_success, trace.states, trace.targets)[times - 1]
    return {
        "reward": reward,
        "oracle": oracle,
        "regret": oracle - reward,
        "successes": (trace.draws < trace.rewards).cumsum()[times - 1],
        "attacked": (trace.paths == trace.targets).cumsum()[times - 1],
        "probability": trace.laws / np.diff(times, prepend=0)[:, None],
    }
