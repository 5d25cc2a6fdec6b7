"""The best allocation along a path, by dynamic programming in time hops × capacity."""

import numpy as np

from bandits.experiments.compiling import jitable
from bandits.qdn.routes import Floats, Integers


@jitable
def best_allocation(
    factors: Floats, channels: Integers, qubits: Integers, allocation: Integers
) -> float:
    """Fill `allocation` with the feasible q that maximises Π factors[hop, q[hop]]; return that.

    `channels` and `qubits` are those of one open path in one state. Of equals, the least q wins.
    """
    hops = len(allocation)
    # best[hop, q]: the largest product over links 0 to hop, with at most q on the last of them.
    best = np.empty((hops, factors.shape[1]))
    for hop in range(hops):
        best[hop, 0] = -1.0
        for count in range(1, channels[hop] + 1):
            before = best[hop - 1, min(channels[hop - 1], qubits[hop] - count)] if hop else 1.0
            best[hop, count] = max(best[hop, count - 1], before * factors[hop, count])
    count = channels[hops - 1]
    for hop in range(hops - 1, -1, -1):
        while count > 1 and best[hop, count - 1] == best[hop, count]:
            count -= 1
        allocation[hop] = count
        count = min(channels[hop - 1], qubits[hop] - count) if hop else 0
    return best[hops - 1, channels[hops - 1]]


@jitable
def path_success(factors: Floats, path: int, allocation: Integers) -> float:
    """Eq. 1, from a table of factors (path, hop, channels)."""
    success = 1.0
    for hop in range(len(allocation)):
        success *= factors[path, hop, allocation[hop]]
    return success
