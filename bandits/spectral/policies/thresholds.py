"""The exploration thresholds g(t, n) of the index policies."""

from math import log
from typing import Any, NamedTuple

import numpy as np

from bandits.spectral.policies.kernel import inlined

#: The first round in which an index is used, and from which ln ln t is positive.
FIRST_ROUND = 3


class Threshold(NamedTuple):
    """g(t, n) = `log_time` · ln t + `log_log_time` · ln ln t + `log_pulls` · ln n + `constant`."""

    log_time: float = 1.0
    log_log_time: float = 0.0
    log_pulls: float = 0.0
    constant: float = 0.0


def kt_threshold(levels: int) -> Threshold:
    """ln t + 2 ln ln t, plus the bound on the Krichevsky–Trofimov mixture's redundancy."""
    return Threshold(1.0, 2.0, (levels - 1) / 2, log(levels))


@inlined
def threshold_at(threshold: Threshold, time: Any, pulls: Any) -> tuple[Any, Any]:
    """g and its derivative in t, for numbers or arrays. Earlier rounds count as `FIRST_ROUND`."""
    time = np.maximum(time, FIRST_ROUND)
    log_time = np.log(time)
    value = threshold.log_time * log_time + threshold.constant
    if threshold.log_log_time:
        value = value + threshold.log_log_time * np.log(log_time)
    if threshold.log_pulls:
        value = value + threshold.log_pulls * np.log(pulls)
    return value, (threshold.log_time + threshold.log_log_time / log_time) / time
