"""The law behind which the agent hides: near the maximin law, and tilted by what pays.

Against an attacker who knows a player's law, the best is the maximin law, under which every path
in use is worth the same to attack. `values` are the paths' success rates, and 0 for closed ones.
"""

import math

from bandits.experiments.compiling import jitable
from bandits.qdn.routes import Floats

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
