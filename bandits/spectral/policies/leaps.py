"""Many rounds on several arms at once, where rewards are rare.

While every outcome is the lowest eigenvalue, a policy of least score changes arm in nearly every
round, so it has no streaks. But the order of those pulls does not matter. Fix a level, and pull any
arm whose score is below it until none is left. A pull of one arm can only lower the scores of the
others, since it advances the round and cannot improve the best mean. So every order ends with the
same counts, and the policy's own order is one of them.

An arm's own score rises with each such pull, so its number of pulls is found by bisection.
"""

from collections.abc import Callable

import numpy as np

from bandits.spectral.policies.interface import Leap, kernel
from bandits.spectral.policies.lazy_search import FAR, Refresh, SearchState
from quantumkinf.base.linear_algebra import Array

#: From this many pulls on, g/n falls with every pull for all the thresholds that `KLUCB` accepts.
_LEAST_PULLS = 16
#: The level aims at these shares of the allowed pulls, in turn. The rest is left for the pulls that
#: each arm gains through those of the others.
_AIMS = (0.7, 0.2, 0.03)


def leap_kernel(
    position: Callable[[SearchState, int], float],
    refresh: Refresh,
    update: Callable[[SearchState, int, np.random.Generator], None],
) -> Leap:
    """The `leap` of a policy whose scores are taken at `position(state, round)`."""

    @kernel
    def add(state: SearchState, arm: int, pulls: int, rng: np.random.Generator) -> None:
        state.counts[arm, 0] += pulls
        update(state, arm, rng)

    @kernel
    def score_after(
        state: SearchState, arm: int, pulls: int, time: int, rng: np.random.Generator
    ) -> float:
        """The arm's score if it were pulled `pulls` times from round `time` on."""
        add(state, arm, pulls, rng)
        refresh(state, arm, position(state, time + pulls))
        score = state.arms[arm]["score"]
        add(state, arm, -pulls, rng)
        return score

    @kernel
    def pulls_to_reach(
        state: SearchState, arm: int, level: float, most: int, time: int, rng: np.random.Generator
    ) -> int:
        """The pulls after which the arm's score is at least `level`; `most` + 1 if that is more."""
        too_few, enough = -1, most + 1
        while enough - too_few > 1:
            trial = min(4 * too_few + 4, (too_few + enough) // 2)
            if score_after(state, arm, trial, time, rng) < level:
                too_few = trial
            else:
                enough = trial
        return enough

    @kernel
    def pull_up_to(
        state: SearchState,
        level: float,
        time: int,
        room: Array,
        most: int,
        taken: Array,
        rng: np.random.Generator,
    ) -> int:
        """Pull until no score is below `level`. If that exceeds a limit, undo it and return −1."""
        arms, total, arm, at_rest = len(state.arms), 0, 0, 0
        for other in range(arms):
            taken[other] = 0
        while at_rest < arms:
            allowed = min(room[arm] - taken[arm], most - total)
            pulls = pulls_to_reach(state, arm, level, allowed, time + total, rng)
            if pulls > allowed:
                for other in range(arms):
                    add(state, other, -taken[other], rng)
                return -1
            add(state, arm, pulls, rng)
            taken[arm] += pulls
            total, at_rest, arm = total + pulls, 1 if pulls else at_rest + 1, (arm + 1) % arms
        return total

    @kernel
    def leap(
        state: SearchState,
        time: int,
        room: Array,
        most: int,
        taken: Array,
        rng: np.random.Generator,
    ) -> int:
        arms, total = len(state.arms), 0
        for arm in range(arms):
            if state.arms[arm]["pulls"] < _LEAST_PULLS or len(state.blocks) > 1:
                return 0
        for aim in _AIMS:
            level = FAR
            for arm in range(arms):
                share = min(room[arm], most * state.arms[arm]["pulls"] / time)
                level = min(level, score_after(state, arm, int(aim * share), time, rng))
            total = pull_up_to(state, level, time, room, most, taken, rng)
            if total >= 0:
                break
        total = max(total, 0)
        # A trial's score is for other counts, and must not serve as a bound.
        for arm in range(arms):
            refresh(state, arm, position(state, time + total))
        return total

    return leap
