"""The tactic to follow for the next block of slots, chosen by what each has earned.

The experts of `paths.py` are compared under the attacks that happened. An attacker that reacts
would have attacked elsewhere had the agent played otherwise: one good path beside a worthless one
pays only if the agent often rests on the worthless one. That shows only when a tactic is followed
for longer than the attacker remembers.
"""

import math
from typing import NamedTuple

import numpy as np

from bandits.qdn.routes import Floats
from quantumkinf.base.jit import jitable

#: The direct tactic values a path by its index. The evasive one also values escaping an attack,
#: on whatever path. The uniform one draws among the open paths.
DIRECT, EVASIVE, UNIFORM = range(3)
#: The slots for which a tactic is kept.
BLOCK = 50
#: The other tactics are tried only while the direct one earns less than this share of what the
#: best path would give without attacks.
GOOD_SHARE = 0.5
#: A tactic's upper bound is this many standard errors above its mean.
TACTIC_WIDTH = 2.5
SQUARES, FREEDOM = range(2)


class Earnings(NamedTuple):
    """Discounted tallies."""

    blocks: Floats
    """(tactic,)."""
    unattacked: Floats
    """(tactic, path): the slots in which the path was played and not attacked."""
    latest: Floats
    """(path,): the same in the present block, which `unattacked` does not hold yet."""
    successes: Floats
    """(path,), under all tactics."""
    scatter: Floats
    """The squared deviations of blocks from their tactics' means, and their degrees of freedom."""


def new_earnings(paths: int) -> Earnings:
    tactics = UNIFORM + 1
    return Earnings(
        blocks=np.zeros(tactics),
        unattacked=np.zeros((tactics, paths)),
        latest=np.zeros(paths),
        successes=np.zeros(paths),
        scatter=np.zeros(2),
    )


@jitable
def record_slot(earnings: Earnings, path: int, success: bool, attacked: bool) -> None:
    earnings.latest[path] += not attacked
    earnings.successes[path] += success


@jitable
def next_tactic(earnings: Earnings, played: int, memory: float) -> int:
    """End a block of the tactic `played`, and give the tactic with the largest upper bound.

    The standard error comes from the scatter between blocks. It is large under long bursts of
    attacks, which would otherwise be blamed on whichever tactic met them.
    """
    blocks, scatter = earnings.blocks, earnings.scatter
    blocks[played] += 1
    totals, latest = _close_block(earnings, played)
    scatter[SQUARES] += (latest - totals[played] / blocks[played]) ** 2
    scatter[FREEDOM] += (1 - 1 / blocks[played]) ** 2
    variance = scatter[SQUARES] / scatter[FREEDOM] if scatter[FREEDOM] > 0 else 0.0

    chosen, largest = DIRECT, 0.0
    for tactic in range(len(blocks)):
        count, bound = blocks[tactic], math.inf
        if count > 0:
            bound = totals[tactic] / count + TACTIC_WIDTH * math.sqrt(variance / count)
        if tactic != DIRECT:
            bound = min(bound, GOOD_SHARE)
        if bound > largest:
            chosen, largest = tactic, bound

    kept = math.exp(-BLOCK / memory)
    for tally in (blocks, earnings.unattacked.reshape(-1), earnings.successes, scatter):
        tally *= kept
    return chosen


@jitable
def _close_block(earnings: Earnings, played: int) -> tuple[Floats, float]:
    """What each tactic has earned, and the latest block alone, in blocks on the best path.

    An unattacked slot counts as its path's rate of success. That is far less noisy than the slot's
    own outcome, and tells tactics apart even where a run has only a dozen pairs.
    """
    unattacked, totals = earnings.unattacked, np.zeros(len(earnings.blocks))
    latest = best_rate = 0.0
    for path in range(len(earnings.latest)):
        unattacked[played, path] += earnings.latest[path]
        rate = (earnings.successes[path] + 0.5) / (unattacked[:, path].sum() + 1)
        best_rate = max(best_rate, rate)
        latest += earnings.latest[path] * rate
        earnings.latest[path] = 0.0
        for tactic in range(len(totals)):
            totals[tactic] += unattacked[tactic, path] * rate
    totals /= BLOCK * best_rate
    return totals, latest / (BLOCK * best_rate)
