"""What agents are measured against: players who know every success rate."""

import numpy as np

from bandits.qdn.attackers import BuiltIn, Markov
from bandits.qdn.routes import Floats, Integers
from bandits.qdn.scenario import Scenario
from quantumkinf.base.errors import InputError


def hindsight_reward(best_success: Floats, states: Integers, targets: Integers) -> Floats:
    """Eq. 4 at every slot: the total of the best single path so far, under these attacks."""
    best = np.zeros(len(states))
    for path, success in enumerate(best_success.T):
        np.maximum(best, np.cumsum(success[states] * (targets != path)), out=best)
    return best


def informed_reward(scenario: Scenario) -> float:
    """The expected total of a player told all success and attack rates, free to change path.

    It knows a Markov attacker's law in each slot, but not whom that attacked in the last one.
    Against the adaptive attacker it plays the best policy, found by backward induction.
    """
    attacker = scenario.attacker
    if not isinstance(attacker, BuiltIn) or attacker.window > 1:
        raise InputError("informed_reward needs a Markov attacker, the adaptive one, or none")
    success = scenario.network.best_success
    laws = [law for start, end, law in scenario.phases() for _ in range(start, end)]
    if attacker.window == 1:
        return _against_adaptive(success, scenario.network.routes.is_open, laws)
    paths = len(scenario.network.paths)
    matrices = attacker.matrices if isinstance(attacker, Markov) else {0: np.zeros((paths, paths))}
    attack, matrix, total = np.full(paths, 1 / paths), matrices[0], 0.0
    for slot, law in enumerate(laws):
        matrix = matrices.get(slot, matrix)
        attack = attack @ matrix
        total += law @ (success * (1 - attack)).max(axis=1)
    return float(total)


def _against_adaptive(success: Floats, is_open: np.ndarray, laws: list[Floats]) -> float:
    paths = success.shape[1]
    # (previous path, state, path); the extra previous path stands for the first slot.
    gain = np.where(is_open, success * (1 - np.eye(paths + 1, paths))[:, None, :], -np.inf)
    to_come = np.zeros(paths + 1)
    for law in reversed(laws):
        to_come = (gain + to_come[:paths]).max(axis=2) @ law
    return float(to_come[-1])
