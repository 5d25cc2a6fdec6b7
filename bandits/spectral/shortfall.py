"""The KL-UCB index, as its shortfall from the top of the spectrum.

    shortfall = min {Σ qᵢ lossᵢ : KL(q̂‖q) ≤ radius}
              = max over tilt > 0 of (exp(Σ q̂ᵢ ln(1 + tilt · lossᵢ) − radius) − 1) / tilt

The best tilt is the one at which q ∝ q̂ / (1 + tilt · loss) is at divergence `radius` from q̂.
"""

from math import exp, expm1, log, log1p, sqrt

from bandits.spectral.kernel import inlined, kernel
from quantumkinf.arrays import Array
from quantumkinf.errors import ConvergenceError

_ACCURACY = 1e-14
_LEAST_TILT, _MOST_TILT = 1e-30, 1e150
_MAX_STEPS = 200


@kernel
def kl_shortfall(
    counts: Array, losses: Array, pulls: float, mean: float, radius: float, tilt: float
) -> tuple[float, float, float]:
    """The shortfall, the rate at which it falls with `radius`, and the best tilt.

    `counts` sum to `pulls` and have the mean loss `mean`; `tilt` is where the search starts.
    """
    if mean == 0:
        return 0.0, 0.0, tilt
    if counts[len(counts) - 1] == 0:
        log_mean, reach = _at_infinite_tilt(counts, losses, pulls)
        if reach <= radius:  # The rest of the radius moves mass to the unseen top.
            shortfall = exp(log_mean - radius)
            return shortfall, shortfall, tilt

    low, high = _LEAST_TILT, 2 * _MOST_TILT
    for _ in range(_MAX_STEPS):
        log_mean, divergence, slope = _at_tilt(counts, losses, pulls, mean, tilt)
        miss = radius - divergence
        step = miss / slope
        guess = min(tilt * _growth(step, divergence, slope), _MOST_TILT)
        if abs(miss) < 0.01:
            # What is still to gain is known to second order, so the error is of third order.
            gain = miss * step / 2
            scaled = expm1(log_mean - radius) + gain
            if gain * abs(step) <= _ACCURACY * scaled:
                return scaled / tilt, scaled / tilt + 1 / guess, guess
        if miss > 0 and tilt == _MOST_TILT:
            return 0.0, 0.0, tilt
        low, high = (tilt, high) if miss > 0 else (low, tilt)
        tilt = guess if low < guess < high else sqrt(low * high)
    raise ConvergenceError("the search for a KL-UCB index did not converge")


@inlined
def _at_infinite_tilt(counts: Array, losses: Array, pulls: float) -> tuple[float, float]:
    """The mean of ln loss, and the largest divergence that tilting reaches."""
    log_mean, inverse_mean, atoms = 0.0, 0.0, 0
    for level in range(len(counts)):
        if counts[level] > 0:
            log_mean += counts[level] * log(losses[level])
            inverse_mean += counts[level] / losses[level]
            atoms += 1
    log_mean /= pulls
    return log_mean, (log_mean + log(inverse_mean / pulls) if atoms > 1 else 0.0)


@inlined
def _at_tilt(
    counts: Array, losses: Array, pulls: float, mean: float, tilt: float
) -> tuple[float, float, float]:
    """The mean of ln(1 + tilt · loss), the tilted law's divergence, and its slope in ln tilt."""
    log_mean, kept, moved, first, second = 0.0, 0.0, 0.0, 0.0, 0.0
    scale = tilt / (1 + tilt * mean)
    for level in range(len(counts)):
        if counts[level] > 0:
            share, push = counts[level] / pulls, tilt * losses[level]
            weight = 1 / (1 + push)
            if push > 0:
                log_mean += share * log1p(push)
            kept += share * weight
            moved += share * weight * push
            # The weight less that of the mean loss, in a form that does not cancel.
            deviation = scale * (mean - losses[level]) * weight
            first += share * deviation
            second += share * deviation * deviation
    divergence = log_mean + (log1p(-moved) if moved < 0.5 else log(kept))
    return log_mean, divergence, max((second - first * first) / kept, 1e-100)


@inlined
def _growth(step: float, divergence: float, slope: float) -> float:
    """The factor on the tilt that would be exact if the divergence were a power of it."""
    if divergence <= 0:
        return 4.0
    power = min(slope / divergence, 2.0)
    if abs(step) < 0.25:
        return 1 + step + (1 - power) * step * step / 2
    return exp(max(-20.0, min(log(max(1 + power * step, 1e-9)) / power, 20.0)))
