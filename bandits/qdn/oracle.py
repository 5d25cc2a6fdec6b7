"""What agents are measured against: players who know every success rate."""

from typing import NamedTuple

import numpy as np

from bandits.qdn.agents.interface import Agent, Policy
from bandits.qdn.attackers import BuiltIn, scripted_attack
from bandits.qdn.routes import Allocation, Floats, Integers, Mask, Routes
from bandits.qdn.scenario import Scenario
from quantumkinf.base.errors import InputError


def hindsight_reward(
    best_success: Floats, periods: Integers, states: Integers, hit: Mask
) -> Floats:
    """Eq. 4 at every slot: the total of the best single path so far, under these attacks.

    `best_success` is by (period, state, path), and `hit` by (slot, path).
    """
    best = np.zeros(len(states))
    for path in range(hit.shape[1]):
        np.maximum(best, np.cumsum(best_success[periods, states, path] * ~hit[:, path]), out=best)
    return best


def informed_reward(scenario: Scenario) -> float:
    """The expected total reward of a player who is told all rates and may change path.

    Against an attacker that ignores the agent, it knows each slot's chance a of an attack on each
    path, but not what a Markov attacker did in the slot before. With the best success s, it earns

        Σ over slots  E over states  max over paths  s × (1 − a).

    Against an attacker that reacts to the previous slot alone, it plays the best policy, which is
    found by backward induction.

    Parameters
    ----------
    scenario : Scenario

    Returns
    -------
    float

    Raises
    ------
    InputError
        For any other attacker. The agent "oracle" plays against every built-in one.

    Examples
    --------
    >>> from bandits import qdn
    >>> round(qdn.informed_reward(qdn.load_scenario("all-busy")))
    2492
    """
    attacker = scenario.attacker
    if not isinstance(attacker, BuiltIn) or attacker.window + attacker.delay > 1:
        raise InputError(
            "informed_reward needs a Markov or periodic attacker, the adaptive one, or none"
        )
    if attacker.window:
        return _plan_against_reaction(scenario, attacker).total
    network, total = scenario.network, 0.0
    safety = 1 - attacker.hit_probabilities(network, scenario.horizon)
    periods = network.periods(scenario.horizon)
    for start, end, law in scenario.phases():
        for state in np.flatnonzero(law):
            success = network.best_success_by_period[periods[start:end], state]
            total += law[state] * (success * safety[start:end]).max(axis=1).sum()
    return float(total)


class Plan(NamedTuple):
    total: float
    to_come: Floats
    """(slot, path): the best expected reward after the slot, if this path is played in it."""


def _plan_against_reaction(scenario: Scenario, attacker: BuiltIn) -> Plan:
    network, horizon, paths = scenario.network, scenario.horizon, len(scenario.network.paths)
    # (previous path, path); the extra previous path stands for the first slot.
    hit, rng = np.zeros((paths + 1, paths), dtype=bool), np.random.default_rng(0)
    for path in range(paths):
        scripted_attack(
            attacker.script(network, 2, rng), 1, np.array([path]), np.empty(0), hit[path]
        )
    periods, to_come = network.periods(horizon), np.zeros((horizon, paths))
    values = np.zeros(paths + 1)
    for start, end, law in reversed(scenario.phases()):
        for slot in range(end - 1, start - 1, -1):
            to_come[slot] = values[:paths]
            gains = network.best_success_by_period[periods[slot]] * ~hit[:, None] + to_come[slot]
            values = np.where(network.routes.is_open, gains, -np.inf).max(axis=2) @ law
    return Plan(float(values[-1]), to_come)


class OracleAgent:
    """The player of `informed_reward`.

    Against a `MostUsed` attacker with a longer memory it foresees each attack and takes the best
    path that is spared. It does not plan ahead there, so another agent may earn more.
    """

    def __init__(self, scenario: Scenario, rng: np.random.Generator) -> None:
        attacker, network, horizon = scenario.attacker, scenario.network, scenario.horizon
        if not isinstance(attacker, BuiltIn):
            raise InputError(
                "the agent 'oracle' must know the attacker's rule, so it needs a built-in attacker"
            )
        self.network, self.periods = network, network.periods(horizon)
        self.safety = 1 - attacker.hit_probabilities(network, horizon)
        self.script = attacker.script(network, horizon, rng) if attacker.window else None
        self.to_come = np.broadcast_to(0.0, self.safety.shape)
        if attacker.window == 1 and not attacker.delay:
            self.to_come = _plan_against_reaction(scenario, attacker).to_come
        self.slot, self.paths = 0, np.zeros(horizon, dtype=np.int64)

    def select(self, state: int) -> tuple[int, Allocation]:
        network, slot = self.network, self.slot
        hit = np.zeros(len(network.paths), dtype=bool)
        if self.script is not None:
            scripted_attack(self.script, slot, self.paths, np.empty(0), hit)
        success = network.best_success_by_period[self.periods[slot], state]
        gains = success * self.safety[slot] * ~hit + self.to_come[slot]
        self.paths[slot] = path = int(np.where(network.routes.is_open[state], gains, -1).argmax())
        return path, network.best_allocation(self.periods[slot], state, path)

    def update(self, success: bool, attacked: bool) -> None:
        self.slot += 1


class OraclePolicy(Policy):
    """The one policy that is shown the whole scenario."""

    def start(self, scenario: Scenario, rng: np.random.Generator) -> Agent:
        return OracleAgent(scenario, rng)


def _refuse_without_rates(routes: Routes, horizon: int, rng: np.random.Generator) -> Agent:
    raise InputError("the agent 'oracle' needs the network's rates: play it with qdn.simulate")


ORACLE = OraclePolicy("oracle", _refuse_without_rates)
