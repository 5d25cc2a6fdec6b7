"""KL-UCB's threshold, the pulls that it predicts, and the finite-time bound on its regret.

    E Nₖ(T) ≤ 1 + Σ_{t≥3} 1/(t ln² t) + Σ_{n=1..T} P(Z₁ + … + Zₙ ≤ g(T, n))

Z = ln(1 − λ*(X − μ*)) is the evidence that one outcome X gives against the arm being best; its
mean is K_inf. Each probability is at most exp(s · g) · (E exp(−sZ))ⁿ for any s ≥ 0, and g lies
below its tangents in n, so a block of terms is at most a geometric series.
"""

from typing import Literal

import numpy as np

from bandits.spectral.bandit import as_bandit, as_horizon, solve_arms
from bandits.spectral.policies.catalogue import as_policy
from bandits.spectral.policies.interface import Policy
from bandits.spectral.policies.kl_index import Threshold, as_reals_from, kt_threshold, threshold_at
from bandits.spectral.policies.ucb import UpperConfidencePolicy
from quantumkinf.base.conversion import as_count
from quantumkinf.base.errors import InputError
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.observables import SpectralLaws
from quantumkinf.base.types import ArmsLike, EffectLike, RealLike

Tail = Literal["chernoff", "exact"]

#: Σ_{t≥3} 1/(t ln² t), rounded up: the expected rounds in which the best arm's index is too low.
UNLUCKY_ROUNDS = 1.06905832
#: This many halvings of the range of ln n reach round-off.
_BISECTIONS = 60
#: The crossing is the n at which n · K_inf = g(T, n). Blocks of terms start this many of its
#: standard deviations after it; growing by 2% each, they add less than 0.1% to the sum.
_BLOCK_OFFSETS = np.expm1(0.02 * np.arange(400))
#: The values of s that are tried, in units of 1/(the range of Z). Any s gives a valid bound.
_EXPONENTS = np.append(0.0, np.geomspace(1e-8, 1e4, 3000))
#: Past this many terms Chernoff's bound is used, to bound the time and the memory.
_MOST_EXACT_TERMS = 10**6


def kt_redundancy(pulls: RealLike, levels: int) -> RealLike:
    """(L − 1)/2 · ln n + ln L, the bound on the Krichevsky–Trofimov mixture's redundancy.

    It is the most by which the mixture's log-likelihood of n outcomes falls short of that of their
    empirical law.

    Parameters
    ----------
    pulls
        n ≥ 1, a number or an array.
    levels
        L, the number of distinct eigenvalues.

    Returns
    -------
    float or array
        In nats, with the shape of `pulls`.

    Raises
    ------
    InputError
        If `pulls` or `levels` is less than 1.

    Examples
    --------
    >>> from bandits import spectral
    >>> print(spectral.kt_redundancy(100, levels=2).round(4))
    2.9957
    """
    redundancy = kt_threshold(as_count(levels, "levels"))._replace(log_time=0, log_log_time=0)
    return threshold_at(redundancy, 1, as_reals_from(pulls, "pulls", 1))[0]


def exploration_threshold(
    time: RealLike, pulls: RealLike, levels: int, policy: str | Policy = "kl-ucb"
) -> RealLike:
    """The threshold g(t, n) of an upper-confidence policy.

    For `kl-ucb` it is ln t + 2 ln ln t + `kt_redundancy`. Rounds 1 and 2 count as round 3.

    Parameters
    ----------
    time, pulls
        The round t ≥ 1 and the arm's pulls n ≥ 1: numbers, or arrays that broadcast together.
    levels
        The number of distinct eigenvalues.
    policy
        A form of KL-UCB or `UCB1`, or its name.

    Returns
    -------
    float or array
        In nats.

    Raises
    ------
    InputError
        If a number is less than 1, or the policy has no threshold.

    Examples
    --------
    >>> from bandits import spectral
    >>> print(spectral.exploration_threshold(1000, 10, levels=2, policy="kl-ucb-plus").round(4))
    4.6052
    """
    time, pulls = np.broadcast_arrays(
        as_reals_from(time, "time", 1), as_reals_from(pulls, "pulls", 1)
    )
    return threshold_at(_threshold_of(policy, levels), time, pulls)[0]


def predicted_pulls(
    k_inf: RealLike, horizon: RealLike, levels: int, policy: str | Policy = "kl-ucb"
) -> RealLike:
    """The pulls n, between 1 and T, at which n · K_inf = g(T, n).

    This is where an arm's index would meet the best mean if its empirical law were exact. It is a
    prediction, not a bound.

    Parameters
    ----------
    k_inf, horizon
        The arm's K_inf in nats, and T ≥ 1: numbers, or arrays that broadcast together.
    levels
        The number of distinct eigenvalues.
    policy
        The form of KL-UCB whose threshold g is used, or its name.

    Returns
    -------
    float or array
        The pulls, not rounded.

    Raises
    ------
    InputError
        If `horizon` is less than 1, or the policy has no threshold.

    Examples
    --------
    >>> from bandits import spectral
    >>> print(spectral.predicted_pulls(0.1, 10**6, levels=2, policy="kl-ucb-log").round(1))
    164.4
    """
    threshold, horizon = _threshold_of(policy, levels), as_reals_from(horizon, "horizon", 1)
    k_inf, high = np.broadcast_arrays(np.asarray(k_inf, dtype=float), horizon)
    low = np.ones(high.shape)
    for _ in range(_BISECTIONS):
        middle = np.sqrt(low * high)
        enough = middle * k_inf >= threshold_at(threshold, horizon, middle)[0]
        low, high = np.where(enough, low, middle), np.where(enough, middle, high)
    return high[()]


def _threshold_of(given: str | Policy, levels: int) -> Threshold:
    policy = as_policy(given)
    if not isinstance(policy, UpperConfidencePolicy):
        raise InputError(f"policy {policy.name!r} has no threshold; KL-UCB and UCB1 have one")
    return policy.threshold(as_count(levels, "levels"))


def regret_bound(
    arms: ArmsLike, effect: EffectLike, horizon: int, tail: Tail = "chernoff"
) -> float:
    """A proved bound on the expected regret of `kl-ucb`, with single shots and no delay.

    It is Σ gap × `pull_bounds`, and at most T times the largest gap.

    Parameters
    ----------
    arms, effect
        The instance, as `simulate` takes it.
    horizon
        The number of rounds T.
    tail
        "chernoff" bounds each term by Chernoff's inequality. "exact" uses binomial tails, which is
        much tighter, and needs a reward observable with two distinct eigenvalues.

    Returns
    -------
    float
        In the units of the reward.

    Raises
    ------
    InputError
        If an argument is not valid, or "exact" is asked for with more than two eigenvalues.

    Examples
    --------
    >>> from bandits import spectral
    >>> round(spectral.regret_bound([0.95, 0.5], [0, 1], 10_000), 2)
    15.44
    """
    spectrum, horizons = as_bandit(arms, effect).spectrum, np.array([as_horizon(horizon)])
    return float(regret_bounds_over_time(spectrum, horizons, tail)[0])


def pull_bounds(arms: ArmsLike, effect: EffectLike, horizon: int, tail: Tail = "chernoff") -> Array:
    """A proved bound on each arm's expected pulls under `kl-ucb`, with single shots and no delay.

        E Nₖ(T) ≤ 1 + Σ_{t≥3} 1/(t ln² t) + Σ_{n=1..T} P(Z₁ + … + Zₙ ≤ g(T, n))

    Z = ln(1 − λ*(X − μ*)) for an outcome X of arm k, whose K_inf has the multiplier λ*.

    Parameters
    ----------
    arms, effect
        The instance, as `simulate` takes it.
    horizon
        The number of rounds T.
    tail
        "chernoff" bounds each term by Chernoff's inequality. "exact" uses binomial tails, which is
        much tighter, and needs a reward observable with two distinct eigenvalues.

    Returns
    -------
    array
        `(arms,)`. For a best arm it is the horizon.

    Raises
    ------
    InputError
        If an argument is not valid, or "exact" is asked for with more than two eigenvalues.

    Examples
    --------
    >>> from bandits import spectral
    >>> spectral.pull_bounds([0.95, 0.5], [0, 1], 10_000).round().tolist()
    [10000.0, 34.0]
    """
    spectrum, horizons = as_bandit(arms, effect).spectrum, np.array([as_horizon(horizon)])
    return pull_bounds_over_time(spectrum, horizons, tail)[:, 0]


def regret_bounds_over_time(
    spectrum: SpectralLaws, horizons: Array, tail: Tail = "chernoff"
) -> Array:
    gaps = spectrum.gaps
    return np.minimum(gaps @ pull_bounds_over_time(spectrum, horizons, tail), gaps.max() * horizons)


def pull_bounds_over_time(
    spectrum: SpectralLaws, horizons: Array, tail: Tail = "chernoff"
) -> Array:
    """`pull_bounds` at each of `horizons`, as an array (arms, horizons)."""
    values, laws, gaps, room = spectrum.values, spectrum.laws, spectrum.gaps, spectrum.room
    if tail not in ("chernoff", "exact"):
        raise InputError(f"tail must be 'chernoff' or 'exact', not {tail!r}")
    if tail == "exact" and len(values) > 2:
        raise InputError(f"tail='exact' needs two distinct eigenvalues; effect has {len(values)}")
    horizons = horizons.astype(float)
    k_inf, odds = solve_arms(spectrum)
    crossings = np.floor(predicted_pulls(k_inf[:, None], horizons, len(values)))
    terms = np.full(crossings.shape, np.inf)
    for arm in np.flatnonzero((gaps > 0) & (k_inf > 0)):
        if room == 0:
            # One outcome below the top rules the arm out.
            lower = min(laws[arm, :-1].sum(), 1 - 1e-16)
            terms[arm] = (1 - lower) * -np.expm1(horizons * np.log1p(-lower)) / lower
            continue
        seen = laws[arm] > 0
        depths = (values[-1] - values[seen]) / room
        weights = (odds[arm] + depths) / (1 + odds[arm])
        series = _Series(laws[arm, seen], np.log(weights), k_inf[arm], len(values))
        terms[arm] = series.chernoff(crossings[arm], horizons)
        if tail == "exact" and seen.all():
            exact = [series.exact(*pair) for pair in zip(crossings[arm], horizons, strict=True)]
            terms[arm] = np.minimum(terms[arm], exact)
    return np.minimum(1 + UNLUCKY_ROUNDS + terms, horizons)


class _Series:
    """Σ_{n=1..T} P(Z₁ + … + Zₙ ≤ g(T, n)) for one arm."""

    def __init__(self, law: Array, evidence: Array, k_inf: float, levels: int) -> None:
        self.law, self.evidence, self.k_inf = law, evidence, k_inf
        self.threshold = kt_threshold(levels)
        self.deviation = np.sqrt(law @ (evidence - k_inf) ** 2)
        above = evidence - evidence.min()
        self.exponents = _EXPONENTS / (above.max() or k_inf)
        powers = -self.exponents[:, None] * above
        factors = np.exp(powers)
        moments = factors @ law
        # Multiplied by n up to 1e12, the logarithm needs its relative accuracy near s = 0.
        near_zero = np.log1p(np.maximum(np.expm1(powers) @ law, -0.5))
        self.log_moments = np.where(moments > 0.5, near_zero, np.log(moments))
        self.log_moments -= self.exponents * evidence.min()
        self.tilted_means = factors @ (law * evidence) / moments

    def chernoff(self, crossings: Array, horizons: Array) -> Array:
        """Terms before the crossing, where n · K_inf < g, count as 1."""
        return crossings - 1 + self.chernoff_from(crossings, horizons)

    def chernoff_from(self, firsts: Array, horizons: Array) -> Array:
        """The terms from n = `firsts` on, in blocks that each share one exponent s."""
        first, horizon = firsts[:, None], horizons[:, None]
        spread = self.deviation * np.sqrt(first) / self.k_inf
        offsets = np.arange(len(_BLOCK_OFFSETS)) + np.floor(spread * _BLOCK_OFFSETS)
        starts = np.minimum(first + offsets, horizon + 1)
        sizes = np.diff(starts, append=horizon + 1)
        # The last block runs to the horizon, and is fitted at its start, where its weight is.
        centres = starts + np.maximum(np.diff(starts, append=starts[:, -1:]) - 1, 0) / 2
        threshold = threshold_at(self.threshold, horizon, centres)[0]
        best = np.searchsorted(-self.tilted_means, -threshold / centres).clip(
            max=len(_EXPONENTS) - 1
        )
        exponent, log_moment = self.exponents[best], self.log_moments[best]
        decay = np.minimum(exponent * self.threshold.log_pulls / centres + log_moment, -1e-300)
        log_first = exponent * threshold + centres * log_moment + decay * (starts - centres)
        series = np.exp(np.minimum(log_first, 100)) * (np.expm1(decay * sizes) / np.expm1(decay))
        return np.minimum(series, sizes).sum(-1)

    def exact(self, crossing: float, horizon: float) -> float:
        """Binomial tails until the terms are negligible, and Chernoff's after that."""
        from scipy.special import bdtr

        last = min(horizon, 20 * crossing + 100)
        if last > _MOST_EXACT_TERMS:
            return np.inf
        pulls = np.arange(1, int(last) + 1)
        threshold = threshold_at(self.threshold, horizon, pulls)[0]
        low, high = self.evidence  # Of the lower eigenvalue, which is positive, and of the top.
        most_low = np.floor((threshold - pulls * high) / (low - high) + 1e-9)
        rest = self.chernoff_from(np.array([last + 1]), np.array([horizon]))[0]
        return float(bdtr(np.minimum(most_low, pulls), pulls, self.law[0]).sum() + rest)
