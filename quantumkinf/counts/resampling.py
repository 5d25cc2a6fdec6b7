"""Linear estimates of one source's spectral law and state, with draws that show their noise.

The estimates are linear in the observed frequencies, so they have no bias. The likelihood fit has
one: it keeps to positive matrices, which lowers the fidelity of a nearly pure state.
"""

from typing import NamedTuple

import numpy as np

from quantumkinf.base.errors import InputError
from quantumkinf.base.limits import check_entries
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.pauli import pauli_coefficients, pauli_matrix, word_at, word_index
from quantumkinf.base.repair import Eigenspaces, nearest_state
from quantumkinf.base.settings import is_unmeasured
from quantumkinf.counts.counts import Counts
from quantumkinf.counts.fit import MAX_FIT_DIMENSION, StateFit, checked_fit
from quantumkinf.counts.means import PauliMeans
from quantumkinf.counts.model_check import ModelCheck

#: The norm of a random matrix varies little, so a few draws fix its mean.
_NORM_DRAWS = 8
#: Added to each Poisson variance, as a share of their mean, so that the weights depend little on
#: the noise in the darkest counts, which would bias the estimate.
_LEAST_VARIANCE = 0.05
#: Counts are redrawn this many at a time, which bounds the memory.
_CELLS_AT_ONCE = 2**20


class StateEstimate(NamedTuple):
    """What is known of a state that the measurements determine."""

    state: Array  #: a density matrix that fits the data
    linear: Array  #: the linear estimate, which may have negative eigenvalues
    noise: float  #: the mean operator norm of that estimate's error


class SourceEstimate(NamedTuple):
    """What is known of one source."""

    #: (1 + draws, levels): the estimate of the spectral law, then its draws. Each row sums to 1,
    #: and may have negative entries.
    laws: Array
    state: StateEstimate | None
    check: ModelCheck | None = None


def level_weights(counts: Counts, precisions: Array, spaces: Eigenspaces, name: str) -> Array:
    """The weights `(settings, outcomes, levels)` that turn frequencies into the spectral law."""
    settings, levels = counts.settings, len(spaces.values)
    check_entries((levels, *settings.shape), f"the estimator for {name}", "use fewer settings")

    def weights_of(values: Array, what: str) -> Array:
        matrix = spaces.combination(values)
        try:
            return settings.weights(matrix, precisions, what, spaces.uncertainty)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None

    # The effect itself comes first, since its terms are the ones that the user knows.
    weights_of(spaces.values - spaces.values[0], "the effect")
    what = "a spectral projector of the effect"
    return np.stack([weights_of(unit, what) for unit in np.eye(levels)], axis=-1)


def from_counts(
    counts: Counts, spaces: Eigenspaces, draws: int, rng: np.random.Generator, name: str
) -> SourceEstimate:
    """Draw each setting's outcome law from the Dirichlet law of its counts.

    Each draw has one further count, in the cell that raises the mean most or, on a fair coin, in
    the one that lowers it most. Outcomes that were never seen thus remain possible, and for a
    single binomial the quantiles are the mid-p interval.
    """
    settings, levels = counts.settings, len(spaces.values)
    fit = None
    if counts.dimension <= MAX_FIT_DIMENSION:
        fit = checked_fit(counts, name, for_check_only=not settings.complete)

    precisions = _precisions(counts, fit)
    weights = level_weights(counts, precisions, spaces, name)
    mean_weights = weights @ spaces.values
    law = np.tensordot(counts.frequencies, weights, 2)
    if not law.sum() > 0:
        raise InputError(f"{name}: the counts are too few to estimate the source's brightness")

    # How far one more count in each cell would move the mean.
    if counts.poisson:
        mean = law @ spaces.values / law.sum()
        influence = (mean_weights - mean * weights.sum(-1)) / counts.exposures[:, None]
    else:
        setting_means = np.vecdot(mean_weights, counts.frequencies)[:, None]
        influence = (mean_weights - setting_means) / (counts.shots[:, None] + 1)
        influence *= settings.probabilities(np.eye(counts.dimension)) > 0
    extremes = np.array([influence.argmin(), influence.argmax()])

    laws = [law[None]]
    # A setting whose outcomes all have one weight contributes a constant, and is not redrawn.
    varies = np.ptp(weights, axis=1).max(-1) > 1e-12 * abs(weights).max()
    varies[extremes // settings.shape[1]] = True
    varies |= counts.poisson
    constant = weights[~varies, 0].sum(0)
    extremes = np.searchsorted(np.flatnonzero(varies.repeat(settings.shape[1])), extremes)
    values, weights = counts.values[varies], weights[varies].reshape(-1, levels)
    at_once = max(_CELLS_AT_ONCE // values.size, 1)
    for start in range(0, draws, at_once):
        size = min(at_once, draws - start)
        redrawn = rng.standard_gamma(values.ravel(), (size, values.size))
        redrawn[np.arange(size), rng.choice(extremes, size)] += rng.standard_exponential(size)
        frequencies = _frequencies(counts, redrawn.reshape(size, *values.shape))
        laws.append(frequencies.reshape(size, -1) @ weights + constant)
    state = (
        _state_from_counts(counts, precisions, fit.state, rng) if fit and fit.determined else None
    )
    return SourceEstimate(_normalised(np.concatenate(laws)), state, fit.check if fit else None)


def from_means(
    means: PauliMeans, spaces: Eigenspaces, draws: int, rng: np.random.Generator, name: str
) -> SourceEstimate:
    """Draw each mean from the normal law of its standard error."""
    d, qubits = means.dimension, means.dimension.bit_length() - 1
    places = [word_index(word) for word in means.means]
    values, errors = (np.array(list(part.values())) for part in (means.means, means.errors))

    def weights_of(levels: Array, what: str) -> Array:
        coefficients = pauli_coefficients(spaces.combination(levels))
        lacking = coefficients.copy()
        lacking[places] = 0
        if is_unmeasured(lacking, coefficients[1:], coefficients, spaces.uncertainty):
            word = word_at(int(abs(lacking).argmax()), qubits)
            raise InputError(f"{name}: the mean of {word} is missing, and {what} has that term")
        return coefficients[places]

    weights_of(spaces.values, "the effect")
    what = "a spectral projector of the effect"
    weights = np.array([weights_of(unit, what) for unit in np.eye(len(spaces.values))])
    law = weights @ values
    root = np.linalg.qr((weights * errors).T, mode="r")
    laws = np.vstack([law, law + rng.standard_normal((draws, len(root))) @ root])
    if len(places) < d * d:
        return SourceEstimate(_normalised(laws), None)
    linear = pauli_matrix(means.means) / d
    noises = errors * rng.standard_normal((_NORM_DRAWS, len(errors))) / d
    deviations = [pauli_matrix(dict(zip(means.means, noise, strict=True))) for noise in noises]
    state = StateEstimate(nearest_state(linear), linear, _mean_norm(np.array(deviations)))
    return SourceEstimate(_normalised(laws), state)


def from_state(state: Array, spaces: Eigenspaces, draws: int) -> SourceEstimate:
    """A state that is known exactly."""
    laws = np.tile(spaces.laws(state).clip(0), (1 + draws, 1))
    return SourceEstimate(_normalised(laws), StateEstimate(state, state, 0.0))


def _precisions(counts: Counts, fit: StateFit | None) -> Array:
    """The weight of each setting in the least squares: the inverse variance of its frequencies.

    A dark projector has far less Poisson noise than a bright one. Allowing for that narrows the
    interval of a fidelity of 0.996 about tenfold.
    """
    if fit is None or not counts.poisson:
        return counts.exposures
    expected = fit.expected[:, 0]
    return counts.exposures**2 / (expected + _LEAST_VARIANCE * expected.mean() + 1)


def _state_from_counts(
    counts: Counts, precisions: Array, fitted: Array, rng: np.random.Generator
) -> StateEstimate:
    # One further count a setting keeps a setting with a single outcome from looking exact.
    values = counts.values + 1 / counts.values.shape[1]
    redrawn = _frequencies(counts, rng.standard_gamma(values, (_NORM_DRAWS, *values.shape)))
    all_frequencies = counts.frequencies, _frequencies(counts, values), *redrawn
    matrices = np.array([counts.settings.invert(f, precisions) for f in all_frequencies])
    matrices /= np.trace(matrices, axis1=1, axis2=2).real[:, None, None]
    return StateEstimate(fitted, matrices[0], _mean_norm(matrices[2:] - matrices[1]))


def _frequencies(counts: Counts, values: Array) -> Array:
    """Redrawn `values` `(..., settings, outcomes)` per shot, or per unit of exposure."""
    return values / (counts.exposures[:, None] if counts.poisson else values.sum(-1, keepdims=True))


def _normalised(laws: Array) -> Array:
    return laws / laws.sum(-1, keepdims=True)


def _mean_norm(matrices: Array) -> float:
    return float(abs(np.linalg.eigvalsh(matrices)).max(-1).mean())
