"""The allocation to use on each path, revised whenever that path's data have grown enough."""

import math
from typing import NamedTuple

import numpy as np

from bandits.experiments.compiling import jitable
from bandits.qdn.allocation import best_allocation
from bandits.qdn.link_model.posterior import (
    SUCCESSES,
    TRIALS,
    Posterior,
    expected_pairs,
    load,
    new_posterior,
    predict,
    refit,
    relative_variance,
)
from bandits.qdn.routes import Floats, Integers, Routes

GROWTH = 1.15
DRAWS = 4
DRAW_SCALE = 1.5
OPTIMISM = 1.0
NOISE_POOL = 4093  # A prime, so that the pool is never cut into the same draws twice.


class Planner(NamedTuple):
    """Arrays are (state, path) unless they say otherwise."""

    routes: Routes
    posterior: Posterior
    allocations: Integers
    """(state, path, hop)."""
    rows: Integers
    """The record of each planned allocation; −1 until it is played."""
    success: Floats
    variance: Floats
    """Of the logarithm of `success`."""
    outdated: np.ndarray
    """Whether the allocation is to be planned again."""
    appraised: np.ndarray
    """(state,): whether `success` and `variance` follow from the present posterior."""
    waiting: Integers
    """(path + 1,): observations until each path is planned again, and until all are."""
    observed: Integers
    """(path + 1,): observations so far."""
    noise: Floats
    cursor: Integers


def new_planner(routes: Routes, horizon: int, rng: np.random.Generator) -> Planner:
    shape = routes.is_open.shape
    revisions = 2 * math.ceil(math.log(horizon + 1, GROWTH)) + 16
    return Planner(
        routes,
        new_posterior(routes, most_records=min(horizon, revisions * routes.is_open.size)),
        allocations=np.ones(routes.channels.shape, dtype=np.int64),
        rows=np.full(shape, -1),
        success=np.zeros(shape),
        variance=np.zeros(shape),
        outdated=np.ones(shape, dtype=bool),
        appraised=np.zeros(routes.state_count, dtype=bool),
        waiting=np.ones(routes.path_count + 1, dtype=np.int64),
        observed=np.zeros(routes.path_count + 1, dtype=np.int64),
        noise=rng.standard_normal(NOISE_POOL),
        cursor=np.zeros(1, dtype=np.int64),
    )


@jitable
def observe(planner: Planner, row: int, path: int, success: bool) -> None:
    """Tally an unattacked slot. The posterior is fitted again only when a plan falls due."""
    records, waiting, observed = planner.posterior.records, planner.waiting, planner.observed
    records[row, TRIALS] += 1
    records[row, SUCCESSES] += success
    for counter in (path, len(waiting) - 1):
        observed[counter] += 1
        waiting[counter] -= 1
    if waiting[path] > 0:
        return
    refit(planner.posterior)
    waiting[path] = math.ceil((GROWTH - 1) * observed[path])
    # What other paths taught about shared links reaches an idle path as all the data double.
    everywhere = waiting[-1] <= 0
    if everywhere:
        waiting[-1] = observed[-1]
    for state in range(len(planner.appraised)):
        planner.appraised[state] = False
        for other in range(len(waiting) - 1):
            planner.outdated[state, other] |= everywhere or other == path


@jitable
def appraise(planner: Planner, state: int) -> None:
    """Bring the allocations, `success` and `variance` of this state up to date."""
    posterior = planner.posterior
    slopes = np.empty(posterior.members.shape[1])
    for path in range(len(posterior.hops)):
        if planner.routes.is_open[state, path]:
            if planner.outdated[state, path]:
                _plan(planner, state, path, slopes)
                planner.outdated[state, path], planner.rows[state, path] = False, -1
            allocation = planner.allocations[state, path]
            planner.success[state, path] = predict(posterior, path, allocation, slopes)
            planner.variance[state, path] = relative_variance(posterior, path, slopes)
    planner.appraised[state] = True


@jitable
def _plan(planner: Planner, state: int, path: int, slopes: Floats) -> None:
    """Of the best allocations at the mode and at a few posterior draws, take the most promising."""
    posterior, hops = planner.posterior, planner.posterior.hops[path]
    channels, qubits = planner.routes.channels[state, path], planner.routes.qubits[state, path]
    root = _covariance_root(posterior, path)
    factors = np.empty((hops, int(posterior.most_channels[path]) + 1))
    drawn, candidate, best = np.empty(hops + 2), np.empty(hops, np.int64), -np.inf
    for draw in range(DRAWS + 1):
        for a in range(hops + 2):
            drawn[a] = posterior.mean[posterior.members[path, a]]
            for b in range(a + 1 if draw else 0):
                normal = planner.noise[(planner.cursor[0] + b) % NOISE_POOL]
                drawn[a] += DRAW_SCALE * root[a, b] * normal
        planner.cursor[0] += hops + 2
        crowding = max(drawn[hops + 1], 0.0)
        for hop in range(hops):
            for count in range(1, channels[hop] + 1):
                factors[hop, count] = -math.expm1(-expected_pairs(drawn[hop], count)) * math.exp(
                    -crowding * load(count, posterior.most_channels[path])
                )
        best_allocation(factors, channels, qubits, candidate)
        promise = math.log(predict(posterior, path, candidate, slopes))
        promise += OPTIMISM * math.sqrt(relative_variance(posterior, path, slopes))
        if promise > best:
            best = promise
            for hop in range(hops):
                planner.allocations[state, path, hop] = candidate[hop]


@jitable
def _covariance_root(posterior: Posterior, path: int) -> Floats:
    members, size = posterior.members, posterior.hops[path] + 2
    block = np.empty((size, size))
    for a in range(size):
        for b in range(size):
            block[a, b] = posterior.covariance[members[path, a], members[path, b]]
    return np.linalg.cholesky(block)
