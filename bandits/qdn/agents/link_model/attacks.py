"""Forecasting attacks, and choosing paths at random when the forecast fails."""

import math
from typing import NamedTuple

import numpy as np

from bandits.experiments.compiling import jitable
from bandits.qdn.routes import Floats, Integers

# The chance that each path is attacked in the coming slot: a Bayesian mixture of theories.
#
# A theory splits the slots of each path in two by one cue, such as "this path was used two slots
# ago", counts the attacks on either side, and forgets at its own pace.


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


# Whether to trust the forecast, or to hide from the attacker behind a random choice.
#
# Each slot is scored by its advantage over the value that the maximin law guarantees. Trusting
# spends a credit whenever it does worse than hiding, and earns it back when it does better. With no
# credit left the agent hides, until an allowance that keeps shrinking pays for another trial.


OPENING_SLOTS = 40
# Credit is counted in unattacked slots on the best path.
FIRST_CREDIT = 6.0
TRIAL_CREDIT = 3.0
MOST_CREDIT = 20.0
#: Slot number n of hiding adds this much over n.
ALLOWANCE = 2.2
HIDING_OPTIMISM = 0.3
HIDING_MEMORY = 3000.0
TRUSTING_MEMORY = 400.0

LEDGER = np.dtype(
    [
        ("hiding", np.bool_),
        ("credit", float),
        ("hiding_slots", float),
        ("hiding_advantage", float),
        ("trusting_slots", float),
        ("trusting_advantage", float),
    ],
    align=True,
)


def new_guard() -> np.ndarray:
    guard = np.zeros(1, LEDGER)
    guard["hiding"] = True
    return guard


@jitable
def settle(guard: np.ndarray, advantage: float, slot: int) -> None:
    """Score a slot, counted from 1, and decide whether to hide in the next."""
    ledger = guard[0]
    ledger["hiding_slots"] = max(ledger["hiding_slots"] * (1 - 1 / HIDING_MEMORY), 1e-3)
    if ledger["hiding"]:
        slots = ledger["hiding_slots"] = ledger["hiding_slots"] + 1
        ledger["hiding_advantage"] += (advantage - ledger["hiding_advantage"]) / slots
        lead = ledger["trusting_advantage"] - max(ledger["hiding_advantage"], 0.0)
        ledger["credit"] += ALLOWANCE / slots + max(lead, 0.0)
        if slot <= OPENING_SLOTS:
            ledger["credit"] = FIRST_CREDIT
        ledger["hiding"] = slot < OPENING_SLOTS or ledger["credit"] < TRIAL_CREDIT
    else:
        slots = ledger["trusting_slots"] = min(ledger["trusting_slots"] + 1, TRUSTING_MEMORY)
        ledger["trusting_advantage"] += (advantage - ledger["trusting_advantage"]) / slots
        # Hiding gets the benefit of the doubt, so it is tried again when little is known of it.
        rival = ledger["hiding_advantage"] + HIDING_OPTIMISM / math.sqrt(ledger["hiding_slots"])
        ledger["credit"] = min(ledger["credit"] + advantage - max(rival, 0.0), MOST_CREDIT)
        ledger["hiding"] = ledger["credit"] < 0


# The law behind which the agent hides: near the maximin law, and tilted by what pays.
#
# Against an attacker who knows a player's law, the best is the maximin law, under which every path
# in use is worth the same to attack. `values` are the paths' success rates, and 0 for closed ones.


#: A path worth v, less than the guaranteed g, keeps (v/g) to this power of its share.
FADING = 3.0
#: The part of the law that is never tilted, so that the agent cannot be lured into a habit.
UNTILTED = 0.36
TILT_RATE = 0.05
TILT_MEMORY = 1000.0
MOST_TILT = 100.0


@jitable
def maximin(values: Floats) -> tuple[float, int]:
    """The value that can be guaranteed against one attack, and how many paths that takes.

    It is (k − 1) / Σ 1/v over the k paths worth more than that, each played in proportion to 1/v.
    """
    value, used = 0.0, 0
    while True:  # The value only rises, so paths only drop out.
        count, total = 0, 0.0
        for path in range(len(values)):
            if values[path] > value:
                count += 1
                total += 1 / values[path]
        if count == used or (used and count < 2):
            return value, used
        value, used = max(value, (count - 1) / total), count


@jitable
def hiding_law(tilts: Floats, values: Floats, law: Floats) -> None:
    """Fill in `law`; `tilts` are the logarithms of exponential weights on the paths."""
    guaranteed = maximin(values)[0]
    even = tilted = 0.0
    for path in range(len(values)):
        law[path] = _share(values[path], guaranteed)
        even += law[path]
        tilted += law[path] * _weight(tilts[path], values[path])
    for path in range(len(values)):
        law[path] *= UNTILTED / even + (1 - UNTILTED) * _weight(tilts[path], values[path]) / tilted


@jitable
def _share(value: float, guaranteed: float) -> float:
    return (value / guaranteed) ** FADING if value < guaranteed else 1.0 * (value > 0)


@jitable
def _weight(tilt: float, value: float) -> float:
    return math.exp(min(max(tilt, -MOST_TILT), MOST_TILT)) / value if value > 0 else 0.0


@jitable
def tilt(tilts: Floats, values: Floats, law: Floats, path: int, attacked: bool) -> None:
    """EXP3 on the attacks alone, as the values are known; what was learnt fades."""
    rate, earned = TILT_RATE / maximin(values)[1], 0.0
    for other in range(len(values)):
        earned += law[other] * values[other]
    for other in range(len(values)):
        gain = values[other] - earned if values[other] > 0 else 0.0
        tilts[other] += rate * gain - tilts[other] / TILT_MEMORY
    if attacked:
        tilts[path] -= rate * values[path] / (law[path] + rate / 10)
