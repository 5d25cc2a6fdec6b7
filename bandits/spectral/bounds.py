"""KL-UCB's threshold and index on their own, and the finite-time bound on its regret."""

from typing import Any, Literal

import numpy as np

from bandits.spectral.bandit import as_bandit, as_horizon, solve_arms
from bandits.spectral.policies.catalogue import INDEX_RULES
from bandits.spectral.policies.kernel import as_losses
from bandits.spectral.policies.thresholds import Threshold, kt_threshold, threshold_at
from bandits.spectral.policies.ucb import kl_shortfall
from quantumkinf.base.conversion import as_count, as_numbers
from quantumkinf.base.errors import InputError
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.observables import SpectralLaws

# The threshold and the index, for use on their own.


_BISECTIONS = 60


def kt_redundancy(pulls: Any, levels: int) -> Any:
    """(L − 1)/2 · ln n + ln L: the most by which the KT mixture's log-likelihood of n outcomes on
    L levels falls short of the empirical law's."""
    redundancy = kt_threshold(as_count(levels, "levels"))._replace(log_time=0, log_log_time=0)
    return threshold_at(redundancy, 1, _at_least(pulls, "pulls", 1))[0]


def exploration_threshold(time: Any, pulls: Any, levels: int, policy: str = "kl-ucb") -> Any:
    """g(t, n) of an index policy on `levels` distinct eigenvalues, for numbers or arrays.

    For `kl-ucb` it is ln t + 2 ln ln t + `kt_redundancy`. Rounds before the third count as it.
    """
    time, pulls = np.broadcast_arrays(_at_least(time, "time", 1), _at_least(pulls, "pulls", 1))
    return threshold_at(_threshold_of(policy, levels), time, pulls)[0]


def kl_ucb_index(counts: Any, values: Any, threshold: float) -> float:
    """max {Σ qᵢfᵢ : n · KL(q̂‖q) ≤ `threshold`}, having seen each of `values` `counts` times."""
    counts, values = _at_least(counts, "counts", 0), _at_least(values, "values", -np.inf)
    if counts.ndim != 1 or counts.shape != values.shape:
        raise InputError(f"counts {counts.shape} and values {values.shape} must be equal lists")
    radius = float(_at_least(threshold, "threshold", 0))
    values, level = np.unique(values, return_inverse=True)
    counts, losses, pulls = np.bincount(level, counts), as_losses(values), counts.sum()
    if pulls == 0:
        return float(values[-1])
    shortfall = counts @ losses / pulls
    if radius > 0:
        shortfall = kl_shortfall(counts, losses, pulls, shortfall, radius / pulls, 1.0)[0]
    return float(values[-1] - shortfall * (values[-1] - values[0]))


def predicted_pulls(k_inf: Any, horizon: Any, levels: int, policy: str = "kl-ucb") -> Any:
    """The pulls n, between 1 and T, at which n · K_inf = g(T, n), for numbers or arrays.

    This is where an arm's index would meet the best mean if its empirical law were exact.
    """
    threshold, horizon = _threshold_of(policy, levels), _at_least(horizon, "horizon", 1)
    k_inf, high = np.broadcast_arrays(np.asarray(k_inf, dtype=float), horizon)
    low = np.ones(high.shape)
    for _ in range(_BISECTIONS):
        middle = np.sqrt(low * high)
        enough = middle * k_inf >= threshold_at(threshold, horizon, middle)[0]
        low, high = np.where(enough, low, middle), np.where(enough, middle, high)
    return high[()]


def _threshold_of(policy: str, levels: int) -> Threshold:
    if policy not in INDEX_RULES:
        raise InputError(f"policy {policy!r} has no threshold; these do: {', '.join(INDEX_RULES)}")
    return INDEX_RULES[policy](as_count(levels, "levels")).threshold


def _at_least(given: Any, name: str, least: float) -> Array:
    numbers = as_numbers(given, name)[0]
    if numbers.dtype.kind == "c":
        raise InputError(f"{name} must be real")
    if numbers.min() < least:
        raise InputError(f"{name} must be at least {least}, not {numbers.min():g}")
    return numbers


# The finite-time bound on the regret of `kl-ucb`.
#
#     E Nₖ(T) ≤ 1 + Σ_{t≥3} 1/(t ln² t) + Σ_{n=1..T} P(Z₁ + … + Zₙ ≤ g(T, n))
#
# Z = ln(1 − λ*(X − μ*)) is the evidence that one outcome X gives against the arm being best; its
# mean is K_inf. Each probability is at most exp(s · g) · (E exp(−sZ))ⁿ for any s ≥ 0, and g lies
# below its tangents in n, so a block of terms is at most a geometric series.


Tail = Literal["chernoff", "exact"]

#: Σ_{t≥3} 1/(t ln² t), rounded up: the expected rounds in which the best arm looks too poor.
UNLUCKY_ROUNDS = 1.06905832
#: Where blocks start after the crossing, in standard deviations of the crossing.
_BLOCK_OFFSETS = np.expm1(0.02 * np.arange(400))
#: The values of s that are tried, in units of 1/(the range of Z).
_EXPONENTS = np.append(0.0, np.geomspace(1e-8, 1e4, 3000))
_MOST_EXACT_TERMS = 10**6


def regret_bound(arms: Any, effect: Any, horizon: int, tail: Tail = "chernoff") -> float:
    """A proved bound on the expected regret of `kl-ucb` after `horizon` rounds.

    `tail="exact"` puts binomial tails in place of Chernoff's, which is much tighter; it needs a
    reward observable with two distinct eigenvalues.
    """
    spectrum, horizons = as_bandit(arms, effect).spectrum, np.array([as_horizon(horizon)])
    return float(regret_bounds_over_time(spectrum, horizons, tail)[0])


def pull_bounds(arms: Any, effect: Any, horizon: int, tail: Tail = "chernoff") -> Array:
    """The bound on each arm's expected pulls; for a best arm it is the horizon.

    Times the arm's gap, it is that arm's part of `regret_bound`.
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
    """(arms, horizons)."""
    values, laws, _, gaps, best_mean = spectrum
    if tail not in ("chernoff", "exact"):
        raise InputError(f"tail must be 'chernoff' or 'exact', not {tail!r}")
    if tail == "exact" and len(values) > 2:
        raise InputError(f"tail='exact' needs two distinct eigenvalues; effect has {len(values)}")
    horizons = horizons.astype(float)
    k_inf, odds = solve_arms(spectrum)
    crossings = np.floor(predicted_pulls(k_inf[:, None], horizons, len(values)))
    terms = np.full(crossings.shape, np.inf)
    for arm in np.flatnonzero((gaps > 0) & (k_inf > 0)):
        if best_mean == values[-1]:
            # One outcome below the top rules the arm out.
            lower = min(laws[arm, :-1].sum(), 1 - 1e-16)
            terms[arm] = (1 - lower) * -np.expm1(horizons * np.log1p(-lower)) / lower
            continue
        seen = laws[arm] > 0
        depths = (values[-1] - values[seen]) / (values[-1] - best_mean)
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
