"""Choosing an allocation without listing them: a few candidates, each the best for one draw."""

import math
from typing import NamedTuple

import numpy as np

from bandits.experiments.compiling import jitable
from bandits.qdn.allocation import best_allocation
from bandits.qdn.link_model.posterior import (
    Posterior,
    expected_pairs,
    load,
    predict,
    relative_variance,
)
from bandits.qdn.routes import Floats, Integers

DRAWS = 4
DRAW_SCALE = 1.5
OPTIMISM = 0.25
NOISE_POOL = 4093  # A prime, so that the pool is never cut into the same draws twice.


class Noise(NamedTuple):
    """Standard normal numbers, and how many have been used."""

    pool: Floats
    cursor: Integers


def new_noise(rng: np.random.Generator) -> Noise:
    return Noise(rng.standard_normal(NOISE_POOL), np.zeros(1, dtype=np.int64))


@jitable
def most_promising(
    posterior: Posterior,
    path: int,
    capacities: tuple[Integers, Integers],
    present_success: float,
    observed: int,
    noise: Noise,
    allocation: Integers,
) -> float:
    """Of the best allocations at the mode and at a few draws, put the most promising in place.

    Returns how many trials the knowledge of that allocation is worth.
    """
    hops, (channels, qubits) = posterior.hops[path], capacities
    root, most = _covariance_root(posterior, path), posterior.most_channels[path]
    factors, candidate = np.empty((hops, int(most) + 1)), np.empty(hops, np.int64)
    drawn, slopes = np.empty(hops + 2), np.empty(hops + 2)
    best, best_known = -np.inf, 0.0
    for draw in range(DRAWS + 1):
        for a in range(hops + 2):
            drawn[a] = posterior.mean[posterior.members[path, a]]
            for b in range(a + 1 if draw else 0):
                drawn[a] += DRAW_SCALE * root[a, b] * noise.pool[(noise.cursor[0] + b) % NOISE_POOL]
        noise.cursor[0] += hops + 2
        # To first order, a factor on the odds is this one on the success, which splits by link.
        crowding = max(drawn[hops + 1], 0.0) * (1 - present_success)
        for hop in range(hops):
            for count in range(1, channels[hop] + 1):
                works = -math.expm1(-expected_pairs(drawn[hop], count))
                factors[hop, count] = works * math.exp(-crowding * load(count, most))
        best_allocation(factors, channels, qubits, candidate)
        success = predict(posterior, path, candidate, slopes)
        variance = relative_variance(posterior, path, slopes)
        known = (1 - success) / (success * variance + 1e-12)
        bonus = math.sqrt(OPTIMISM * variance * math.log(1 + observed / (known + 1)))
        promise = min(math.log(success) + bonus, 0.0)
        if promise > best:
            best, best_known = promise, known
            for hop in range(hops):
                allocation[hop] = candidate[hop]
    return best_known


@jitable
def _covariance_root(posterior: Posterior, path: int) -> Floats:
    members, size = posterior.members, posterior.hops[path] + 2
    block = np.empty((size, size))
    for a in range(size):
        for b in range(size):
            block[a, b] = posterior.covariance[members[path, a], members[path, b]]
    return np.linalg.cholesky(block)
