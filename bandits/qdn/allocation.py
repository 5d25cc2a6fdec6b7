"""The best allocation along a path, by dynamic programming in time hops × capacity."""

import numpy as np

from bandits.qdn.routes import Floats, Integers, Routes
from quantumkinf.base.jit import compiled, jitable


@jitable
def best_allocation(
    factors: Floats, channels: Integers, qubits: Integers, allocation: Integers
) -> float:
    """Fill `allocation` with the feasible q that maximises Π factors[hop, q[hop]]; return that.

    `channels` and `qubits` are those of one open path in one state. Of equals, the q that comes
    first in dictionary order wins.
    """
    hops = len(allocation)
    # best[hop, q]: the largest product over the links from hop on, with at most q on the first.
    best = np.empty((hops, factors.shape[1]))
    for hop in range(hops - 1, -1, -1):
        best[hop, 0] = -1.0
        for count in range(1, channels[hop] + 1):
            rest = 1.0
            if hop + 1 < hops:
                rest = best[hop + 1, min(channels[hop + 1], qubits[hop + 1] - count)]
            best[hop, count] = max(best[hop, count - 1], factors[hop, count] * rest)
    previous = 0
    for hop in range(hops):
        count = min(channels[hop], qubits[hop] - previous)
        while count > 1 and best[hop, count - 1] == best[hop, count]:
            count -= 1
        allocation[hop] = previous = count
    return best[0, channels[0]]


@compiled
def fill_best_allocations(factors: Floats, routes: Routes, best: Integers, success: Floats) -> None:
    """Fill `best` (period, state, path, hop) and its `success`, for every open path."""
    for period in range(len(factors)):
        for state in range(len(routes.is_open)):
            for path in range(len(routes.hops)):
                if routes.is_open[state, path]:
                    allocation = best[period, state, path, : routes.hops[path]]
                    channels, qubits = routes.channels[state, path], routes.qubits[state, path]
                    best_allocation(factors[period, path], channels, qubits, allocation)
                    success[period, state, path] = path_success(factors, period, path, allocation)


@jitable
def path_success(factors: Floats, period: int, path: int, allocation: Integers) -> float:
    """Eq. 1, from a table of factors (period, path, hop, channels)."""
    success = 1.0
    for hop in range(len(allocation)):
        success *= factors[period, path, hop, allocation[hop]]
    return success
