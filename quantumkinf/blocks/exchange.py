"""One start of the max-min search: the measurement and the adversary answer each other in turn.

The measurement climbs against a pool of states; the adversary then searches its whole set for
states that do better than the pool, and those join it. What a start reports is always the
adversary's value, never the pool's, which is too high.
"""

from typing import NamedTuple

import numpy as np

from quantumkinf.arrays import Array, dagger
from quantumkinf.blocks.adversaries import Adversary, Replies
from quantumkinf.blocks.ascent import Ascent, Pool, ascend, nearest_isometry
from quantumkinf.blocks.descent import THOROUGH, Effort
from quantumkinf.blocks.laws import block_laws
from quantumkinf.blocks.tensors import positive_root, tensor_power
from quantumkinf.inputs import States
from quantumkinf.measurement import basis_effects
from quantumkinf.sampling import complex_gaussian

_MAX_ROUNDS = 150
_STEPS = 12
_QUICK = Effort(starts=6, steps=12, relative_gain=1e-10)
_FINAL = Effort(steps=40, relative_gain=1e-10)
_MOST_POOLED = 120
_ROUND_OFF = 1e-14
_FOOLED = 1e-6
_SHARES = 0.1 ** np.arange(1, 13)


class Climb(NamedTuple):
    """The best measurement of one start, with the hardest state found for it."""

    value: float  #: for the whole block
    isometry: Array
    witness: Array
    converged: bool


def climb(rho: States, adversary: Adversary, outcomes: int, seed: np.random.SeedSequence) -> Climb:
    """Search from a Haar-random measurement."""
    copies, rng = adversary.copies, np.random.default_rng(seed)
    reference = tensor_power(rho.factor_in(np.eye(rho.dimension)), copies)

    def pool_of(states: Array) -> Pool:
        return Pool(reference, tensor_power(positive_root(states), copies))

    def reply(isometry: Array, effort: Effort, hints: Array) -> Replies:
        effects = basis_effects(dagger(isometry))
        law = block_laws(effects, rho.pick(None), copies)[0]
        return adversary.reply(effects, law, effort, hints)

    def begin(states: Array) -> tuple[Array, Ascent]:
        isometry = nearest_isometry(complex_gaussian(rng, outcomes, len(reference)))
        point = Ascent(isometry, np.eye(len(states))[pool_of(states).values(isometry).argmin()])
        # Nearly pure states make narrow, winding ridges. Mixed with ρ, they lead to the right one.
        for share in _SHARES[10 * np.linalg.eigvalsh(states)[:, 0].max() < _SHARES]:
            softened = pool_of(states + share * (rho.matrices - states))
            point = ascend(softened, point, 1e-4, _STEPS)[0]
        return states, point

    states, point = begin(adversary.opening())
    gap, best, converged = 1.0, (-np.inf, point.isometry, states[:1]), False
    for rounds in range(_MAX_ROUNDS):
        pool = pool_of(states)
        level = pool.values(point.isometry).min()
        tolerance = _tolerance(level, rounds)
        goal = max(0.01 * tolerance, 0.003 * min(gap, level))
        point, values, settled = ascend(pool, point, goal, _STEPS)
        final, weights = settled and gap <= tolerance, point.weights
        hints = states[np.argsort(-weights)[: min(_QUICK.starts, np.count_nonzero(weights))]]
        replies = reply(point.isometry, _FINAL if final else _QUICK, hints)
        gap = values.min() - replies.values[0]
        converged = final and gap <= tolerance
        if converged or replies.values[0] > best[0]:
            best = replies.values[0], point.isometry, replies.states[: _QUICK.starts]
        if converged:
            break
        kept = np.lexsort((values, weights == 0))[:_MOST_POOLED]
        fresh = replies.states[replies.values < values.min() - 0.01 * tolerance]
        states = np.concatenate([states[kept], fresh])
        point = point._replace(weights=np.pad(weights[kept], (0, len(fresh))))
        # A measurement that is fooled completely lies on a plateau, with no slope to follow.
        if replies.values[0] < _FOOLED * values.min() and (replies.states[0] != rho.matrices).any():
            states, point = begin(adversary.opening())
    # A hasty adversary overstates the value, so the last word goes to a thorough one.
    _, isometry, hints = best
    replies = reply(isometry, THOROUGH, hints)
    return Climb(replies.values[0], isometry, replies.states[0], converged)


def _tolerance(level: float, rounds: int) -> float:
    """The gap at which a start ends: from 1e-8 of the value, up to 1e-6 on a long flat ridge.

    Pure states make such ridges, on which the last digits would take a hundred rounds.
    """
    gap = min(1e-8 * 1.15**rounds * level, 1e-6 * level, 1e-7)
    return gap + _ROUND_OFF * np.sqrt(level) + _ROUND_OFF**2
