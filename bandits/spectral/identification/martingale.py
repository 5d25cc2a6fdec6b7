"""The martingale behind every test and every interval of this package.

A *part* is a stream of independent outcomes f in [0, 1] with an unknown mean m: the shots of one
arm in one setting. A bet with the gain γ > 0 multiplies a capital by (1 + γf)/(1 + γm) at each
shot, which has the mean 1. The *evidence* is the logarithm of the average capital over a prior on
the parts' gains. At the true means the capital is a martingale, in whatever order the parts are
measured, so by Ville's inequality the evidence ever reaches ln(1/δ) with a chance of at most δ.

The evidence is convex in the means, and falls with each of them.

`decide` runs the NumPy form of each operation. Compiled code runs the same operation in loops,
which numba compiles ten times as fast.
"""

from math import exp, inf, log, log1p

import numpy as np

from quantumkinf.base.jit import jitable
from quantumkinf.base.linear_algebra import Array

#: The bets, as ln θ, where θ = ln(1 + γ) is the shift in the log-odds that a bet expects. The
#: smallest suits 1e12 shots. The spacing loses at most 2.3% of the best rate of growth.
_LOG_SHIFTS = np.linspace(-12.0, 2.7, 50)
GAINS = np.expm1(np.exp(_LOG_SHIFTS))
#: The prior draws one scale for all parts, and then each part's ln θ near that scale. Parts with
#: similar shots need similar bets, so the cost of not knowing the bet is paid about once.
_SCALES = _LOG_SHIFTS[::2]
_SCALE_CENTRE, _SCALE_WIDTH, _SPREAD = -1.2, 1.5, 0.25


def _cauchy(distances: Array) -> Array:
    weights = 1 / (1 + distances**2)
    return weights / weights.sum(axis=0)


#: (scales,) and (gains, scales). Heavy tails keep the cost of any other bets logarithmic.
SCALE_PRIOR = _cauchy((_SCALES - _SCALE_CENTRE) / _SCALE_WIDTH)
GAIN_PRIOR = _cauchy((_LOG_SHIFTS[:, None] - _SCALES) / _SPREAD)


def log_payoffs(counts: Array, levels: Array) -> tuple[Array, Array]:
    """Σ ln(1 + γf) over each part's shots, as `(parts, gains)`, and the numbers of shots."""
    payoffs = counts[:, None] @ np.log1p(levels[:, :, None] * GAINS)
    return payoffs[:, 0], counts.sum(axis=1)


def evidence_at(payoffs: Array, shots: Array, means: Array) -> tuple[float, Array, Array]:
    """The evidence against the parts having exactly these means, its gradient and its Hessian."""
    stakes, pulls = means[:, None] * GAINS, shots[:, None]
    logs, slopes = payoffs - pulls * np.log1p(stakes), GAINS / (1 + stakes)
    peaks = logs.max(axis=1, keepdims=True)
    by_gain = np.exp(logs - peaks)
    # Each part's capital at each scale, and its two derivatives in the mean relative to it.
    capitals = by_gain @ GAIN_PRIOR
    first = -pulls * ((by_gain * slopes) @ GAIN_PRIOR) / capitals
    second = pulls * (pulls + 1) * ((by_gain * slopes * slopes) @ GAIN_PRIOR) / capitals
    by_scale = np.log(capitals).sum(axis=0)
    peak = by_scale.max()
    posterior = SCALE_PRIOR * np.exp(by_scale - peak)
    total = posterior.sum()
    posterior /= total
    gradient = first @ posterior
    hessian = (first * posterior) @ (first.T - gradient)
    hessian.flat[:: len(means) + 1] = second @ posterior - gradient * gradient
    return float(peaks.sum() + peak) + log(total), gradient, hessian


def _log_payoffs_in_loops(counts: Array, levels: Array) -> tuple[Array, Array]:
    payoffs, shots = np.zeros((len(counts), len(GAINS))), np.zeros(len(counts))
    for part in range(len(counts)):
        for outcome in range(counts.shape[1]):
            count, level = counts[part, outcome], levels[part, outcome]
            shots[part] += count
            if count > 0 and level > 0:
                for bet in range(len(GAINS)):
                    payoffs[part, bet] += count * log1p(level * GAINS[bet])
    return payoffs, shots


def _evidence_in_loops(payoffs: Array, shots: Array, means: Array) -> tuple[float, Array, Array]:
    parts, scales = len(means), len(SCALE_PRIOR)
    first, second = np.zeros((parts, scales)), np.zeros((parts, scales))
    logs, posterior, value = np.zeros(len(GAINS)), np.zeros(scales), 0.0
    for part in range(parts):
        pulls, peak, capitals, total = shots[part], -inf, np.zeros(scales), 0.0
        for bet in range(len(GAINS)):
            logs[bet] = payoffs[part, bet] - pulls * log1p(means[part] * GAINS[bet])
            peak = max(peak, logs[bet])
        for bet in range(len(GAINS)):
            capital, slope = exp(logs[bet] - peak), GAINS[bet] / (1 + means[part] * GAINS[bet])
            for scale in range(scales):
                share = capital * GAIN_PRIOR[bet, scale]
                capitals[scale] += share
                first[part, scale] += share * slope
                second[part, scale] += share * slope * slope
        for scale in range(scales):
            first[part, scale] *= -pulls / capitals[scale]
            second[part, scale] *= pulls * (pulls + 1) / capitals[scale]
            posterior[scale] = (posterior[scale] if part else SCALE_PRIOR[scale]) * capitals[scale]
            total += posterior[scale]
        for scale in range(scales):
            posterior[scale] /= total
        value += peak + log(total)

    gradient, hessian = np.zeros(parts), np.zeros((parts, parts))
    for part in range(parts):
        for scale in range(scales):
            gradient[part] += posterior[scale] * first[part, scale]
            hessian[part, part] += posterior[scale] * second[part, scale]
        hessian[part, part] -= gradient[part] * gradient[part]
        for other in range(part):
            for scale in range(scales):
                deviation = first[other, scale] - gradient[other]
                hessian[part, other] += posterior[scale] * first[part, scale] * deviation
            hessian[other, part] = hessian[part, other]
    return value, gradient, hessian


jitable(log_payoffs, loops=_log_payoffs_in_loops, _nrt=True)
jitable(evidence_at, loops=_evidence_in_loops, _nrt=True)
