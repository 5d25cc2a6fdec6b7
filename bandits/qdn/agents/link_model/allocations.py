"""The allocation to play on each path: the model proposes, and observed outcomes decide.

The arms of a path are a ladder of even splits, with at most 1, 2, 4, ... channels on a link, and
the model's proposals. The arm with the largest index is played. The index is the model's upper
confidence bound, clipped between a narrow and a wide upper bound that use the arm's own outcomes
alone. So a model that overrates an arm is overruled by the wide bound, and one that underrates a
step of the ladder is overruled by the narrow bound.
"""

import math
from typing import NamedTuple

import numpy as np

from bandits.qdn.agents.link_model.posterior import (
    Arms,
    Posterior,
    best_for_draw,
    equivalent_trials,
    new_posterior,
    predict,
    refit,
)
from bandits.qdn.routes import Floats, Integers, Mask, Routes
from quantumkinf.base.jit import jitable

#: Each step of the ladder allows this many times the channels of the step below.
LADDER_RATIO = 2.0
#: The proposals kept for a path in a state. A new one replaces the one that was played least.
PROPOSALS = 12
#: A proposal is the most promising of the best allocations at the mode and at this many draws.
DRAWS = 4

#: With n trials among t, a bound lies √(width × ln(t/n)) standard errors above its mean. The widths
#: were tuned: wider ones explore more, which costs reward where the model is right.
MODEL_WIDTH = 0.2
WIDE_WIDTH = 0.6
NARROW_WIDTH = 0.24
#: In the narrow bound, t is the trials that a step is due. The even split of each path and state is
#: due an equal share of all trials, and the smaller steps together at most this fraction.
LADDER_SHARE = 0.14
#: A step has the index 1 until it has failed this many times √due. As failures are forgotten, every
#: step is tried again now and then, and for as long as it succeeds.
LEAST_FAILURES = 0.2
#: A proposal keeps its place against the model only by a lower bound, √this standard errors below
#: its mean. The largest of a dozen noisy means would make a poor path look good.
PROPOSAL_DOUBT = 1.0

#: Outcomes are forgotten over this many times √horizon slots, the order that discounted UCB needs.
MEMORY = 40.0
#: An arm's rate has changed if the mean of about this many latest trials is that many standard
#: errors from its long-run mean.
RECENT_TRIALS = 40.0
CHANGE_SCORE = 4.5

#: A path gets a new proposal, after a new fit, when its trials have grown by this fraction.
GROWTH = 0.15
#: Fitting n parameters takes time n³, so fits are at least (n / this)² trials apart.
QUICK_FIT = 70


class Allocator(NamedTuple):
    """Arrays are by (state, path) unless they say otherwise."""

    routes: Routes
    posterior: Posterior
    arms: Arms
    ladder_arms: int
    """The first this many arms are the steps of the ladders, which states share."""
    choices: Integers
    """(state, path, choice): the arms of the ladder, largest first, then those of the proposals."""
    model_bounds: Floats
    """(arm,): the model's upper bounds, as of its latest fit."""
    recent: Floats
    """(arm, trials or successes), discounted over `RECENT_TRIALS` of the arm's own trials."""
    retrial: Floats
    """(arm, trials or successes) of an even split since `_retry_even_splits`."""
    memory: float
    best_arm: Integers
    best_index: Floats
    """Of the best arm; 0 for a closed path."""
    needs_index: Mask
    needs_proposal: Mask
    needs_prediction: Mask
    """(state,)."""
    observed: Floats
    """(path + 1,): the discounted trials of each path, and last of all paths together."""
    waiting: Floats
    """(path + 2,): trials until each path is due a proposal, all are, and a fit is allowed."""
    rng: np.random.Generator


def new_allocator(routes: Routes, horizon: int, rng: np.random.Generator) -> Allocator:
    steps = math.ceil(math.log(routes.channels.max(), LADDER_RATIO)) + 1
    ladders = [routes.even_split(math.ceil(LADDER_RATIO**step)) for step in range(steps)][::-1]
    shape, hops = routes.is_open.shape, routes.links.shape[1]
    choices = np.full((*shape, steps + PROPOSALS), -1)
    numbers: dict[tuple[int, ...], int] = {}
    open_paths = np.argwhere(routes.is_open)
    for state, path in open_paths.tolist():
        rows = dict.fromkeys((path, *ladder[state, path].tolist()) for ladder in ladders)
        choices[state, path, : len(rows)] = [numbers.setdefault(row, len(numbers)) for row in rows]
    table = np.zeros((len(numbers) + PROPOSALS * len(open_paths), 1 + hops), dtype=np.int64)
    table[: len(numbers)] = list(numbers)
    table[len(numbers) :, 0] = open_paths[:, 1].repeat(PROPOSALS)
    choices[routes.is_open, steps:] = np.arange(len(numbers), len(table)).reshape(-1, PROPOSALS)
    return Allocator(
        routes,
        new_posterior(routes),
        Arms(table[:, 0].copy(), table[:, 1:].copy(), *np.zeros((2, len(table)))),
        len(numbers),
        choices,
        model_bounds=np.zeros(len(table)),
        recent=np.zeros((len(table), 2)),
        retrial=np.full((len(table), 2), RECENT_TRIALS),
        memory=MEMORY * math.sqrt(horizon),
        best_arm=np.zeros(shape, dtype=np.int64),
        best_index=np.zeros(shape),
        needs_index=np.ones(shape, dtype=bool),
        needs_proposal=np.ones(shape, dtype=bool),
        needs_prediction=np.ones(routes.state_count, dtype=bool),
        observed=np.zeros(routes.path_count + 1),
        waiting=np.ones(routes.path_count + 2),
        rng=rng,
    )


@jitable
def upper_bound(mean: float, trials: float, score_squared: float) -> float:
    """Wilson's bound: the rate of which `mean` is √`score_squared` standard errors short."""
    if score_squared <= 0:
        return mean
    spread = math.sqrt(score_squared * (trials * mean * (1 - mean) + score_squared / 4))
    return min((trials * mean + score_squared / 2 + spread) / (trials + score_squared), 1.0)


@jitable
def _model_bound(posterior: Posterior, path: int, allocation: Integers, total: float) -> float:
    slopes = np.empty(posterior.members.shape[1])
    success = predict(posterior, path, allocation, slopes)
    trials = equivalent_trials(posterior, path, success, slopes)
    return upper_bound(success, trials, MODEL_WIDTH * math.log(1 + total / (trials + 1)))


@jitable
def clipped_index(model: float, mean: float, trials: float, total: float, due: float) -> float:
    """The `model`'s bound for an arm, clipped between the narrow and the wide bound.

    `total` counts the trials of all arms. The narrow bound is the mean once `due` trials are made.
    A proposal is due none, and has a lower bound in that place.
    """
    if due > 1 and trials * (1 - mean) < LEAST_FAILURES * math.sqrt(due):
        return 1.0
    narrow = mean
    if due > trials + 1:
        narrow = upper_bound(mean, trials, NARROW_WIDTH * math.log(due / (trials + 1)))
    elif due == 0 and trials > 0:
        narrow = 1 - upper_bound(1 - mean, trials, PROPOSAL_DOUBT)
    if model <= narrow:
        return narrow
    return min(model, upper_bound(mean, trials, WIDE_WIDTH * math.log(1 + total / (trials + 1))))


@jitable
def rank_arms(allocator: Allocator, state: int) -> None:
    """Bring `best_arm` and `best_index` of this state up to date."""
    if allocator.needs_prediction[state]:
        _consult_model(allocator, state)
    choices, (_, allocations, trials, successes) = allocator.choices, allocator.arms
    total = allocator.observed[-1] + 1
    for path in range(choices.shape[1]):
        if not allocator.needs_index[state, path]:
            continue
        allocator.needs_index[state, path], best = False, 0.0
        for choice in range(choices.shape[2]):
            arm = choices[state, path, choice]
            if arm < 0 or allocations[arm, 0] == 0:
                continue
            mean = min(successes[arm] / trials[arm], 1.0) if trials[arm] > 0 else 0.0
            due = 0.0
            if choice == 0:
                due = total / allocator.best_index.size
            elif arm < allocator.ladder_arms:
                due = LADDER_SHARE * total / allocator.ladder_arms
            index = clipped_index(allocator.model_bounds[arm], mean, trials[arm], total, due)
            if index > best:
                best, allocator.best_arm[state, path] = index, arm
        allocator.best_index[state, path] = best
        even, retrial = choices[state, path, 0], allocator.retrial
        is_retried = even >= 0 and retrial[even, 0] < RECENT_TRIALS
        if is_retried and retrial[even, 1] >= best * retrial[even, 0]:
            allocator.best_arm[state, path] = even


@jitable
def observe(allocator: Allocator, arm: int, success: bool) -> None:
    """Tally an unattacked slot. The model is fitted again only when a proposal falls due."""
    arms, waiting, observed = allocator.arms, allocator.waiting, allocator.observed
    path, paths = arms.paths[arm], len(observed) - 1
    arms.trials[arm] += 1
    arms.successes[arm] += success
    allocator.retrial[arm, 0] += 1
    allocator.retrial[arm, 1] += success
    for counter in (path, paths):
        observed[counter] += 1
        waiting[counter] -= 1
    waiting[-1] -= 1
    _watch_for_change(allocator, arm, success)
    for state in range(len(allocator.best_index)):
        allocator.needs_index[state, path] = True
    if waiting[path] > 0 or waiting[-1] > 0:
        return
    _retry_even_splits(allocator, path, arm)
    refit(allocator.posterior, arms)
    waiting[-1] = len(allocator.posterior.mean) ** 2 // QUICK_FIT**2
    # What other paths taught about shared links reaches an idle path as all the data double.
    everywhere = waiting[paths] <= 0
    if everywhere:
        waiting[paths] = observed[paths]
    for other in range(paths):
        due = waiting[other] <= 0
        if due:
            waiting[other] = GROWTH * observed[other]
        for state in range(len(allocator.best_index)):
            allocator.needs_prediction[state] = True
            allocator.needs_proposal[state, other] |= everywhere or due


@jitable
def forget(allocator: Allocator, slots: int) -> None:
    """Discount all outcomes for the passing of this many slots."""
    kept = math.exp(-slots / allocator.memory)
    for tally in (allocator.arms.trials, allocator.arms.successes, allocator.observed):
        tally *= kept
    allocator.needs_index.fill(True)


@jitable
def _retry_even_splits(allocator: Allocator, path: int, played: int) -> None:
    """Try again each even split that has lost its place to an arm with fewer trials.

    Old failures of the even split, beside new successes of a smaller allocation, look like
    crosstalk. They may also mean that a link was repaired, and only new trials can tell. The even
    split is played for as long as those match the path's best index.
    """
    trials = allocator.arms.trials
    for even in allocator.choices[:, path, 0]:
        if even >= 0 and trials[even] > trials[played]:
            allocator.retrial[even, 0] = allocator.retrial[even, 1] = 0.0


@jitable
def _watch_for_change(allocator: Allocator, arm: int, success: bool) -> None:
    """If the arm's rate has changed, keep only about its latest trials on the whole path."""
    arms, recent = allocator.arms, allocator.recent
    recent[arm, 0] = trials = recent[arm, 0] * (1 - 1 / RECENT_TRIALS) + 1
    recent[arm, 1] = recent[arm, 1] * (1 - 1 / RECENT_TRIALS) + success
    mean = arms.successes[arm] / arms.trials[arm]
    # The sum of the squared weights is about half the sum of the weights. The added 1 stands for
    # the skew of a count that is small.
    variance = trials / 2 * mean * (1 - mean) + 1
    if (recent[arm, 1] - trials * mean) ** 2 < CHANGE_SCORE**2 * variance:
        return
    path = arms.paths[arm]
    for other in range(len(arms.paths)):
        if arms.paths[other] == path and other != arm:
            arms.trials[other] = arms.successes[other] = recent[other, 0] = recent[other, 1] = 0.0
    arms.trials[arm], arms.successes[arm] = trials, recent[arm, 1]
    allocator.observed[path], allocator.waiting[path] = trials, 0.0


@jitable
def _consult_model(allocator: Allocator, state: int) -> None:
    """Add the proposals that are due, and predict every arm of this state."""
    posterior, allocations = allocator.posterior, allocator.arms.allocations
    total = allocator.observed[-1] + 1
    for path in range(len(posterior.hops)):
        if allocator.needs_proposal[state, path] and allocator.routes.is_open[state, path]:
            _add_arm(allocator, state, path, _proposal(allocator, state, path, total))
        for arm in allocator.choices[state, path]:
            if arm >= 0 and allocations[arm, 0] > 0:
                allocator.model_bounds[arm] = _model_bound(posterior, path, allocations[arm], total)
        allocator.needs_proposal[state, path], allocator.needs_index[state, path] = False, True
    allocator.needs_prediction[state] = False


@jitable
def _proposal(allocator: Allocator, state: int, path: int, total: float) -> Integers:
    """Of the best allocations at the mode and at a few draws, the one with the largest bound."""
    posterior, best, best_bound = allocator.posterior, np.empty(0, np.int64), -1.0
    for number in range(DRAWS + 1):
        spread = 1.0 if number else 0.0
        candidate = best_for_draw(posterior, allocator.routes, state, path, spread, allocator.rng)
        bound = _model_bound(posterior, path, candidate, total)
        if bound > best_bound:
            best, best_bound = candidate, bound
    return best


@jitable
def _add_arm(allocator: Allocator, state: int, path: int, allocation: Integers) -> None:
    """Make `allocation` an arm of this path and state, unless it is one already."""
    arms, choices = allocator.arms, allocator.choices[state, path]
    spare = choices[-1]
    for arm in choices:
        if arm < 0:
            continue
        same = True
        for hop in range(len(allocation)):
            same &= arms.allocations[arm, hop] == allocation[hop]
        if same:
            return
        if arm >= allocator.ladder_arms and arms.trials[arm] < arms.trials[spare]:
            spare = arm
    for hop in range(len(allocation)):
        arms.allocations[spare, hop] = allocation[hop]
    arms.trials[spare] = arms.successes[spare] = 0.0
    allocator.recent[spare, 0] = allocator.recent[spare, 1] = 0.0
