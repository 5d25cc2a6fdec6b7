"""Thompson sampling: pull the arm whose draw from Dirichlet(prior + counts) has least mean loss.

Most draws have no effect on the choice. They are skipped by rejection sampling, which leaves the
law of the run unchanged.

Fix a `level`. An arm's draw *crosses* if it falls on the unlikely side of the level. Write the draw
as gamma variables G with shapes a = prior + counts, and let Y = Σ Gᵢ (level − lossᵢ). A crossing is
tilt · Y ≥ 0, for a tilt that is positive if the unlikely side is below the level, and negative if
it is above. With ωᵢ = 1 − tilt · (level − lossᵢ),

    P(dG) = Π ωᵢ^−aᵢ · exp(−tilt · Y) · Q(dG),

where Q divides each Gᵢ by ωᵢ. The product is Chernoff's bound on the probability of a crossing. So
in each round an arm is *tested* with a `chance` no less than that product. A test draws from Q, and
accepts a crossing with the remaining factor. The wait for a test is geometric. This is used twice.

- Streaks. Late in a run a level separates the leader from all its rivals. The leader is pulled
  until some arm is tested.
- Screening. Among many arms, only a few draw below a well chosen level in a given round, and the
  choice is among those.
"""

from dataclasses import dataclass
from math import exp, inf, log, log1p, sqrt
from typing import NamedTuple

import numpy as np

from bandits.spectral.policies.interface import (
    NO_ARM,
    BuiltInPolicy,
    Kernels,
    Setting,
    Streak,
    inlined,
    kernel,
    new_records,
    single_pull,
    totals,
)
from bandits.spectral.sampling import failures_before_success
from quantumkinf.base.conversion import as_reals
from quantumkinf.base.errors import InputError
from quantumkinf.base.linear_algebra import Array
from quantumkinf.solver.classical import solve_law

#: An arm's test has a `level`, a `tilt` and a `chance`. `draw` is its crossing, if it had one.
_TEST = ("level", "tilt", "chance", "draw")
#: `any_chance` is that of a test of this arm or a later one. `retry` is the number of pulls from
#: which a streak is worth planning again, and `exponent` sets the level of that streak.
_FIELDS = (*_TEST, "pulls", "any_chance", "retry", "exponent")
_NO_DRAW = -1.0
#: Above this chance of a test in each round, a streak or a screen costs more than it saves.
_MOST_CHANCE = 0.3
#: After a plan that failed, the leader's pulls must grow by this factor before the next.
_RETRY_GROWTH = 1.05
#: How far, in nats, the leader's Chernoff bound may rise during a streak.
_SLACK = 1.0
#: The leader's level and tilt are chosen as if its variance were at least this share of the largest
#: possible. Otherwise the chord in `_plan` would overstate every loss, and end each streak at once.
_LEAST_VARIANCE = 0.6
#: Arms are screened if there are at least this many.
_MANY_ARMS = 48
#: The level of the screen is the draw of this rank. About one round in 2^rank has no draw below it.
_SCREEN_RANK = 6
#: No streak needs to be longer than the longest horizon.
_LONGEST_STREAK = 2**40
#: With less prior weight than this in all, draws would often round to an eigenvalue and tie.
_LEAST_PRIOR = 0.25


class _State(NamedTuple):
    counts: Array  #: (arms, L)
    losses: Array  #: (L,)
    prior: Array  #: (L,)
    arms: Array  #: a record for each arm
    screen: Array  #: a test for each arm; empty if arms are not screened
    #: For each screened arm, the choice at which it is next tested, and last the choices so far.
    due: Array
    scratch: Array  #: (2, L)
    batch: int


@dataclass(frozen=True)
class Thompson(BuiltInPolicy):
    """Pull the arm of best mean under a draw from Dirichlet(prior + counts), named "thompson".

    Parameters
    ----------
    prior
        The Dirichlet prior's weight on every distinct eigenvalue, or a list with one weight for
        each, in ascending order of the eigenvalues. 1 is the uniform prior and 0.5 is Jeffreys'.

    Raises
    ------
    InputError
        If a weight is not positive. A run raises it if the list does not match the eigenvalues, or
        the weights sum to less than 0.25.

    Examples
    --------
    >>> from bandits import spectral
    >>> spectral.Thompson(prior=0.5).name
    'thompson(prior=0.5)'
    """

    base_name = "thompson"

    prior: float | tuple[float, ...] = 1.0

    def __post_init__(self) -> None:
        weights = as_reals(self.prior, "prior")[0]
        if weights.ndim > 1 or weights.min() <= 0:
            raise InputError(f"prior must be a positive number or a list of them, not {self.prior}")
        plain = tuple(weights.tolist()) if weights.ndim else float(weights)
        object.__setattr__(self, "prior", plain)

    def kernels(self) -> Kernels:
        return Kernels(select, update)

    def start(self, setting: Setting) -> _State:
        levels = len(setting.values)
        if isinstance(self.prior, tuple) and len(self.prior) != levels:
            raise InputError(
                f"prior has {len(self.prior)} weights, but effect has {levels} distinct eigenvalues"
            )
        prior = np.full(levels, self.prior)
        if prior.sum() < _LEAST_PRIOR:
            raise InputError(f"the weights of prior must sum to at least {_LEAST_PRIOR}")
        records = new_records(setting.arms, _FIELDS)
        if setting.stepwise:
            records["retry"] = inf  # A streak is random, so it would have to be saved too.
        counts, scratch = np.zeros((setting.arms, levels)), np.zeros((2, levels))
        screened = setting.arms if setting.arms >= _MANY_ARMS and not setting.stepwise else 0
        screen, due = new_records(screened, _TEST), np.zeros(screened + 1, dtype=np.int64)
        return _State(counts, setting.losses, prior, records, screen, due, scratch, setting.batch)


@inlined
def update(state: _State, arm: int, rng: np.random.Generator) -> None:
    state.arms[arm]["pulls"] = totals(state.counts, state.losses, arm)[0]
    if len(state.screen):
        _set_screen(state, arm, state.screen[arm]["level"], rng)


@inlined
def select(state: _State, time: int, completed: int, rng: np.random.Generator) -> Streak:
    if len(state.losses) == 1:
        return single_pull(int(rng.random() * len(state.arms)))
    if completed != NO_ARM:
        if not _test_after_streak(state, rng):
            return _plan(state, completed, rng)
        best = _best_given_tests(state, state.arms, completed, rng)
    elif len(state.screen):
        best = _best_screened(state, rng)
    else:
        best, least = 0, inf
        for arm in range(len(state.arms)):
            draw = _draw(state, arm, 0.0, 0.0, rng)[0]
            if draw < least:
                best, least = arm, draw
    if state.arms[best]["pulls"] <= state.arms[best]["retry"]:
        return single_pull(best)
    return _plan(state, best, rng)


@inlined
def _draw(
    state: _State, arm: int, tilt: float, level: float, rng: np.random.Generator
) -> tuple[float, float]:
    """The mean loss of a draw from Q, and the sum of its gamma variables."""
    total, loss = 0.0, 0.0
    for outcome in range(len(state.losses)):
        weight = rng.standard_gamma(state.prior[outcome] + state.counts[arm, outcome])
        if tilt:
            weight /= 1 - tilt * (level - state.losses[outcome])
        total += weight
        loss += weight * state.losses[outcome]
    return loss / total, total


@inlined
def _exponent(state: _State, arm: int, tilt: float, level: float) -> float:
    """Σ aᵢ ln ωᵢ, which is minus the logarithm of Chernoff's bound."""
    exponent = 0.0
    for outcome in range(len(state.losses)):
        shape = state.prior[outcome] + state.counts[arm, outcome]
        exponent += shape * log1p(-tilt * (level - state.losses[outcome]))
    return exponent


@inlined
def _test(state: _State, arm: int, test: np.void, rng: np.random.Generator) -> float:
    """The arm's draw if this test finds that it crosses, and otherwise `_NO_DRAW`."""
    tilt, level = test["tilt"], test["level"]
    draw, total = _draw(state, arm, tilt, level, rng)
    if tilt == 0:
        return draw if draw <= level else _NO_DRAW
    excess = tilt * total * (level - draw)
    if excess < 0:
        return _NO_DRAW
    accepted = rng.random() * test["chance"] < exp(-excess - _exponent(state, arm, tilt, level))
    return draw if accepted else _NO_DRAW


@inlined
def _set_test(state: _State, arm: int, test: np.void, level: float, side: float) -> None:
    """Chernoff's bound on a draw below `level` (`side` 1) or above it (`side` −1)."""
    law, values, total = state.scratch[0], state.scratch[1], state.arms[arm]["pulls"]
    for outcome in range(len(law)):
        total += state.prior[outcome]
    for outcome in range(len(law)):
        law[outcome] = (state.prior[outcome] + state.counts[arm, outcome]) / total
        values[outcome] = -side * state.losses[outcome]
    top = 0.0 if side > 0 else 1.0
    k_inf, odds = solve_law(law, values, -side * level, top)
    test["level"] = level
    test["tilt"] = side / ((1 + odds) * (top + side * level))
    test["chance"] = exp(-total * k_inf)


@kernel
def _best_given_tests(state: _State, tests: Array, leader: int, rng: np.random.Generator) -> int:
    """The arm of least draw, when the crossings are known and the other arms have not crossed."""
    best, least = 0, inf
    for arm in range(len(tests)):
        draw = tests[arm]["draw"]
        while draw == _NO_DRAW:
            draw = _draw(state, arm, 0.0, 0.0, rng)[0]
            if (draw <= tests[arm]["level"]) != (arm == leader):
                draw = _NO_DRAW
        if draw < least:
            best, least = arm, draw
    return best


@kernel
def _test_after_streak(state: _State, rng: np.random.Generator) -> bool:
    """Given that at least one arm is tested, set each `draw`, and say whether any arm crossed."""
    tested, crossed = False, False
    for arm in range(len(state.arms)):
        record = state.arms[arm]
        record["draw"] = _NO_DRAW
        if rng.random() * (1.0 if tested else record["any_chance"]) < record["chance"]:
            record["draw"] = _test(state, arm, record, rng)
            tested, crossed = True, crossed or record["draw"] != _NO_DRAW
    return crossed


@kernel
def _plan(state: _State, leader: int, rng: np.random.Generator) -> Streak:
    """The leader's job, and those that follow it before the next test."""
    own = state.arms[leader]
    level, most_tilt = _dividing_level(state, leader)
    any_chance, rivals_chance = 0.0, 0.0
    for arm in range(len(state.arms) - 1, -1, -1):
        record = state.arms[arm]
        _set_test(state, arm, record, level, -1.0 if arm == leader else 1.0)
        if arm == leader:
            own["tilt"] = max(own["tilt"], -most_tilt)
            own["chance"] = exp(_SLACK - _exponent(state, leader, own["tilt"], level))
        else:
            rivals_chance += record["chance"]
        any_chance += (1 - any_chance) * record["chance"]
        record["any_chance"] = any_chance
        if rivals_chance > _MOST_CHANCE:
            break
    # Tests are fewest if the leader's chance is near its rivals', so the next level moves that way.
    wanted = _SLACK - log(max(rivals_chance, 1 / (own["pulls"] + 1)))
    own["exponent"] = (own["exponent"] + max(wanted, _SLACK + 2)) / 2
    if max(any_chance, rivals_chance) > _MOST_CHANCE:
        own["retry"] = _RETRY_GROWTH * own["pulls"] + 4
        return single_pull(leader)
    # Each pull adds −ln ω to the logarithm of the leader's bound, which is at most its chord.
    fall = log1p(-own["tilt"] * level)
    chord = fall - log1p(own["tilt"] * (1 - level))
    jobs = 1 + min(failures_before_success(any_chance, rng), _LONGEST_STREAK // state.batch)
    return Streak(leader, _SLACK / chord, fall / chord, jobs * state.batch)


@inlined
def _dividing_level(state: _State, leader: int) -> tuple[float, float]:
    """A mean loss that the leader's draw exceeds with a chance of about exp(−its `exponent`), by
    Bernstein's inequality, and the largest tilt that suits a streak."""
    total, first, second = 0.0, 0.0, 0.0
    for outcome in range(len(state.losses)):
        shape, loss = state.prior[outcome] + state.counts[leader, outcome], state.losses[outcome]
        total, first, second = total + shape, first + shape * loss, second + shape * loss * loss
    mean, radius = first / total, max(state.arms[leader]["exponent"], _SLACK + 2) / total
    least_variance = _LEAST_VARIANCE * mean * (1 - mean)
    variance = max(second / total - mean * mean, least_variance)
    margin = min(sqrt(2 * variance * radius) + 2 * radius / 3, (1 - mean) / 2)
    return mean + margin, margin / least_variance


@kernel
def _best_screened(state: _State, rng: np.random.Generator) -> int:
    """The arm of least draw, found by testing only the arms that are due."""
    arms = len(state.screen)
    choice = state.due[arms]
    state.due[arms] += 1
    if choice % (arms // 2) == 0:  # Renewing costs a draw and a bound for each arm.
        return _renew_screen(state, rng)
    best, least = NO_ARM, inf
    for arm in range(arms):
        if state.due[arm] == choice:
            draw = _test(state, arm, state.screen[arm], rng)
            if _NO_DRAW < draw < least:
                best, least = arm, draw
            _schedule_test(state, arm, rng)
    return best if best != NO_ARM else _best_given_tests(state, state.screen, NO_ARM, rng)


@kernel
def _renew_screen(state: _State, rng: np.random.Generator) -> int:
    """Draw for every arm, set the screen's level from those draws, and return the best arm."""
    screen, best, level = state.screen, 0, _NO_DRAW
    for arm in range(len(screen)):
        screen[arm]["draw"] = _draw(state, arm, 0.0, 0.0, rng)[0]
        best = arm if screen[arm]["draw"] < screen[best]["draw"] else best
    for _ in range(_SCREEN_RANK):
        last, level = level, 1.0
        for arm in range(len(screen)):
            if screen[arm]["draw"] > last:
                level = min(level, screen[arm]["draw"])
    for arm in range(len(screen)):
        screen[arm]["draw"] = _NO_DRAW
        _set_screen(state, arm, level, rng)
    return best


@kernel
def _set_screen(state: _State, arm: int, level: float, rng: np.random.Generator) -> None:
    """An arm that is likely to draw below `level` is simply drawn in every round."""
    test = state.screen[arm]
    _set_test(state, arm, test, level, 1.0)
    if test["chance"] > _MOST_CHANCE:
        test["tilt"], test["chance"] = 0.0, 1.0
    _schedule_test(state, arm, rng)


@inlined
def _schedule_test(state: _State, arm: int, rng: np.random.Generator) -> None:
    chance = state.screen[arm]["chance"]
    wait = failures_before_success(chance, rng) if chance < 1 else 0
    state.due[arm] = state.due[len(state.screen)] + wait
