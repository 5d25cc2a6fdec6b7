"""The allocation to use on each path, revised whenever that path's data have grown enough."""

import math
from typing import NamedTuple

import numpy as np

from bandits.experiments.compiling import jitable
from bandits.qdn.agents.link_model.posterior import (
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
from bandits.qdn.allocation import best_allocation
from bandits.qdn.routes import Floats, Integers, Routes

# Choosing an allocation without listing them: a few candidates, each the best for one draw.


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


# Now and then, far fewer channels than the model wants.
#
# A path that fails often may have weak links, or suffer from crowding. The posterior settles on one
# explanation and sees no reason to try the other, so a few slots test it whatever the model says.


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


#: A path is planned again when its observations have grown by a fraction between these.
LEAST_GROWTH, MOST_GROWTH = 0.02, 0.15
PATIENCE = 0.5
#: Fitting n parameters takes time n³, so it waits for (n / this)² observations.
QUICK_FIT = 70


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
    """(path + 2,): observations until each path is planned again, all are, and a fit is allowed."""
    observed: Integers
    """(path + 1,): observations so far, on each path and in all."""
    noise: Noise


def new_planner(routes: Routes, horizon: int, rng: np.random.Generator) -> Planner:
    shape = routes.is_open.shape
    revisions = math.ceil(math.log(horizon + 1, 1 + LEAST_GROWTH) + math.log2(horizon)) + 16
    records = revisions * routes.is_open.size + most_probes(horizon) * routes.path_count
    return Planner(
        routes,
        new_posterior(routes, most_records=min(horizon, records)),
        allocations=np.ones(routes.channels.shape, dtype=np.int64),
        rows=np.full(shape, -1),
        success=np.zeros(shape),
        variance=np.zeros(shape),
        outdated=np.ones(shape, dtype=bool),
        appraised=np.zeros(routes.state_count, dtype=bool),
        waiting=np.ones(routes.path_count + 2, dtype=np.int64),
        observed=np.zeros(routes.path_count + 1, dtype=np.int64),
        noise=new_noise(rng),
    )


@jitable
def observe(planner: Planner, row: int, path: int, success: bool) -> None:
    """Tally an unattacked slot. The posterior is fitted again only when a plan falls due."""
    records, waiting, observed = planner.posterior.records, planner.waiting, planner.observed
    records[row, TRIALS] += 1
    records[row, SUCCESSES] += success
    paths = len(observed) - 1
    for counter in (path, paths):
        observed[counter] += 1
        waiting[counter] -= 1
    waiting[-1] -= 1
    if waiting[path] > 0 or waiting[-1] > 0:
        return
    refit(planner.posterior)
    waiting[-1] = len(planner.posterior.mean) ** 2 // QUICK_FIT**2
    # What other paths taught about shared links reaches an idle path as all the data double.
    everywhere = waiting[paths] <= 0
    if everywhere:
        waiting[paths] = observed[paths]
    for other in range(paths):
        due = waiting[other] <= 0
        if due:
            waiting[other] = math.ceil(MOST_GROWTH * observed[other])
        for state in range(len(planner.appraised)):
            planner.appraised[state] = False
            planner.outdated[state, other] |= everywhere or due


@jitable
def appraise(planner: Planner, state: int) -> None:
    """Bring the allocations, `success` and `variance` of this state up to date."""
    posterior = planner.posterior
    slopes = np.empty(posterior.members.shape[1])
    for path in range(len(posterior.hops)):
        if planner.routes.is_open[state, path]:
            if planner.outdated[state, path]:
                _plan(planner, state, path)
            allocation = planner.allocations[state, path]
            planner.success[state, path] = predict(posterior, path, allocation, slopes)
            planner.variance[state, path] = relative_variance(posterior, path, slopes)
    planner.appraised[state] = True


@jitable
def _plan(planner: Planner, state: int, path: int) -> None:
    observed, routes = planner.observed[path], planner.routes
    known = most_promising(
        planner.posterior,
        path,
        (routes.channels[state, path], routes.qubits[state, path]),
        planner.success[state, path],
        observed,
        planner.noise,
        planner.allocations[state, path],
    )
    # An allocation of which little is known teaches quickly, so it is reviewed sooner.
    patience = max(PATIENCE * min(known, observed), LEAST_GROWTH * observed, 1.0)
    planner.waiting[path] = min(planner.waiting[path], math.ceil(patience))
    planner.outdated[state, path], planner.rows[state, path] = False, -1
