"""The rule for the best arm: when to stop, and what to measure next.

The rule is a function of the counts alone. `decide`, `Learner` and `identify` all run this code.
"""

from dataclasses import dataclass
from math import inf, log
from typing import ClassVar, NamedTuple

import numpy as np

from bandits.spectral.identification.evidence import (
    Hypothesis,
    allocating,
    best_fit,
    compare_evidence,
    total,
)
from bandits.spectral.policies.interface import (
    NO_ARM,
    BuiltInPolicy,
    Kernels,
    Setting,
    Streak,
    inlined,
    kernel,
    stop,
)
from quantumkinf.base.conversion import as_real
from quantumkinf.base.errors import InputError
from quantumkinf.base.linear_algebra import Array

#: A simulation repeats a choice, without looking, while the evidence would have to rise by this
#: many standard deviations to stop the run, and for at most this share of the part's shots.
_DEVIATIONS, _LONGEST_REPEAT = 4.0, 1 / 32


class Tally(NamedTuple):
    """The counts of every part of every arm. An arm has a part for each setting that it needs.

    The mean reward of arm k is `floors[k]` + Σ widths · m over its parts, where m is the mean of a
    part's `levels`.
    """

    counts: Array  #: (parts, L)
    levels: Array  #: (parts, L) in [0, 1]
    widths: Array  #: (parts,)
    floors: Array  #: (arms,)
    starts: Array  #: (arms + 1,) arm k has the parts from `starts[k]` to before `starts[k + 1]`


class Choice(NamedTuple):
    """What the rule makes of the counts."""

    leader: int  #: the arm with the best estimate
    part: int  #: the part to measure next, or `NO_ARM` if the leader has beaten every arm
    #: (arms,) a bound on the evidence that the leader beats each arm, which is on the same side of
    #: what is needed as the evidence itself; inf for the leader and for arms not examined
    evidence: Array


class RuleState(NamedTuple):
    """The state of a run. The loop takes each part for an arm, and adds to its counts."""

    counts: Array  #: the counts of `tally`
    tally: Tally
    enough: float
    epsilon: float
    longest_repeat: float


def as_error_rate(delta: float) -> float:
    """Check δ."""
    delta = as_real(delta, "delta")
    if not 0 < delta <= 0.5:
        raise InputError(
            f"delta is the chance of a wrong answer, such as 0.05, and must be above 0 and at most "
            f"0.5; found {delta:g}"
        )
    return delta


def evidence_needed(arms: int, delta: float, epsilon: float) -> float:
    """The evidence with which one arm beats another.

    The union bound is over the arms that can be wrong answers. With ε = 0 the answer is that one
    arm is strictly best, so at a tie every arm is wrong.
    """
    return log(arms if epsilon == 0 else max(arms - 1, 1)) - log(delta)


def spectral_tally(counts: Array, values: Array) -> Tally:
    """The tally of `counts` (arms, L) on the ascending eigenvalues `values`, less the lowest."""
    arms, width = len(counts), float(values[-1] - values[0]) or 1.0
    levels = np.tile((values - values[0]) / width, (arms, 1))
    return Tally(counts, levels, np.full(arms, width), np.zeros(arms), np.arange(arms + 1))


@allocating
def difference_at_most(tally: Tally, first: int, second: int, margin: float) -> Hypothesis:
    """The hypothesis mean(first) − mean(second) ≤ margin. `NO_ARM` has the mean 0.

    The parts of `first` come first. Those of `second` are mirrored, from f to 1 − f.
    """
    size = 0
    for arm in (first, second):
        if arm != NO_ARM:
            size += tally.starts[arm + 1] - tally.starts[arm]
    shape = size, tally.counts.shape[1]
    counts, levels, widths = np.zeros(shape), np.zeros(shape), np.zeros(size)
    row, bound = 0, margin
    for arm, mirrored in ((first, False), (second, True)):
        if arm != NO_ARM:
            bound += tally.floors[arm] if mirrored else -tally.floors[arm]
            for part in range(tally.starts[arm], tally.starts[arm + 1]):
                widths[row] = tally.widths[part]
                bound += mirrored * widths[row]
                for outcome in range(shape[1]):
                    level = tally.levels[part, outcome]
                    counts[row, outcome] = tally.counts[part, outcome]
                    levels[row, outcome] = 1 - level if mirrored else level
                row += 1
    return Hypothesis(counts, levels, widths, bound)


@allocating
def estimates(tally: Tally) -> tuple[Array, Array]:
    """The estimate of each arm's mean, and each part's shots. A part with none counts as ½."""
    means, shots = np.zeros(len(tally.floors)), np.zeros(len(tally.widths))
    for arm in range(len(means)):
        means[arm] = tally.floors[arm]
        for part in range(tally.starts[arm], tally.starts[arm + 1]):
            reward = 0.0
            for outcome in range(tally.counts.shape[1]):
                shots[part] += tally.counts[part, outcome]
                reward += tally.counts[part, outcome] * tally.levels[part, outcome]
            means[arm] += tally.widths[part] * (reward / shots[part] if shots[part] else 0.5)
    return means, shots


@allocating
def neediest_part(tally: Tally, shots: Array, arm: int) -> int:
    """The arm's part with the fewest shots for its width. In that proportion all need one bet."""
    chosen = tally.starts[arm]
    for part in range(chosen + 1, tally.starts[arm + 1]):
        if shots[part] * tally.widths[chosen] < shots[chosen] * tally.widths[part]:
            chosen = part
    return chosen


@allocating
def choose(tally: Tally, enough: float, epsilon: float, examine_all: bool) -> Choice:
    """Stop if the leader has beaten every other arm, and otherwise pick the leader or a rival.

    The rival is the unbeaten arm with the least likelihood ratio plus ln(shots). Unless
    `examine_all`, the evidence against the arms that come after it in that order is not computed.
    """
    means, shots = estimates(tally)
    arms, leader, fewest = len(means), 0, _least(shots)
    for arm in range(arms):
        if means[arm] > means[leader]:
            leader = arm

    # A shot of the leader raises the evidence against every rival. It is worth more than shots of
    # the rivals when the ratios of the two rates of growth add up to more than 1.
    parts_of_leader = tally.starts[leader + 1] - tally.starts[leader]
    ratios, priorities, evidence, worth = np.zeros(arms), np.zeros(arms), np.zeros(arms), 0.0
    for arm in range(arms):
        priorities[arm] = evidence[arm] = inf
        if arm != leader:
            fit = best_fit(difference_at_most(tally, leader, arm, -epsilon))
            own, own_shots = _mean_rate(tally, shots, leader, fit.rates)
            other, other_shots = _mean_rate(tally, shots, arm, fit.rates[parts_of_leader:])
            worth += own / other if other > 0 else inf if own_shots < other_shots else 0.0
            ratios[arm], priorities[arm] = fit.log_ratio, fit.log_ratio + log(other_shots + 1)

    part = NO_ARM
    while examine_all or part == NO_ARM:
        rival = _least(priorities)
        if priorities[rival] == inf:
            break
        priorities[rival], evidence[rival] = inf, ratios[rival]
        if ratios[rival] >= enough:
            hypothesis = difference_at_most(tally, leader, rival, -epsilon)
            evidence[rival] = compare_evidence(hypothesis, enough)
        if evidence[rival] < enough and part == NO_ARM:
            part = neediest_part(tally, shots, leader if worth > 1 else rival)
            if shots[fewest] * shots[fewest] <= total(shots):  # No estimate may stay poor for ever.
                part = fewest
    return Choice(leader, part, evidence)


@allocating
def _least(values: Array) -> int:
    """`argmin`, which takes numba a second to compile."""
    place = 0
    for other in range(len(values)):
        if values[other] < values[place]:
            place = other
    return place


@allocating
def _mean_rate(tally: Tally, shots: Array, arm: int, rates: Array) -> tuple[float, float]:
    """The growth of the likelihood ratio per shot of an arm, and the arm's shots."""
    growth, pulls = 0.0, 0.0
    for part in range(tally.starts[arm], tally.starts[arm + 1]):
        growth += shots[part] * rates[part - tally.starts[arm]]
        pulls += shots[part]
    return growth / max(pulls, 1.0), pulls


@allocating
def _select(state: RuleState, time: int, completed: int, rng: np.random.Generator) -> Streak:
    leader, part, evidence = choose(state.tally, state.enough, state.epsilon, False)
    if part == NO_ARM:
        return stop(leader)
    # Over a further share s of the shots, evidence near E has the standard deviation √(2Es).
    shortfall = (state.enough - max(evidence[_least(evidence)], 0.0)) / _DEVIATIONS
    share = min(shortfall * shortfall / (2 * state.enough), state.longest_repeat)
    return repeated(part, share * total(state.counts[part]))


@inlined
def repeated(part: int, shots: float) -> Streak:
    """Measure `part` for about `shots`, whatever the outcomes, and for one job at least."""
    return Streak(part, inf, 0.0, max(int(shots), 1))


@kernel
def ignore_update(state: object, part: int, rng: np.random.Generator) -> None:
    """The update of a rule that reads the counts afresh at each choice."""


@dataclass(frozen=True)
class BestArm(BuiltInPolicy):
    """The policy that finds the best arm, as `decide` does, for use in a `Learner`.

    Parameters
    ----------
    delta
        The greatest chance of ever naming a wrong arm.
    epsilon
        An arm whose mean is less than this below the best is a right answer too.

    Examples
    --------
    >>> from bandits import spectral
    >>> spectral.Learner(spectral.BestArm(delta=0.01), ["A", "B"], [0, 1]).policy
    'best-arm(delta=0.01)'
    """

    delta: float = 0.05
    epsilon: float = 0.0

    base_name: ClassVar[str] = "best-arm"

    def __post_init__(self) -> None:
        object.__setattr__(self, "delta", as_error_rate(self.delta))
        object.__setattr__(self, "epsilon", as_real(self.epsilon, "epsilon", 0))

    def kernels(self) -> Kernels:
        return Kernels(_select, ignore_update)

    def start(self, setting: Setting) -> RuleState:
        tally = spectral_tally(np.zeros((setting.arms, len(setting.values))), setting.values)
        return self.start_on(tally, every_job=setting.stepwise)

    def start_on(self, tally: Tally, every_job: bool) -> RuleState:
        """The state of a run that adds to `tally`. With `every_job`, no look is skipped."""
        enough = evidence_needed(len(tally.floors), self.delta, self.epsilon)
        longest_repeat = 0.0 if every_job else _LONGEST_REPEAT
        return RuleState(tally.counts, tally, enough, self.epsilon, longest_repeat)
