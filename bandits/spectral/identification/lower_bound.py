"""The characteristic time T*: how many shots any rule needs to find the best arm."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import inf, log, log1p
from numbers import Real
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.optimize import brentq

from bandits.spectral.bandit import as_bandit
from bandits.spectral.identification.rule import as_error_rate
from quantumkinf.base.errors import ConvergenceError, InputError
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.observables import SpectralLaws
from quantumkinf.base.results import Result, supported_digits
from quantumkinf.base.rounding import DOUBLE, round_off
from quantumkinf.base.types import ArmsLike, EffectLike
from quantumkinf.counts.counts import Counts
from quantumkinf.solver.classical import solve_law

#: The relative width of the bracket that the search must reach, beyond what round-off explains.
_MAX_WIDTH = 1e-7
_ROOT_OPTIONS: dict[str, Any] = {"xtol": 1e-300, "rtol": 4 * DOUBLE, "maxiter": 500}


@dataclass(frozen=True, repr=False, eq=False)
class CharacteristicTime(Result):
    """The characteristic time T* of an instance, in shots per nat, and how to share the shots.

    Attributes
    ----------
    value, lower, upper : float
        T* and its bracket. They are inf if the best arms tie, and 0 if there is only one arm.
    weights : ndarray, shape (arms,)
        The optimal share of each arm, which attains `upper`. Tied best arms share equally.
    names : list
        The arms.

    Examples
    --------
    >>> from bandits import spectral
    >>> round(spectral.characteristic_time([0.99, 0.98], [0, 1]).least_shots(0.05))
    3064
    """

    value: float
    lower: float
    upper: float
    weights: Array
    names: list[str] | list[int]

    columns: ClassVar[tuple[str, ...]] = ("names", "weights")

    def least_shots(self, delta: float = 0.05) -> float:
        """The mean number of shots below which no rule finds the best arm.

        Parameters
        ----------
        delta : float
            The greatest chance of error that the rule has on any instance.

        Returns
        -------
        float
            kl(δ, 1 − δ) times the lower end of T*.

        Examples
        --------
        >>> from bandits import spectral
        >>> round(spectral.characteristic_time([0.6, 0.5], [0, 1]).least_shots(1e-6))
        2731
        """
        delta = as_error_rate(delta)
        nats = (1 - 2 * delta) * (log1p(-delta) - log(delta))
        return nats * self.lower if nats else 0.0

    def heading(self) -> str:
        return f"Characteristic time T* = {supported_digits(self.value, self.lower, self.upper)}"

    def table_columns(self) -> dict[str, Any]:
        return {"arm": self.names, "weight": self.weights}

    def printed_columns(self) -> dict[str, Any]:
        return {"arm": self.names, "weight": [f"{weight:.5g}" for weight in self.weights]}

    def footnotes(self) -> Sequence[str]:
        if self.value == inf:
            return ["The best arms tie, so no number of shots shows that one of them is better."]
        return [f"With an error of 0.05, every rule needs {self.least_shots():,.1f} shots or more."]

    def __float__(self) -> float:
        return self.value


def characteristic_time(arms: ArmsLike, effect: EffectLike) -> CharacteristicTime:
    """Compute T*, which bounds the shots that any rule needs to find the best arm.

    With arm 1 the best, 1/T* = max over w of min over k and x of w₁K⁻(p₁, x) + wₖK⁺(pₖ, x). Here
    K⁺ is K_inf of an arm's spectral law and K⁻ its mirror image. A rule with the error δ needs
    kl(δ, 1 − δ) T* shots on average, whatever it measures on single copies.

    Parameters
    ----------
    arms : ArmsLike
        States of dimension d, in a sequence or by name. If `effect` is a list of rewards, each arm
        is its list of probabilities or, for two rewards, its probability of the second.
    effect : EffectLike
        The reward observable `(d, d)`, or the list of rewards of classical arms.

    Returns
    -------
    CharacteristicTime
        `value`, `lower`, `upper`, `weights`, and `least_shots(delta)`.

    Raises
    ------
    InputError
        If an arm is no state, or the effect is not Hermitian.
    ConvergenceError
        If the bracket cannot be closed.

    Examples
    --------
    >>> from bandits import spectral
    >>> time = spectral.characteristic_time([0.99, 0.98], [0, 1])
    >>> round(time.value, 6), time.weights.round(5).tolist()
    (1156.226195, [0.52806, 0.47194])
    """
    given = arms.values() if isinstance(arms, Mapping) else arms if isinstance(arms, list) else ()
    if any(map(_is_counts, given)):
        raise InputError(
            "arms must be states or probabilities, not counts; for counts, decide(...).more_shots "
            "forecasts the shots, and fit_state(counts) gives a state"
        )
    bandit = as_bandit(arms, effect)
    return time_of(bandit.spectrum, bandit.names)


def time_of(spectrum: SpectralLaws, names: list[str] | list[int]) -> CharacteristicTime:
    """`characteristic_time` of the arms' spectral laws."""
    is_best = spectrum.gaps == 0
    if is_best.sum() > 1 or len(names) == 1:
        value = inf if len(names) > 1 else 0.0
        return CharacteristicTime(value, value, value, is_best / is_best.sum(), names)
    values = (spectrum.values - spectrum.values[-1]) / np.ptp(spectrum.values)
    best = spectrum.laws[is_best][0]
    pairs = [_Pair(best, law, values) for law in spectrum.laws[~is_best]]

    # Give the best arm one shot, and each rival as many as make its divergence `level`. The sum of
    # K⁻/K⁺ over the rivals rises with the level, and is 1 at the optimum.
    def excess(level: float) -> float:
        points = [pair.at_level(level) for pair in pairs]
        return 0.5 - 1 / (1 + sum(p.falling / p.rising if p.rising else inf for p in points))

    level = lowest = min(pair.balanced_level() for pair in pairs)
    while excess(lowest) > 0:
        lowest /= 2
    if lowest < level:
        level = brentq(excess, lowest, 2 * lowest, **_ROOT_OPTIONS)
    points = [pair.at_level(level) for pair in pairs]
    ratios = np.array([max(level - point.falling, 0) / point.rising for point in points])

    least = min(pair.least_divergence(ratio) for pair, ratio in zip(pairs, ratios, strict=True))
    upper = (1 + ratios.sum()) / least
    lower = sum(1 / p.rising for p in points) / max(1, sum(p.falling / p.rising for p in points))
    # A divergence is about the square of a gap, which has the round-off of the means.
    noise = 4 * round_off(len(values)) * max(-pair.low / (pair.high - pair.low) for pair in pairs)
    if not abs(upper - lower) <= (_MAX_WIDTH + 10 * noise) * upper:
        raise ConvergenceError(f"T* could be bracketed only to [{lower:.9g}, {upper:.9g}]")
    weights = np.ones(len(names))
    weights[~is_best] = ratios
    lower, upper = sorted([float(lower), float(upper)])
    value = (lower + upper) / 2
    lower, upper = max(lower * (1 - noise), 0.0), upper * (1 + noise)
    return CharacteristicTime(value, lower, upper, weights / weights.sum(), names)


def _is_counts(arm: Any) -> bool:
    """Whether an arm holds counts, in settings or by eigenvalue. Other mappings are Pauli means."""
    if isinstance(arm, Mapping):
        return any(isinstance(n, Mapping) or isinstance(key, Real) for key, n in arm.items())
    return isinstance(arm, Counts)


class _Point(NamedTuple):
    """The divergences of the best arm and of a rival from the laws with one mean between theirs."""

    falling: float  #: K⁻ of the best arm
    falling_slope: float  #: −dK⁻/dx
    rising: float  #: K⁺ of the rival
    rising_slope: float


class _Pair:
    """The best arm and one rival, on eigenvalues from −1 to 0."""

    def __init__(self, best: Array, rival: Array, values: Array) -> None:
        self._best, self._rival = best.tolist(), rival.tolist()
        self._values, self._mirrored = values.tolist(), (-values).tolist()
        self.low, self.high = float(rival @ values), float(best @ values)
        # At the means themselves a slope can jump, and a divergence can be infinite.
        margin = max(1e-3 * _MAX_WIDTH * (self.high - self.low), -len(values) * DOUBLE * self.low)
        self._ends = self.low + margin, self.high - margin

    def at(self, mean: float) -> _Point:
        falling, falling_odds = solve_law(self._best, self._mirrored, -mean, 1.0)
        rising, rising_odds = solve_law(self._rival, self._values, mean, 0.0)
        slopes = 1 / ((1 + falling_odds) * (1 + mean)), 1 / ((1 + rising_odds) * -mean)
        return _Point(falling, slopes[0], rising, slopes[1])

    def balanced_level(self) -> float:
        """The level at which K⁻ = K⁺."""
        return _level(self.at(self._root(lambda point: point.falling - point.rising)))

    def at_level(self, level: float) -> _Point:
        """The minimiser of K⁻ + rK⁺, for the r that makes the minimum `level`."""
        return self.at(self._root(lambda point: 0.5 - level / (level + _level(point))))

    def least_divergence(self, ratio: float) -> float:
        """A lower bound on the minimum of K⁻ + ratio · K⁺, from a tangent of this convex sum."""
        mean = self._root(lambda point: point.falling_slope - ratio * point.rising_slope)
        point = self.at(mean)
        slope = ratio * point.rising_slope - point.falling_slope
        fall = min(slope * (self.low - mean), slope * (self.high - mean))
        return point.falling + ratio * point.rising + fall

    def _root(self, falling: Callable[[_Point], float]) -> float:
        """Where a function that falls with the mean passes 0, or the end nearest to that."""
        low, high = self._ends
        if falling(self.at(low)) <= 0:
            return low
        if falling(self.at(high)) >= 0:
            return high
        return brentq(lambda mean: falling(self.at(mean)), low, high, **_ROOT_OPTIONS)


def _level(point: _Point) -> float:
    """K⁻ + rK⁺ at `point`, for the r that makes it the minimiser."""
    if not point.rising_slope:
        return point.falling
    return point.falling + point.rising * point.falling_slope / point.rising_slope
