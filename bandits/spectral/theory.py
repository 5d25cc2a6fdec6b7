"""The threshold and the index, for use on their own."""

from typing import Any

import numpy as np

from bandits.spectral.kernel import as_losses
from bandits.spectral.policies import INDEX_RULES
from bandits.spectral.shortfall import kl_shortfall
from bandits.spectral.thresholds import Threshold, kt_threshold, threshold_at
from quantumkinf.arrays import Array
from quantumkinf.conversion import as_count, as_numbers
from quantumkinf.errors import InputError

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
