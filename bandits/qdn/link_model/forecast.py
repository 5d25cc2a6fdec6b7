"""The chance that each path is attacked in the coming slot: a Bayesian mixture of theories.

A theory splits the slots of each path in two by one cue, such as "this path was used two slots
ago", counts the attacks on either side, and forgets at its own pace.
"""

from typing import NamedTuple

import numpy as np

from bandits.experiments.compiling import jitable
from bandits.qdn.routes import Floats, Integers

LAGS = 4
# Cues 1 to LAGS are "used that many slots ago".
NO_CUE, HIT_LAST_TIME, FAVOURITE = 0, LAGS + 1, LAGS + 2
FAVOURITE_MEMORY = 20

# Each theory's cue, memory in slots, and prior weight.
_THEORIES = [
    (NO_CUE, np.inf, 1.0),
    (NO_CUE, 1000, 0.05),
    (NO_CUE, 150, 0.02),
    (NO_CUE, 20, 0.01),
    *((lag, 2000, 0.02 / lag) for lag in range(1, LAGS + 1)),
    (HIT_LAST_TIME, 2000, 0.01),
    (FAVOURITE, 2000, 0.01),
]
CUES = np.array([cue for cue, _, _ in _THEORIES])
RETAINED = np.array([1 - 1 / memory for _, memory, _ in _THEORIES])
PRIOR = np.array([weight for _, _, weight in _THEORIES]) / sum(row[2] for row in _THEORIES)
SWITCHING = 1e-3  # The chance in each slot that the attacker takes up another theory.
PRIOR_TRIALS = 3.0


class Forecast(NamedTuple):
    weights: Floats
    """(theory,)."""
    tallies: Floats
    """(theory, cue is on, path, trials or attacks); an extra last path pools the others."""
    cues: Integers
    """(cue, path): 1 where it is on."""
    usage: Floats
    chances: Floats
    """(theory, path): each theory's forecast."""
    attack: Floats
    variance: Floats


def new_forecast(paths: int) -> Forecast:
    return Forecast(
        PRIOR.copy(),
        np.zeros((len(PRIOR), 2, paths + 1, 2)),
        np.zeros((FAVOURITE + 1, paths), dtype=np.int64),
        np.zeros(paths),
        np.zeros((len(PRIOR), paths)),
        np.zeros(paths),
        np.zeros(paths),
    )


@jitable
def foresee(forecast: Forecast) -> None:
    """Fill in `attack`, and the `variance` of that estimate."""
    weights, tallies, cues, _, chances, attack, variance = forecast
    paths = len(attack)
    for path in range(paths):
        mean = square = 0.0
        for theory in range(len(weights)):
            side = cues[CUES[theory], path]
            # A path starts from what is known of all paths, and they from one attack among them.
            pooled = (tallies[theory, side, paths, 1] + 1) / (
                tallies[theory, side, paths, 0] + paths + 1
            )
            trials = tallies[theory, side, path, 0] + PRIOR_TRIALS
            chance = (tallies[theory, side, path, 1] + PRIOR_TRIALS * pooled) / trials
            chances[theory, path] = chance
            mean += weights[theory] * chance
            square += weights[theory] * chance * (chance + (1 - chance) / (trials + 1))
        attack[path], variance[path] = mean, max(square - mean * mean, 0.0)


@jitable
def witness(forecast: Forecast, path: int, attacked: bool) -> None:
    """Weigh and teach the theories by what happened on the path that was played."""
    weights, tallies, cues, _, chances, attack, _ = forecast
    paths = len(attack)
    evidence = attack[path] if attacked else 1 - attack[path]
    for theory in range(len(weights)):
        likelihood = chances[theory, path] if attacked else 1 - chances[theory, path]
        weights[theory] *= (1 - SWITCHING) * likelihood / evidence
        weights[theory] += SWITCHING * PRIOR[theory]
        for side in range(2):
            for other in range(paths + 1):
                for column in range(2):
                    # The constant keeps a tally from decaying into slow subnormal numbers.
                    kept = tallies[theory, side, other, column] * RETAINED[theory]
                    tallies[theory, side, other, column] = kept + 1e-100
        side = cues[CUES[theory], path]
        for row in (path, paths):
            tallies[theory, side, row, 0] += 1
            tallies[theory, side, row, 1] += attacked
    _advance_cues(cues, forecast.usage, path, attacked)


@jitable
def _advance_cues(cues: Integers, usage: Floats, path: int, attacked: bool) -> None:
    favourite = 0
    for other in range(len(usage)):
        for lag in range(LAGS, 1, -1):
            cues[lag, other] = cues[lag - 1, other]
        cues[1, other] = other == path
        usage[other] = usage[other] * (1 - 1 / FAVOURITE_MEMORY) + (other == path) + 1e-100
        cues[FAVOURITE, other] = 0
        if usage[other] > usage[favourite]:
            favourite = other
    cues[FAVOURITE, favourite] = 1
    cues[HIT_LAST_TIME, path] = attacked
