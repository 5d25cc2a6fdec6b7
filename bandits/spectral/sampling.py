"""Drawing the outcomes of a streak, many at once wherever they cannot end it."""

from math import log1p
from typing import NamedTuple

import numpy as np

from bandits.spectral.kernel import inlined, kernel
from quantumkinf.arrays import Array

#: One binomial draw costs about as much as this many single outcomes.
_BINOMIAL_COST = 12
#: Where outcomes other than the likeliest are this rare, it is the wait for them that is drawn.
_RARE = 0.1
_FOREVER = 1e15


class Source(NamedTuple):
    """The true laws of the arms, with each arm's outcomes ranked from the likeliest down."""

    ranked: Array  #: (arms, L) outcomes
    tails: Array  #: (arms, L + 1) the probability of each rank and those after it
    atoms: Array  #: (arms,) the number of possible outcomes
    worst: Array  #: (arms,) the greatest possible loss


def as_source(laws: Array, losses: Array) -> Source:
    ranked = np.argsort(-laws, axis=1, kind="stable")
    tails = np.zeros((len(laws), len(losses) + 1))
    tails[:, -2::-1] = np.take_along_axis(laws, ranked, axis=1)[:, ::-1].cumsum(axis=1)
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
    drain, jump = source.worst[arm] - par, _BINOMIAL_COST * (source.atoms[arm] - 1)
    made = 0
    while made == 0 or (made < most and credit > 0):
        if credit > jump * drain and most - made > jump:
            pulls = _certain_pulls(credit, drain, most - made)
            if pulls * tails[1] >= 1 or tails[1] > _RARE:
                credit += pulls * par - _draw_many(ranked, tails, losses, counts, pulls, rng)
                made += pulls
                continue
        uniform = 1.0
        if tails[1] <= _RARE and credit > 0:
            usual_drain = losses[ranked[0]] - par
            room = _certain_pulls(credit, usual_drain, most - made)
            usual = min(failures_before_success(tails[1], rng), room)
            counts[ranked[0]] += usual
            credit -= usual * usual_drain
            made += usual
            if usual == room:
                continue
            uniform = tails[1]
        uniform *= rng.random()
        rank = 0
        while uniform < tails[rank + 1]:
            rank += 1
        counts[ranked[rank]] += 1
        credit += par - losses[ranked[rank]]
        made += 1
    return made, credit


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
