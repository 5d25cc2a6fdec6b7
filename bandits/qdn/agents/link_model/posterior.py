"""A Gaussian posterior over the links, from end-to-end outcomes alone.

A link with q channels works with probability 1 − exp(−q e^θ), and a factor 1 − exp(−e^φ) covers a
path's swaps: that is Eq. 1. So that the data can say that more channels help less, or harm, the
odds of success are then multiplied by exp(−κ Σ (q − 1)/Q), where Q is the most channels on the
path and κ is its crowding.
The parameters are laid out as θ for each link, then φ for each path, then κ for each path.
"""

import math
from typing import NamedTuple

import numpy as np

from bandits.experiments.compiling import jitable
from bandits.qdn.routes import Floats, Integers, Routes

# Prior standard deviations of θ, φ and κ: the part common to the network, and each one's own.
LINK_SPREAD = (1.6, 0.45)
SWAP_SPREAD = (0.3, 0.3)
CROWDING_SPREAD = (1.4, 0.3)
SWAP_CENTRE = 1.3  # Swaps succeed 97% of the time.
LONGEST_STEP, CLOSE_ENOUGH, MOST_STEPS = 0.7, 0.15, 8


class Posterior(NamedTuple):
    members: Integers
    """(path, place): the parameters of a path: θ of each hop, then φ, then κ."""
    hops: Integers
    most_channels: Floats
    prior_mean: Floats
    prior_precision: Floats
    mean: Floats
    covariance: Floats
    records: Integers
    """A row for each allocation tried: its path, trials, successes and channel counts."""
    record_count: Integers


PATH, TRIALS, SUCCESSES, COUNTS = range(4)


def new_posterior(routes: Routes, most_records: int) -> Posterior:
    links, paths = routes.links.max() + 1, routes.path_count
    members = np.pad(routes.links, [(0, 0), (0, 2)])
    members[np.arange(paths), routes.hops] = links + np.arange(paths)
    members[np.arange(paths), routes.hops + 1] = links + paths + np.arange(paths)
    kinds = np.repeat(range(3), [links, paths, paths])
    common, own = np.array([LINK_SPREAD, SWAP_SPREAD, CROWDING_SPREAD])[kinds].T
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
        np.zeros((most_records, COUNTS + routes.hops.max()), dtype=np.int64),
        np.zeros(1, dtype=np.int64),
    )


@jitable
def expected_pairs(log_rate: float, count: int) -> float:
    """Minus the logarithm of a link's failure rate, kept where its exponential is accurate."""
    return min(max(count * math.exp(log_rate), 1e-9), 25.0)


@jitable
def load(count: int, most_channels: float) -> float:
    return (count - 1) / most_channels


@jitable
def predict(posterior: Posterior, path: int, allocation: Integers, slopes: Floats) -> float:
    """Success at the posterior mode. Fills `slopes` with its logarithm's, by the path's members."""
    mean, members, hops = posterior.mean, posterior.members, posterior.hops[path]
    success, total_load = 1.0, 0.0
    for place in range(hops + 1):
        count = allocation[place] if place < hops else 1
        pairs = expected_pairs(mean[members[path, place]], count)
        works = -math.expm1(-pairs)
        success *= works
        slopes[place] = pairs * (1 - works) / works
        total_load += load(count, posterior.most_channels[path])
    success = max(success, 1e-100)
    slopes[hops + 1] = -total_load * (1 - success)
    failure = (1 - success) * math.exp(min(mean[members[path, hops + 1]] * total_load, 100.0))
    for place in range(hops + 2):
        slopes[place] *= failure / (success + failure) / (1 - success)
    return min(success / (success + failure), 1 - 1e-9)


@jitable
def relative_variance(posterior: Posterior, path: int, slopes: Floats) -> float:
    """The posterior variance of the logarithm of success, from the `slopes` of `predict`."""
    members, covariance = posterior.members, posterior.covariance
    size, variance = posterior.hops[path] + 2, 0.0
    for a in range(size):
        for b in range(size):
            variance += slopes[a] * covariance[members[path, a], members[path, b]] * slopes[b]
    return max(variance, 0.0)


@jitable
def record_for(posterior: Posterior, path: int, allocation: Integers) -> int:
    """The row that tallies this allocation, which is opened if there is none."""
    records, count = posterior.records, posterior.record_count[0]
    for row in range(count):
        same = records[row, PATH] == path
        for hop in range(len(allocation) if same else 0):
            same &= records[row, COUNTS + hop] == allocation[hop]
        if same:
            return row
    records[count, PATH] = path
    for hop in range(len(allocation)):
        records[count, COUNTS + hop] = allocation[hop]
    posterior.record_count[0] += 1
    return count


@jitable
def _score_and_information(posterior: Posterior) -> tuple[Floats, Floats]:
    records, members, size = posterior.records, posterior.members, len(posterior.mean)
    score, information = np.zeros(size), posterior.prior_precision.copy()
    for a in range(size):
        for b in range(size):
            score[a] += information[a, b] * (posterior.prior_mean[b] - posterior.mean[b])
    slopes = np.empty(members.shape[1])
    for row in range(posterior.record_count[0]):
        path, trials = records[row, PATH], records[row, TRIALS]
        success = predict(posterior, path, records[row, COUNTS:], slopes)
        surprise = (records[row, SUCCESSES] - trials * success) / (1 - success)
        weight = trials * success / (1 - success)
        for a in range(posterior.hops[path] + 2):
            score[members[path, a]] += surprise * slopes[a]
            for b in range(posterior.hops[path] + 2):
                information[members[path, a], members[path, b]] += weight * slopes[a] * slopes[b]
    return score, information


@jitable
def refit(posterior: Posterior) -> None:
    """Move to the mode given all records, by Fisher scoring, and take Laplace's covariance."""
    mean, covariance, size = posterior.mean, posterior.covariance, len(posterior.mean)
    for number in range(MOST_STEPS):
        score, information = _score_and_information(posterior)
        inverse = np.linalg.inv(information)
        step, longest = np.zeros(size), 0.0
        for a in range(size):
            for b in range(size):
                covariance[a, b] = inverse[b, a]
                step[a] += inverse[b, a] * score[b]
            longest = max(longest, abs(step[a]))
        # The allowed step shrinks, so that the iteration cannot swing about the mode.
        damping = min(1.0, LONGEST_STEP / (1 + number / 2) / max(longest, 1e-12))
        for a in range(size):
            mean[a] += damping * step[a]
        if longest < CLOSE_ENOUGH:
            return
