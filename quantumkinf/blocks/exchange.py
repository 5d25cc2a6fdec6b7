"""One start of the max-min search: the measurement and the adversary answer each other in turn.

The measurement climbs against a pool of states; the adversary then searches its whole set for
states that do better than the pool, and those join it. What a start reports is always the
adversary's value, never the pool's, which is too high.
"""

from typing import NamedTuple

import numpy as np

from quantumkinf.arrays import Array, dagger
from quantumkinf.blocks.adversaries import THOROUGH_STARTS, Adversary, Replies
from quantumkinf.blocks.ascent import Ascent, Pool, ascend, nearest_isometry
from quantumkinf.blocks.laws import block_laws
from quantumkinf.blocks.tensors import positive_root, tensor_power
from quantumkinf.inputs import States
from quantumkinf.measurement import basis_effects
from quantumkinf.sampling import complex_gaussian

_MAX_ROUNDS = 150
_STEPS_A_ROUND = 12
_QUICK_STARTS = 6
_MOST_POOLED = 120
_RELATIVE_GAP, _ABSOLUTE_GAP = 1e-8, 1e-15


class Climb(NamedTuple):
    """The best measurement of one start, with the hardest state found for it."""

    value: float  #: for the whole block
    isometry: Array
    witness: Array
    converged: bool


def climb(rho: States, adversary: Adversary, outcomes: int, seed: np.random.SeedSequence) -> Climb:
    """Search from a Haar-random measurement."""
    copies = adversary.copies
    reference = tensor_power(rho.factor_in(np.eye(rho.dimension)), copies)
    noise = complex_gaussian(np.random.default_rng(seed), outcomes, len(reference))
    isometry = nearest_isometry(noise)
    states = adversary.opening()
    weights = np.full(len(states), 1 / len(states))
    damping, gap, best = 1.0, 1.0, Climb(-np.inf, isometry, states[0], False)

    def reply(isometry: Array, starts: int, hints: Array) -> Replies:
        effects = basis_effects(dagger(isometry))
        return adversary.reply(
            effects, block_laws(effects, rho.pick(None), copies)[0], starts, hints
        )

    for _ in range(_MAX_ROUNDS):
        pool = Pool(reference, tensor_power(positive_root(states), copies))
        values = pool.values(isometry)
        tolerance = _RELATIVE_GAP * values.min() + _ABSOLUTE_GAP
        start = Ascent(isometry, values, weights, damping, False)
        isometry, values, weights, damping, settled = ascend(
            pool, start, max(0.01 * tolerance, 0.003 * min(gap, values.min())), _STEPS_A_ROUND
        )
        final = settled and gap <= tolerance
        hints = states[np.argsort(-weights)[: min(_QUICK_STARTS, np.count_nonzero(weights))]]
        replies = reply(isometry, THOROUGH_STARTS if final else _QUICK_STARTS, hints)
        gap = values.min() - replies.values[0]
        if final and gap <= tolerance:
            return Climb(replies.values[0], isometry, replies.states[0], True)
        if replies.values[0] > best.value:
            best = Climb(replies.values[0], isometry, replies.states[0], False)
        kept = np.lexsort((values, weights == 0))[:_MOST_POOLED]
        fresh = replies.states[replies.values < values.min() - 0.01 * tolerance]
        states = np.concatenate([states[kept], fresh])
        weights = np.pad(weights[kept], (0, len(fresh)))
    return best
