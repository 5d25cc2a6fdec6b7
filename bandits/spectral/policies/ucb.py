"""KL-UCB and UCB1: pull the arm of highest upper confidence bound, that is, of least shortfall.

Three facts let these policies keep to one arm for many rounds without computing an index.

- A waiting arm's shortfall is convex in g and g is concave in t, so tangents in t stay below it.
- An arm with shortfall D after n pulls, which then loses S in j pulls, has a shortfall of at most
  (nD + S)/(n + j) under the same threshold, by the joint convexity of KL.
- Where the threshold falls with n, as ln(t/n) does, it keeps at least n/(n + j) of its value, and
  the bonus (mean loss less shortfall), being concave in g, keeps at least that share too.
"""

from abc import abstractmethod
from dataclasses import dataclass
from math import sqrt
from typing import ClassVar, NamedTuple

import numpy as np

from bandits.spectral.policies.interface import (
    BuiltInPolicy,
    Kernels,
    Setting,
    Streak,
    inlined,
    kernel,
    single_pull,
)
from bandits.spectral.policies.kl_index import Threshold, kl_shortfall, kt_threshold, threshold_at
from bandits.spectral.policies.lazy_search import (
    FAR,
    UNTRIED,
    SearchState,
    least_score,
    new_search,
    set_tangent,
    update,
)
from bandits.spectral.policies.leaps import leap_kernel

#: The last best tilt, where the next search starts, and the totals at which `score` was computed.
_FIELDS = ("tilt", "scored_pulls", "scored_loss")
#: What an index is made from: the whole empirical law, or its mean through kl or Hoeffding's bound.
_LAW, _BERNOULLI, _HOEFFDING = 0, 1, 2
#: A streak adds at most this share of an arm's pulls, plus a few. A longer one would have to allow
#: for more growth in the other arms' indices, and would end sooner.
_STREAK_GROWTH, _LEAST_STREAK = 0.25, 4
#: Below this coefficient of ln t, a bonus would be lost in the round-off of the mean.
_LEAST_EXPLORATION = 1e-6


class _Parameters(NamedTuple):
    threshold: Threshold
    model: int


@dataclass(frozen=True)
class UpperConfidencePolicy(BuiltInPolicy):
    """What KL-UCB and UCB1 share."""

    model: ClassVar[int] = _LAW

    @abstractmethod
    def threshold(self, levels: int) -> Threshold:
        """g(t, n), for a reward observable with `levels` distinct eigenvalues."""

    def kernels(self) -> Kernels:
        return Kernels(select, update, _leap)

    def start(self, setting: Setting) -> SearchState:
        parameters = _Parameters(self.threshold(len(setting.values)), self.model)
        return new_search(setting, parameters, _FIELDS)


@dataclass(frozen=True)
class KLUCB(UpperConfidencePolicy):
    """KL-UCB on the whole empirical law q̂ of an arm with n pulls. Its name is "kl-ucb".

    In round t it pulls the arm of highest

        max {Σ qᵢfᵢ : n · KL(q̂‖q) ≤ g(t, n)}
        g(t, n) = log_time · ln t + log_log_time · ln ln t + log_pulls · ln n + constant

    Parameters
    ----------
    log_time
        The coefficient of ln t, which is positive.
    log_log_time
        The coefficient of ln ln t, at least 0.
    log_pulls
        The coefficient of ln n, at least −`log_time`. By default it is (L − 1)/2 for L distinct
        eigenvalues, from the redundancy of the Krichevsky–Trofimov mixture.
    constant
        In nats, at least 0. By default it is ln L, from the same redundancy.

    Raises
    ------
    InputError
        If a parameter is outside its range. For any other g, use `kl_ucb_index` in an
        `IndexPolicy`.

    Examples
    --------
    >>> from bandits import spectral
    >>> spectral.KLUCB(log_log_time=3, log_pulls=0, constant=0).name
    'kl-ucb(log_log_time=3, log_pulls=0, constant=0)'
    """

    base_name = "kl-ucb"

    log_time: float = 1.0
    log_log_time: float = 2.0
    log_pulls: float | None = None
    constant: float | None = None

    def __post_init__(self) -> None:
        # These ranges keep g positive, rising and concave in t, as the streaks need.
        self._check("log_time", _LEAST_EXPLORATION)
        self._check("log_log_time", 0)
        if self.log_pulls is not None:
            self._check("log_pulls", -self.log_time)
        if self.constant is not None:
            self._check("constant", 0)

    def threshold(self, levels: int) -> Threshold:
        mixture = kt_threshold(levels)
        return Threshold(
            self.log_time,
            self.log_log_time,
            mixture.log_pulls if self.log_pulls is None else self.log_pulls,
            mixture.constant if self.constant is None else self.constant,
        )


@dataclass(frozen=True)
class KLUCBLog(KLUCB):
    """`KLUCB` with g = ln t + ln ln t by default. Its name is "kl-ucb-log".

    Examples
    --------
    >>> from bandits import spectral
    >>> spectral.KLUCBLog(log_log_time=3).name
    'kl-ucb-log(log_log_time=3)'
    """

    base_name = "kl-ucb-log"

    log_log_time: float = 1.0
    log_pulls: float | None = 0.0
    constant: float | None = 0.0


@dataclass(frozen=True)
class KLUCBPlus(KLUCB):
    """`KLUCB` with g = ln(t/n) by default. Its name is "kl-ucb-plus".

    Examples
    --------
    >>> from bandits import spectral
    >>> spectral.KLUCBPlus(constant=1).name
    'kl-ucb-plus(constant=1)'
    """

    base_name = "kl-ucb-plus"

    log_log_time: float = 0.0
    log_pulls: float | None = -1.0
    constant: float | None = 0.0


@dataclass(frozen=True)
class KLUCBBinary(KLUCB):
    """`KLUCB` on the mean alone, with g = ln t by default. Its name is "kl-ucb-binary".

    An arm's law is replaced by the law of equal mean on the least and the greatest eigenvalue.

    Examples
    --------
    >>> from bandits import spectral
    >>> spectral.KLUCBBinary(log_log_time=3).name
    'kl-ucb-binary(log_log_time=3)'
    """

    base_name = "kl-ucb-binary"
    model = _BERNOULLI

    log_log_time: float = 0.0
    log_pulls: float | None = 0.0
    constant: float | None = 0.0


@dataclass(frozen=True)
class UCB1(UpperConfidencePolicy):
    """Pull the arm of highest mean + √(alpha · ln t / n). Its name is "ucb1".

    Parameters
    ----------
    alpha
        The exploration constant, for rewards scaled to [0, 1]. Auer et al. have 2.

    Raises
    ------
    InputError
        If `alpha` is not positive.

    Examples
    --------
    >>> from bandits import spectral
    >>> spectral.UCB1(alpha=0.5).name
    'ucb1(alpha=0.5)'
    """

    base_name = "ucb1"
    model = _HOEFFDING

    alpha: float = 2.0

    def __post_init__(self) -> None:
        self._check("alpha", _LEAST_EXPLORATION)

    def threshold(self, levels: int) -> Threshold:
        return Threshold(log_time=self.alpha)


@inlined
def select(state: SearchState, time: int, completed: int, rng: np.random.Generator) -> Streak:
    arm, level, rate = least_score(state, float(time), _refresh, _ceiling, rng)
    record = state.arms[arm]
    pulls = record["pulls"]
    if pulls == 0 or level == -FAR:
        return single_pull(arm)
    # After j more pulls the rivals are above level − rate · j; times pulls + j, that is at least
    # pulls · level + j · reference_loss.
    length = int(pulls * _STREAK_GROWTH) + _LEAST_STREAK
    reference_loss = level - rate * (pulls + length) - _fading_bonus(state, record)
    return Streak(arm, pulls * (level - _ceiling(state, arm, float(time))), reference_loss, length)


@inlined
def _ceiling(state: SearchState, arm: int, time: float) -> float:
    """A bound above the arm's shortfall, from its last score and its outcomes since then."""
    record = state.arms[arm]
    before, pulls = record["scored_pulls"], record["pulls"]
    if before == 0:
        return FAR
    bonus = _fading_bonus(state, record)
    faded = bonus * (1 - before / pulls) if bonus != 0 else 0.0
    return (before * (record["score"] + faded) + (record["loss"] - record["scored_loss"])) / pulls


@inlined
def _fading_bonus(state: SearchState, record: np.void) -> float:
    """The arm's last bonus if its threshold falls as it is pulled, and otherwise zero."""
    if state.parameters.threshold.log_pulls >= 0:
        return 0.0
    return record["scored_loss"] / record["scored_pulls"] - record["score"]


@kernel
def _refresh(state: SearchState, arm: int, time: float) -> None:
    """Compute the arm's shortfall, and its tangent in t."""
    record = state.arms[arm]
    pulls, loss = record["pulls"], record["loss"]
    if pulls == 0:
        set_tangent(record, UNTRIED, 0.0, time)
        return
    threshold, growth = threshold_at(state.parameters.threshold, time, pulls)
    mean, radius = loss / pulls, threshold / pulls
    if state.parameters.model == _HOEFFDING:
        shortfall, slope = mean - sqrt(radius), 0.5 / sqrt(radius)
    else:
        counts, losses = state.counts[arm], state.losses
        if state.parameters.model == _BERNOULLI:
            counts, losses = state.scratch[0][:2], state.scratch[1][:2]
            counts[0], counts[1], losses[0], losses[1] = loss, pulls - loss, 1.0, 0.0
        start = record["tilt"] if record["tilt"] > 0 else 1.0
        shortfall, slope, record["tilt"] = kl_shortfall(counts, losses, pulls, mean, radius, start)
    set_tangent(record, shortfall, slope * growth / pulls, time)
    record["scored_pulls"] = pulls
    record["scored_loss"] = loss


@inlined
def _position(state: SearchState, time: int) -> float:
    return float(time)


_leap = leap_kernel(_position, _refresh, update)
