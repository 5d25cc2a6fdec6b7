"""Drawing the outcomes of a streak, many at once wherever they cannot end it.

There are three ways, all with the same law, and each stretch of a streak takes the cheapest: a
multinomial jump, the wait for a rare outcome, or outcomes one by one.
"""

from math import log1p
from typing import NamedTuple

import numpy as np

from bandits.spectral.policies.interface import Streak, as_losses, inlined, kernel
from quantumkinf.base.linear_algebra import Array

#: One binomial draw costs about as much as this many single outcomes, or this many waits.
_BINOMIAL_COST = 32
_WAITS_PER_JUMP = 3
#: Where outcomes other than the likeliest are this rare, it is the wait for them that is drawn.
_RARE = 0.06
#: Rewards this rare leave waits long enough to repay the scores that a leap computes.
_RARE_REWARD = 1e-3
#: Marks an arm whose wait for a rare outcome is not known.
NOT_DRAWN = -1
#: A wait that outlasts every horizon.
_FOREVER = 1e15
#: The first byte of a uniform number nearly always settles an outcome, and a float holds six.
_BYTE, _BYTES_PER_FLOAT = 256, 6
_UNSETTLED = -1


class Source(NamedTuple):
    """The true laws of the arms, with each arm's outcomes ranked from the likeliest down."""

    values: Array  #: (L,) the distinct eigenvalues, ascending
    losses: Array  #: (L,)
    ranked: Array  #: (arms, L) outcomes
    tails: Array  #: (arms, L + 1) the probability of each rank and those after it
    by_byte: Array  #: (arms, 256) the outcome of all uniform numbers with this first byte
    wait_rates: Array  #: (arms,) −ln of the probability of the likeliest outcome
    worst: Array  #: (arms,) the greatest possible loss
    least_jump: Array  #: (arms,) the pulls above which a multinomial draw is cheapest
    rare_rewards: bool  #: whether every arm nearly always gives the lowest eigenvalue


def as_source(laws: Array, values: Array) -> Source:
    """The tables for drawing from `laws` (arms, L) on the ascending eigenvalues `values`."""
    losses = as_losses(values)
    ranked = np.argsort(-laws, axis=1, kind="stable")
    tails = np.zeros((len(laws), len(losses) + 1))
    tails[:, -2::-1] = np.take_along_axis(laws, ranked, axis=1)[:, ::-1].cumsum(axis=1)
    tails /= tails[:, :1]
    by_byte = _outcomes_by_byte(ranked, tails)
    wait_rates = np.array([_wait_rate(chance) for chance in tails[:, 1].tolist()])
    possible, others = laws > 0, np.maximum(tails[:, 1], 1 / _FOREVER)
    costs = np.where(others <= _RARE, _WAITS_PER_JUMP / others, _BINOMIAL_COST)
    least_jump = np.minimum(costs * (possible.sum(1) - 1), _FOREVER).astype(np.int64)
    worst = (possible * losses).max(1)
    rare_rewards = len(values) > 1 and bool(
        not ranked[:, 0].any() and tails[:, 1].max() <= _RARE_REWARD
    )
    return Source(
        np.array(values),
        losses,
        ranked,
        tails,
        by_byte,
        wait_rates,
        worst,
        least_jump,
        rare_rewards,
    )


def _outcomes_by_byte(ranked: Array, tails: Array) -> Array:
    """A uniform number gives the last rank whose tail exceeds it, so each rank has a span of bytes.

    A byte in which one span ends and another begins settles nothing.
    """
    ends = np.ceil(tails * _BYTE).astype(int)
    outcomes = np.repeat(ranked[:, ::-1].astype(np.int16), np.diff(ends[:, ::-1]).ravel())
    by_byte = outcomes.reshape(len(ranked), _BYTE)
    arms, ranks = np.nonzero(ends[:, 1:])
    by_byte[arms, ends[arms, ranks + 1] - 1] = _UNSETTLED
    return by_byte


@inlined
def play(
    source: Source, counts: Array, streak: Streak, batch: int, most: int, rng: np.random.Generator
) -> tuple[int, float]:
    """Add the outcomes of `streak` to its arm's `counts`, in whole jobs but at most `most` shots.

    Returns the number of pulls and the credit that is left.
    """
    arm, credit, reference_loss, length = streak
    ranked, tails, least_jump = source.ranked[arm], source.tails[arm], source.least_jump[arm]
    losses, made, length = source.losses, 0, min(length, most)
    while made == 0 or (made < length and credit > 0):
        pulls = _certain_pulls(credit, source.worst[arm] - reference_loss, length - made)
        if batch > 1:
            pulls = min((pulls + batch - 1) // batch * batch, most - made)
        if pulls > least_jump or batch > 1:
            loss = _draw_many(ranked, tails, losses, counts, pulls, rng)
        elif tails[1] <= _RARE and credit > 0:
            room = _certain_pulls(credit, losses[ranked[0]] - reference_loss, length - made)
            pulls, loss = _draw_until_rare(source, arm, counts, room, rng)
        else:
            stretch = Streak(arm, credit, reference_loss, min(length - made, 2 * least_jump + 1))
            pulls, loss = _draw_singly(source, counts, stretch, rng)
        made, credit = made + pulls, credit - (loss - pulls * reference_loss)
    return made, credit


@inlined
def play_foreseen(
    source: Source, counts: Array, streak: Streak, most: int, waits: Array, rng: np.random.Generator
) -> int:
    """Play the start of `streak`, on an arm whose wait for a rare outcome has been drawn already.

    `waits[arm]` outcomes are the likeliest one, and the next is not. Returns the number of pulls.
    """
    arm, credit, reference_loss, length = streak
    ranked, tails = source.ranked[arm], source.tails[arm]
    if waits[arm] == 0:
        counts[ranked[_rank_of(tails, tails[1] * rng.random())]] += 1
        waits[arm] = NOT_DRAWN
        return 1
    drain = source.losses[ranked[0]] - reference_loss
    pulls = _certain_pulls(credit, drain, min(length, most, waits[arm]))
    counts[ranked[0]] += pulls
    waits[arm] -= pulls
    return pulls


@inlined
def _certain_pulls(credit: float, drain: float, most: int) -> int:
    """How many of `most` pulls are sure to be made, if none costs more credit than `drain`."""
    if credit <= 0:
        return 1
    return most if credit > drain * most else max(int(np.ceil(credit / drain)), 1)


@kernel
def _draw_many(
    ranked: Array, tails: Array, losses: Array, counts: Array, pulls: int, rng: np.random.Generator
) -> float:
    """Add a multinomial draw to `counts`, and return its total loss."""
    loss, rank = 0.0, 0
    while pulls > 0:
        rest = rng.binomial(pulls, tails[rank + 1] / tails[rank])
        counts[ranked[rank]] += pulls - rest
        loss += (pulls - rest) * losses[ranked[rank]]
        pulls, rank = rest, rank + 1
    return loss


@inlined
def _draw_until_rare(
    source: Source, arm: int, counts: Array, most: int, rng: np.random.Generator
) -> tuple[int, float]:
    """Add outcomes up to the first that is not the likeliest; returns their number and loss."""
    ranked, tails, losses = source.ranked[arm], source.tails[arm], source.losses
    usual = min(_failures_at_rate(source.wait_rates[arm], rng), most)
    counts[ranked[0]] += usual
    if usual == most:
        return usual, usual * losses[ranked[0]]
    rare = ranked[_rank_of(tails, tails[1] * rng.random())]
    counts[rare] += 1
    return usual + 1, usual * losses[ranked[0]] + losses[rare]


@inlined
def _draw_singly(
    source: Source, counts: Array, streak: Streak, rng: np.random.Generator
) -> tuple[int, float]:
    """Add outcomes until `streak` ends; returns their number and loss."""
    arm, credit, reference_loss, length = streak
    by_byte, losses, pulls, loss = source.by_byte[arm], source.losses, 0, 0.0
    while True:
        bits = int(rng.random() * _BYTE**_BYTES_PER_FLOAT)
        for _ in range(_BYTES_PER_FLOAT):
            byte, bits = bits & (_BYTE - 1), bits >> 8
            outcome = by_byte[byte]
            if outcome == _UNSETTLED:
                uniform = (byte + rng.random()) / _BYTE
                outcome = source.ranked[arm, _rank_of(source.tails[arm], uniform)]
            level = np.uint64(outcome)  # Unsigned, so that no negative index is checked for.
            counts[level] += 1
            pulls, loss = pulls + 1, loss + losses[level]
            if pulls == length or loss - pulls * reference_loss >= credit:
                return pulls, loss


@inlined
def _rank_of(tails: Array, uniform: float) -> int:
    """The last rank whose tail exceeds `uniform`."""
    rank = 0
    while tails[rank + 1] > uniform:
        rank += 1
    return rank


@inlined
def failures_before_success(chance: float, rng: np.random.Generator) -> int:
    """A geometric variable; it is capped at a value that outlasts every horizon."""
    return _failures_at_rate(_wait_rate(chance), rng)


@inlined
def _wait_rate(chance: float) -> float:
    return -log1p(-chance)


@inlined
def _failures_at_rate(rate: float, rng: np.random.Generator) -> int:
    wait = -log1p(-rng.random())
    return int(wait / rate if wait < rate * _FOREVER else _FOREVER)
