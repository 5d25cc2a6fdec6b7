"""Drawing the outcomes of a streak, many at once wherever they cannot end it."""

from math import log1p
from typing import NamedTuple

import numpy as np

from bandits.spectral.kernel import inlined, kernel
from quantumkinf.arrays import Array

#: One binomial draw costs about as much as this many single outcomes.
_BINOMIAL_COST = 24
#: Where outcomes other than the likeliest are this rare, it is the wait for them that is drawn.
_RARE = 0.1
_WAITS_PER_JUMP = 3
_FOREVER = 1e15


class Source(NamedTuple):
    """The true laws of the arms, with each arm's outcomes ranked from the likeliest down."""

    ranked: Array  #: (arms, L) outcomes
    tails: Array  #: the probability of each rank and those after it, padded to 2^m + 1 ranks
    atoms: Array  #: (arms,) the number of possible outcomes
    worst: Array  #: (arms,) the greatest possible loss


def as_source(laws: Array, losses: Array) -> Source:
    ranked = np.argsort(-laws, axis=1, kind="stable")
    levels = len(losses)
    tails = np.zeros((len(laws), 2 ** max(levels - 1, 1).bit_length() + 1))
    tails[:, levels - 1 :: -1] = np.take_along_axis(laws, ranked, axis=1)[:, ::-1].cumsum(axis=1)
    possible = laws > 0
    return Source(ranked, tails / tails[:, :1], possible.sum(1), (possible * losses).max(1))


@inlined
def play(
    source: Source,
    losses: Array,
    counts: Array,
    arm: int,
    credit: float,
    par: float,
    most: int,
    rng: np.random.Generator,
) -> tuple[int, float]:
    """Pull `arm` until the credit is spent or `most` pulls are made, adding outcomes to `counts`.

    Returns the pulls made and the credit left.
    """
    ranked, tails = source.ranked[arm], source.tails[arm]
    drain, least_jump = source.worst[arm] - par, _BINOMIAL_COST * (source.atoms[arm] - 1.0)
    # A jump must also beat drawing the waits between the rare outcomes.
    if tails[1] <= _RARE:
        least_jump = max(least_jump, _WAITS_PER_JUMP / max(tails[1], 1 / _FOREVER))
    made = 0
    while made == 0 or (made < most and credit > 0):
        pulls = _certain_pulls(credit, drain, most - made)
        if pulls > least_jump:
            loss = _draw_many(ranked, tails, losses, counts, pulls, rng)
        elif tails[1] <= _RARE and credit > 0:
            room = _certain_pulls(credit, losses[ranked[0]] - par, most - made)
            pulls, loss = _draw_until_rare(ranked, tails, losses, counts, room, rng)
        else:
            pulls, loss = 0, 0.0
            while pulls == 0 or (pulls < min(least_jump, most - made) and loss - pulls * par < credit):
                outcome = ranked[_rank_of(tails, rng.random())]
                counts[outcome] += 1
                pulls, loss = pulls + 1, loss + losses[outcome]
        made, credit = made + pulls, credit - (loss - pulls * par)
    return made, credit


@inlined
def _rank_of(tails: Array, uniform: float) -> int:
    """The last rank whose tail exceeds `uniform`, by a bisection with no branch to mispredict."""
    rank, step = 0, len(tails) >> 1
    while step:
        rank += step * (uniform < tails[rank + step])
        step >>= 1
    return rank


@inlined
def _draw_until_rare(
    ranked: Array, tails: Array, losses: Array, counts: Array, most: int, rng: np.random.Generator
) -> tuple[int, float]:
    """Add outcomes up to the first that is not the likeliest; returns their number and loss."""
    usual = min(failures_before_success(tails[1], rng), most)
    counts[ranked[0]] += usual
    if usual == most:
        return usual, usual * losses[ranked[0]]
    rare = ranked[_rank_of(tails, tails[1] * rng.random())]
    counts[rare] += 1
    return usual + 1, usual * losses[ranked[0]] + losses[rare]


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
def failures_before_success(chance: float, rng: np.random.Generator) -> int:
    """A geometric variable; one that outlasts every horizon is cut short."""
    wait, rate = -log1p(-rng.random()), -log1p(-chance)
    return int(wait / rate if wait < rate * _FOREVER else _FOREVER)
