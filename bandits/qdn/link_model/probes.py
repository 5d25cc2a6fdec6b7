"""Now and then, far fewer channels than the model wants.

A path that fails often may have weak links, or suffer from crowding. The posterior settles on one
explanation and sees no reason to try the other, so a few slots test it whatever the model says.
"""

import math

import numpy as np

from bandits.experiments.compiling import jitable
from bandits.qdn.routes import Integers

#: In turn, a probe keeps these fractions of each link's channels past the first.
KEPT = (0.5, 0.2)


def most_probes(horizon: int) -> int:
    return math.ceil(math.sqrt(horizon))


@jitable
def is_due(probes: int, observed: int, success: float) -> bool:
    """A path that mostly succeeds has little to gain, and is hardly probed."""
    return probes + 1 <= (1 - success) ** 2 * math.sqrt(observed)


@jitable
def throttled(allocation: Integers, number: int) -> Integers:
    probe = np.empty(len(allocation), np.int64)
    for hop in range(len(allocation)):
        probe[hop] = 1 + round((allocation[hop] - 1) * KEPT[number % len(KEPT)])
    return probe
