"""IMED (Honda and Takemura): pull the arm of least n · K_inf(q̂, best empirical mean) + ln n.

The empirical leader scores ln n. K_inf is convex in its threshold, so each rival's tangent gives a
mean loss below which the leader is sure to keep its turn. A challenger keeps its turn too: by the
joint convexity of KL, its n · K_inf stays below the value at a stricter threshold for as long as
its new outcomes do not use up the difference between the two thresholds.
"""

from dataclasses import dataclass
from math import expm1, inf, log, sqrt

import numpy as np

from bandits.spectral.policies.interface import (
    BuiltInPolicy,
    Kernels,
    Setting,
    Streak,
    inlined,
    kernel,
    single_pull,
)
from bandits.spectral.policies.lazy_search import (
    FAR,
    TIE,
    UNTRIED,
    SearchState,
    arms_of,
    block_of,
    least_score,
    new_search,
    set_tangent,
    update,
)
from bandits.spectral.policies.leaps import leap_kernel
from quantumkinf.solver.classical import solve_law

#: K_inf is infinite against a leader whose outcomes have all been the top eigenvalue. This tangent
#: is huge at a mean loss of zero, and negative at any mean loss that can follow.
_INFINITE_SCORE, _INFINITE_RATE = 1e100, 1e200
#: A challenger's streak costs one more K_inf to plan, which fewer pulls than this do not repay.
_LEAST_CHALLENGE = 16


@dataclass(frozen=True)
class IMED(BuiltInPolicy):
    """Pull the arm of least n · K_inf(q̂, best empirical mean) + alpha · ln n. Its name is "imed".

    Parameters
    ----------
    alpha
        The exploration constant. Honda and Takemura have 1.

    Raises
    ------
    InputError
        If `alpha` is not positive.

    Examples
    --------
    >>> from bandits import spectral
    >>> spectral.IMED(alpha=1.5).name
    'imed(alpha=1.5)'
    """

    base_name = "imed"

    alpha: float = 1.0

    def __post_init__(self) -> None:
        self._check("alpha", 1e-6)

    def kernels(self) -> Kernels:
        return Kernels(select, _update, _leap)

    def start(self, setting: Setting) -> SearchState:
        return new_search(setting, parameters=self.alpha)


@inlined
def select(state: SearchState, time: int, completed: int, rng: np.random.Generator) -> Streak:
    best = _best_mean(state, time)
    arm, level, _ = least_score(state, best, _refresh, _ceiling, rng)
    pulls, loss = state.arms[arm]["pulls"], state.arms[arm]["loss"]
    if pulls == 0 or level == -FAR:
        return single_pull(arm)
    if loss / pulls > best:
        return _challenge(state, arm, best, level)
    room = level - log(pulls)
    if room <= 0:
        return single_pull(arm)
    # Half of the room is left for ln n to grow, and half for the leader's mean to worsen.
    length = _pulls_within(pulls, room / 2)
    safe_loss = _safe_mean_loss(state, arm, log(pulls + length - 1)) * (1 - TIE)
    return Streak(arm, pulls * safe_loss - loss, safe_loss, length)


@inlined
def _update(state: SearchState, arm: int, rng: np.random.Generator) -> None:
    """Take in an arm's new counts, and keep the least mean loss of its block."""
    block, before = block_of(state, arm), state.arms[arm]["mean"]
    update(state, arm, rng)
    least = min(state.blocks[block]["mean"], state.arms[arm]["mean"])
    if before == least:
        least, (first, end) = 1.0, arms_of(state, block)
        for other in range(first, end):
            least = min(least, state.arms[other]["mean"])
    state.blocks[block]["mean"] = least


@inlined
def _best_mean(state: SearchState, time: int) -> float:
    """The least empirical mean loss, which is the position of IMED's scores in any round."""
    best = 1.0
    for block in range(len(state.blocks)):
        best = min(best, state.blocks[block]["mean"])
    return best


@inlined
def _challenge(state: SearchState, arm: int, best: float, level: float) -> Streak:
    """The streak of an arm that does not lead, and has just been scored below `level`."""
    record = state.arms[arm]
    pulls, room = record["pulls"], level - record["score"]
    evidence = record["score"] - log(pulls)
    if pulls * room < _LEAST_CHALLENGE or evidence <= 0:
        return single_pull(arm)
    # If K_inf were the square of the gap, this threshold would use half of the room.
    margin = (record["loss"] / pulls - best) * (sqrt(1 + room / (2 * evidence)) - 1)
    margin = min(margin, best / 2)
    room = level - log(pulls) - pulls * _k_inf(state, arm, best - margin)[0]
    if room <= 0:
        return single_pull(arm)
    return Streak(arm, pulls * margin, best * (1 - TIE), _pulls_within(pulls, room))


@inlined
def _pulls_within(pulls: float, room: float) -> int:
    """How many more pulls are chosen before ln n has grown by `room`."""
    return int(pulls * expm1(min(room, 1.0))) + 1


@inlined
def _ceiling(state: SearchState, arm: int, best: float) -> float:
    record = state.arms[arm]
    leads = record["pulls"] > 0 and record["mean"] <= best
    return log(record["pulls"]) if leads else FAR


@inlined
def _safe_mean_loss(state: SearchState, leader: int, score: float) -> float:
    """The mean loss below which `leader` still leads, and every rival scores above `score`."""
    safe, own_block = 2.0, block_of(state, leader)
    for block in range(len(state.blocks)):
        if block != own_block:
            safe = min(safe, _crossing(state.blocks[block], score))
    first, end = arms_of(state, own_block)
    for arm in range(first, end):
        if arm != leader:
            safe = min(safe, _crossing(state.arms[arm], score))
    return safe


@inlined
def _crossing(line: np.void, score: float) -> float:
    """The best mean loss at which a rival, or a block of them, could lead or fall to `score`."""
    if line["rate"] == 0:
        return line["mean"]
    return min(line["mean"], line["anchor"] + (line["floor"] - score) / line["rate"])


@kernel
def _refresh(state: SearchState, arm: int, best: float) -> None:
    record = state.arms[arm]
    pulls = record["pulls"]
    if pulls == 0:
        set_tangent(record, UNTRIED, 0.0, best)
        return
    if record["loss"] / pulls <= best:
        set_tangent(record, log(pulls), 0.0, best)
        return
    k_inf, odds = _k_inf(state, arm, best)
    if k_inf == inf:
        set_tangent(record, _INFINITE_SCORE, _INFINITE_RATE, best)
    else:
        rate = pulls / ((1 + odds) * best * state.parameters)
        set_tangent(record, pulls * k_inf + log(pulls), rate, best)


@inlined
def _k_inf(state: SearchState, arm: int, mean_loss: float) -> tuple[float, float]:
    """K_inf / alpha for the arm's empirical law at `mean_loss`, and the odds of `solve_law`."""
    levels, pulls = len(state.losses), state.arms[arm]["pulls"]
    law, rewards = state.scratch[0][:levels], state.scratch[1][:levels]
    for level in range(levels):
        law[level], rewards[level] = state.counts[arm, level] / pulls, -state.losses[level]
    k_inf, odds = solve_law(law, rewards, -mean_loss, 0.0)
    return k_inf / state.parameters, odds


_leap = leap_kernel(_best_mean, _refresh, _update)
