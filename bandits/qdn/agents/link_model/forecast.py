"""The chance that each path is attacked in the coming slot: a Bayesian mixture of hypotheses.

A hypothesis sorts the slots of each path by one cue, such as "this path was used two slots ago",
counts the attacks for each value of the cue, and forgets them over its own memory.
"""

import math
from typing import NamedTuple

import numpy as np

from bandits.qdn.routes import Floats, Integers
from quantumkinf.base.jit import jitable

#: Cues 1 to LAGS are whether the path was used that many slots ago.
LAGS = 8
#: The other cues: none; whether the path is the one used most of late; and, if the path was
#: attacked when it was last used, how long ago that was, in powers of two.
NO_CUE, FAVOURITE, TIME_SINCE_HIT = 0, LAGS + 1, LAGS + 2
FAVOURITE_MEMORY = 20
CUE_VALUES = 9

#: Each hypothesis's cue, memory in slots, and prior weight. The first is a constant attack rate.
_HYPOTHESES = np.array(
    [
        (NO_CUE, np.inf, 1.0),
        (NO_CUE, 1000, 0.05),
        (NO_CUE, 150, 0.02),
        (NO_CUE, 20, 0.01),
        *((lag, 2000, 0.02 / lag) for lag in range(1, LAGS + 1)),
        (FAVOURITE, 2000, 0.01),
        (TIME_SINCE_HIT, 2000, 0.01),
    ]
)
CUES = _HYPOTHESES[:, 0].astype(np.int64)
MEMORIES = _HYPOTHESES[:, 1].copy()
PRIOR = _HYPOTHESES[:, 2] / _HYPOTHESES[:, 2].sum()
#: The chance in each slot that the attacker changes to another hypothesis.
SWITCHING = 3e-4
#: The rate of all paths together counts as this many trials of each one.
PRIOR_TRIALS = 5.0
#: Added to what decays, since arithmetic on subnormal numbers is slow.
TINY = 1e-100


class Forecast(NamedTuple):
    weights: Floats
    """(hypothesis,)."""
    tallies: Floats
    """(hypothesis, cue's value, path, trials or attacks); an extra last path pools the others."""
    cues: Integers
    """(cue, path): the present value."""
    usage: Floats
    """(path,): the discounted number of uses."""
    since_hit: Integers
    """(path,): the slots since its last use if that was attacked, and otherwise 0."""
    chances: Floats
    """(hypothesis, path): each one's forecast."""
    attack: Floats
    """(path,): the mixture's forecast."""
    variance: Floats


def new_forecast(paths: int) -> Forecast:
    return Forecast(
        PRIOR.copy(),
        tallies=np.zeros((len(PRIOR), CUE_VALUES, paths + 1, 2)),
        cues=np.zeros((TIME_SINCE_HIT + 1, paths), dtype=np.int64),
        usage=np.zeros(paths),
        since_hit=np.zeros(paths, dtype=np.int64),
        chances=np.zeros((len(PRIOR), paths)),
        attack=np.zeros(paths),
        variance=np.zeros(paths),
    )


@jitable
def predict_attacks(forecast: Forecast) -> None:
    """Fill in `attack`, and the `variance` of that estimate."""
    weights, tallies, cues, _, _, chances, attack, variance = forecast
    paths = len(attack)
    for path in range(paths):
        mean = square = 0.0
        for hypothesis in range(len(weights)):
            value = cues[CUES[hypothesis], path]
            # The pooled rate starts from one attack among all the paths.
            pooled = (tallies[hypothesis, value, paths, 1] + 1) / (
                tallies[hypothesis, value, paths, 0] + paths + 1
            )
            trials = tallies[hypothesis, value, path, 0] + PRIOR_TRIALS
            chance = (tallies[hypothesis, value, path, 1] + PRIOR_TRIALS * pooled) / trials
            chances[hypothesis, path] = chance
            mean += weights[hypothesis] * chance
            square += weights[hypothesis] * chance * (chance + (1 - chance) / (trials + 1))
        attack[path], variance[path] = mean, max(square - mean * mean, 0.0)


@jitable
def record_attack(forecast: Forecast, path: int, attacked: bool) -> None:
    """Weigh and update the hypotheses by what happened on the path that was played."""
    weights, tallies, cues, _, _, chances, attack, _ = forecast
    evidence = attack[path] if attacked else 1 - attack[path]
    for hypothesis in range(len(weights)):
        likelihood = chances[hypothesis, path] if attacked else 1 - chances[hypothesis, path]
        weights[hypothesis] *= (1 - SWITCHING) * likelihood / evidence
        weights[hypothesis] += SWITCHING * PRIOR[hypothesis]
        value = cues[CUES[hypothesis], path]
        for row in (path, len(attack)):
            tallies[hypothesis, value, row, 0] += 1
            tallies[hypothesis, value, row, 1] += attacked
    _advance_cues(forecast, path, attacked)


@jitable
def forget_attacks(forecast: Forecast, slots: int) -> None:
    """Discount the tallies for the passing of this many slots."""
    tallies = forecast.tallies.reshape(len(MEMORIES), -1)
    for hypothesis in range(len(MEMORIES)):
        kept = math.exp(-slots / MEMORIES[hypothesis])
        for entry in range(tallies.shape[1]):
            tallies[hypothesis, entry] = tallies[hypothesis, entry] * kept + TINY


@jitable
def _advance_cues(forecast: Forecast, path: int, attacked: bool) -> None:
    cues, usage, since_hit = forecast.cues, forecast.usage, forecast.since_hit
    favourite = 0
    for other in range(len(usage)):
        for lag in range(LAGS, 1, -1):
            cues[lag, other] = cues[lag - 1, other]
        cues[1, other] = other == path
        usage[other] = usage[other] * (1 - 1 / FAVOURITE_MEMORY) + (other == path) + TINY
        cues[FAVOURITE, other] = 0
        if usage[other] > usage[favourite]:
            favourite = other
        if other == path:
            since_hit[other] = cues[TIME_SINCE_HIT, other] = attacked
        elif since_hit[other]:
            since_hit[other] += 1
            value = cues[TIME_SINCE_HIT, other]
            if since_hit[other] == 1 << value and value + 1 < CUE_VALUES:
                cues[TIME_SINCE_HIT, other] += 1
    cues[FAVOURITE, favourite] = 1
