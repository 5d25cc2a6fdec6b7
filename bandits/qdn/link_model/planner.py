"""The allocation to use on each path, revised whenever that path's data have grown enough."""

import math
from typing import NamedTuple

import numpy as np

from bandits.experiments.compiling import jitable
from bandits.qdn.link_model.candidates import Noise, most_promising, new_noise
from bandits.qdn.link_model.posterior import (
    SUCCESSES,
    TRIALS,
    Posterior,
    new_posterior,
    predict,
    refit,
    relative_variance,
)
from bandits.qdn.link_model.probes import most_probes
from bandits.qdn.routes import Floats, Integers, Routes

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
