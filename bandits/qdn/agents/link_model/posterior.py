"""The model of the links: a Gaussian posterior, fitted to end-to-end outcomes alone.

A link with q channels works with the probability 1 − exp(−q exp(θ − κ (q − 1))), and a factor
1 − exp(−e^φ) covers a path's swaps. With κ = 0 that is Eq. 1. The path's crosstalk is
κ = CROSSTALK_UNIT × sinh(u) / Q, where Q is the most channels on any of its links, so that a
Gaussian prior on u expects little crosstalk and still allows a great deal.

The parameters are laid out as θ for each link, then φ for each path, then u for each path.
"""

import math
from typing import NamedTuple

import numpy as np

from bandits.qdn.allocation import best_allocation
from bandits.qdn.routes import Floats, Integers, Routes
from quantumkinf.base.jit import jitable

#: Prior standard deviations of θ, φ and u: the part common to the network, and each one's own.
LINK_SPREAD = (1.6, 0.35)
SWAP_SPREAD = (0.3, 0.3)
CROSSTALK_SPREAD = (1.6, 0.3)
#: The prior mean of φ, at which swaps succeed 97% of the time.
SWAP_CENTRE = 1.3
CROSSTALK_UNIT = 0.35
#: Fisher scoring moves no parameter further than the first number in one step. It stops below the
#: second, or after the third number of steps, since the next fit continues from where it stopped.
LONGEST_STEP, CLOSE_ENOUGH, MOST_STEPS = 0.7, 0.15, 8


class Arms(NamedTuple):
    """Pairs of a path and an allocation, with their discounted outcomes in unattacked slots."""

    paths: Integers
    allocations: Integers
    """(arm, hop), padded with zeros."""
    trials: Floats
    successes: Floats


class Posterior(NamedTuple):
    members: Integers
    """(path, place): the parameters of a path: θ of each hop, then φ, then u."""
    hops: Integers
    most_channels: Floats
    prior_mean: Floats
    prior_precision: Floats
    mean: Floats
    covariance: Floats


def new_posterior(routes: Routes) -> Posterior:
    links, paths = int(routes.links.max()) + 1, routes.path_count
    members = np.pad(routes.links, [(0, 0), (0, 2)])
    members[np.arange(paths), routes.hops] = links + np.arange(paths)
    members[np.arange(paths), routes.hops + 1] = links + paths + np.arange(paths)
    kinds = np.repeat([0, 1, 2], [links, paths, paths])
    common, own = np.array([LINK_SPREAD, SWAP_SPREAD, CROSSTALK_SPREAD])[kinds].T
    covariance = np.diag(own**2) + (kinds[:, None] == kinds) * common**2
    # Centred on a network built so that half its usual channels give two pairs a slot.
    link_centre = math.log(4 / routes.channels[routes.channels > 0].mean())
    mean = np.array([link_centre, SWAP_CENTRE, 0.0])[kinds]
    return Posterior(
        members,
        routes.hops,
        routes.channels.max(axis=(0, 2)).clip(min=1).astype(float),
        mean,
        np.ascontiguousarray(np.linalg.inv(covariance)),
        mean.copy(),
        covariance,
    )


@jitable
def _expected_pairs(log_rate: float, crosstalk: float, count: int) -> float:
    """Minus the logarithm of a link's failure rate, kept where its exponential is accurate."""
    return min(max(count * math.exp(log_rate - crosstalk * (count - 1)), 1e-9), 25.0)


@jitable
def predict(posterior: Posterior, path: int, allocation: Integers, slopes: Floats) -> float:
    """The success at the posterior mode.

    Fills `slopes` with the derivatives of its logarithm by the path's parameters.
    """
    mean, members, hops = posterior.mean, posterior.members, posterior.hops[path]
    unit, u = CROSSTALK_UNIT / posterior.most_channels[path], mean[members[path, hops + 1]]
    crosstalk, success, by_crosstalk = unit * math.sinh(u), 1.0, 0.0
    for place in range(hops + 1):
        count = allocation[place] if place < hops else 1
        pairs = _expected_pairs(mean[members[path, place]], crosstalk, count)
        works = -math.expm1(-pairs)
        success *= works
        slopes[place] = pairs * (1 - works) / works
        by_crosstalk -= slopes[place] * (count - 1)
    slopes[hops + 1] = by_crosstalk * unit * math.cosh(u)
    return min(max(success, 1e-100), 1 - 1e-9)


@jitable
def equivalent_trials(posterior: Posterior, path: int, success: float, slopes: Floats) -> float:
    """How many trials would give the posterior's precision, for what `predict` has returned."""
    members, covariance = posterior.members, posterior.covariance
    size, log_variance = posterior.hops[path] + 2, 0.0
    for a in range(size):
        for b in range(size):
            log_variance += slopes[a] * covariance[members[path, a], members[path, b]] * slopes[b]
    return (1 - success) / (success * max(log_variance, 0.0) + 1e-12)


@jitable
def best_for_draw(
    posterior: Posterior,
    routes: Routes,
    state: int,
    path: int,
    spread: float,
    rng: np.random.Generator,
) -> Integers:
    """The best allocation for parameters drawn with `spread` times the posterior's deviations."""
    members, hops = posterior.members[path], posterior.hops[path]
    block, drawn = np.empty((hops + 2, hops + 2)), np.empty(hops + 2)
    for a in range(hops + 2):
        drawn[a] = posterior.mean[members[a]]
        for b in range(hops + 2):
            block[a, b] = posterior.covariance[members[a], members[b]]
    root = np.linalg.cholesky(block)
    for b in range(hops + 2):
        normal = spread * rng.standard_normal()
        for a in range(b, hops + 2):
            drawn[a] += root[a, b] * normal
    channels, most = routes.channels[state, path], posterior.most_channels[path]
    crosstalk = CROSSTALK_UNIT / most * math.sinh(drawn[hops + 1])
    factors, allocation = np.empty((hops, int(most) + 1)), np.empty(hops, np.int64)
    for hop in range(hops):
        for count in range(1, channels[hop] + 1):
            factors[hop, count] = -math.expm1(-_expected_pairs(drawn[hop], crosstalk, count))
    best_allocation(factors, channels, routes.qubits[state, path], allocation)
    return allocation


@jitable
def refit(posterior: Posterior, arms: Arms) -> None:
    """Move to the mode given all outcomes, by Fisher scoring, and take Laplace's covariance."""
    mean, covariance, size = posterior.mean, posterior.covariance, len(posterior.mean)
    for number in range(MOST_STEPS):
        score, information = _score_and_information(posterior, arms)
        inverse = np.linalg.inv(information)
        step, longest = np.zeros(size), 0.0
        for a in range(size):
            for b in range(size):
                covariance[a, b] = inverse[b, a]
                step[a] += inverse[b, a] * score[b]
            longest = max(longest, abs(step[a]))
        # The allowed step shrinks, so that the iteration cannot oscillate about the mode.
        damping = min(1.0, LONGEST_STEP / (1 + number / 2) / max(longest, 1e-12))
        for a in range(size):
            mean[a] += damping * step[a]
        if longest < CLOSE_ENOUGH:
            return


@jitable
def _score_and_information(posterior: Posterior, arms: Arms) -> tuple[Floats, Floats]:
    members, size = posterior.members, len(posterior.mean)
    score, information = np.zeros(size), posterior.prior_precision.copy()
    for a in range(size):
        for b in range(size):
            score[a] += information[a, b] * (posterior.prior_mean[b] - posterior.mean[b])
    slopes = np.empty(members.shape[1])
    for arm in range(len(arms.paths)):
        path, trials = arms.paths[arm], arms.trials[arm]
        if trials == 0:
            continue
        success = predict(posterior, path, arms.allocations[arm], slopes)
        residual = (arms.successes[arm] - trials * success) / (1 - success)
        weight = trials * success / (1 - success)
        for a in range(posterior.hops[path] + 2):
            score[members[path, a]] += residual * slopes[a]
            for b in range(posterior.hops[path] + 2):
                information[members[path, a], members[path, b]] += weight * slopes[a] * slopes[b]
    return score, information
