"""Baselines that show what the choice of measurement is worth.

All follow one rule, so that only their measurements differ: pull the arm of highest likelihood
index, with g = ln t + ln ln t. To keep the cost down, an arm's pulls grow by a tenth at a time
and t is rounded up to a power of two.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from bandits.spectral.policies.interface import as_losses
from bandits.spectral.policies.kl_index import Threshold, threshold_at
from bandits.spectral.policies.likelihood_index import Likelihood
from bandits.spectral.python_loop import Problem, Pull
from quantumkinf.base.linear_algebra import Array, dagger, random_isometry
from quantumkinf.base.observables import as_measurement, as_observable, basis_effects
from quantumkinf.base.types import EffectLike, MeasurementLike

#: A Newton step costs d⁶, which above this makes a run take minutes.
MAX_DESIGN_DIMENSION = 16
_THRESHOLD = Threshold(log_log_time=1.0)
#: Shortfalls this close are tied.
_TIE = 1e-9

#: The effects to measure next on an arm, given what is known of it.
Design = Callable[[Likelihood], Array]


class LikelihoodUCB:
    """The policy of all the baselines."""

    def __init__(self, problem: Problem, rng: np.random.Generator, design: Design) -> None:
        values, vectors = np.linalg.eigh(problem.effect)
        losses = as_losses(values) * (len(problem.eigenvalues) > 1)
        loss = (vectors * losses) @ dagger(vectors)
        self.arms = [Likelihood(loss) for _ in range(problem.arms)]
        self.shortfalls = np.full(problem.arms, -1.0)
        self.design, self.rng = design, rng
        self.time, self.rounded_time, self.threshold = 1, 0, 0.0
        self.awaited: deque[Array] = deque()  # the POVMs whose outcomes have not arrived yet

    def select(self) -> Pull:
        (tied,) = (self.shortfalls <= self.shortfalls.min() + _TIE).nonzero()
        arm = int(tied[int(self.rng.random() * len(tied))])
        self.awaited.append(self.design(self.arms[arm]))
        return Pull(arm, self.awaited[-1], copies=self.arms[arm].pulls // 10 + 1)

    def update(self, arm: int, outcome: Array) -> None:
        self.arms[arm].add(self.awaited.popleft(), outcome)
        self.time += int(outcome.sum())
        stale = [arm]
        if self.time > self.rounded_time:
            self.rounded_time = max(1 << (self.time - 1).bit_length(), 4)
            self.threshold = float(threshold_at(_THRESHOLD, self.rounded_time, 1)[0])
            stale = [other for other, known in enumerate(self.arms) if known.pulls]
        for other in stale:
            self.shortfalls[other] = self.arms[other].shortfall(self.threshold)


@dataclass(frozen=True, eq=False)
class FixedMeasurement:
    """The baseline that always measures one POVM, under the rule of "fixed-spectral".

    Parameters
    ----------
    measurement
        The effects `(outcomes, d, d)`, or a function that makes them from the reward observable.

    Examples
    --------
    >>> import numpy as np
    >>> from bandits import spectral
    >>> arms, effect = [[[0.5, 0.45], [0.45, 0.5]], np.diag([0.95, 0.05])], np.diag([1, 0])
    >>> tilted = spectral.FixedMeasurement(spectral.tilted_basis(effect, angle=0.1))
    >>> results = spectral.simulate(arms, effect, {"tilted": tilted}, horizon=100, runs=2)
    >>> bool(results.information[0, 0] < results.k_inf[0])
    True
    """

    measurement: MeasurementLike

    def effects(self, effect: EffectLike) -> Array:
        """The POVM `(outcomes, d, d)` for this reward observable."""
        matrix = as_observable(effect, "effect").matrix
        given = self.measurement(matrix) if callable(self.measurement) else self.measurement
        return as_measurement(given, "measurement", len(matrix))

    def __call__(self, problem: Problem, rng: np.random.Generator) -> LikelihoodUCB:
        effects = self.effects(problem.effect)
        return LikelihoodUCB(problem, rng, lambda known: effects)


def adaptive_basis(problem: Problem, rng: np.random.Generator) -> LikelihoodUCB:
    """The baseline that measures the basis in which the running estimate of an arm differs most
    from its optimistic state, after d + 1 random bases."""
    dimension = problem.dimension

    def design(known: Likelihood) -> Array:
        if known.measurements <= dimension:
            return basis_effects(random_isometry(rng, dimension, dimension))
        return basis_effects(_fidelity_basis(known.optimistic, known.likeliest))

    return LikelihoodUCB(problem, rng, design)


def _fidelity_basis(one: Array, other: Array) -> Array:
    """The basis of Fuchs and Caves, whose outcome laws have the fidelity of AA† and BB†."""
    left, _, right = np.linalg.svd(dagger(one) @ other)
    # With the factors aligned, one = G · other for a positive G, and the basis is G's own.
    ratio = one @ left @ right @ np.linalg.inv(other)
    return np.linalg.eigh(ratio + dagger(ratio))[1]


def spectral_basis(effect: EffectLike) -> Array:
    """The measurement of an eigenbasis of the reward observable, in ascending order.

    Parameters
    ----------
    effect
        The reward observable, `(d, d)`.

    Returns
    -------
    array
        The effects, `(d, d, d)`.

    Raises
    ------
    InputError
        If `effect` is not Hermitian.

    Examples
    --------
    >>> from bandits import spectral
    >>> spectral.spectral_basis([[1, 0], [0, 0]])[-1].tolist()
    [[1.0, 0.0], [0.0, 0.0]]
    """
    return basis_effects(_eigenbasis(effect))


def tilted_basis(effect: EffectLike, angle: float = np.pi / 8) -> Array:
    """The measurement of a rotated eigenbasis of the reward observable.

    The highest and the lowest eigenvector are rotated towards each other, and so is each next pair.
    For F = |0⟩⟨0|, the z axis turns towards x.

    Parameters
    ----------
    effect
        The reward observable, `(d, d)`.
    angle
        The angle on the Bloch sphere of each pair, in radians.

    Returns
    -------
    array
        The effects, `(d, d, d)`.

    Raises
    ------
    InputError
        If `effect` is not Hermitian.

    Examples
    --------
    >>> from bandits import spectral
    >>> spectral.tilted_basis([[1, 0], [0, 0]], angle=1.5708)[-1].round(3).tolist()
    [[0.5, 0.5], [0.5, 0.5]]
    """
    basis = _eigenbasis(effect)
    signs = np.sign(np.arange(len(basis)) - (len(basis) - 1) / 2)
    turn = signs * angle / 2
    return basis_effects(basis * np.cos(turn) + basis[:, ::-1] * np.sin(turn))


def complete_povm(effect: EffectLike) -> Array:
    """An informationally complete POVM. For a qubit it is a random choice of X, Y or Z.

    It has the eigenvectors of the reward observable, and four equal superpositions of each pair.

    Parameters
    ----------
    effect
        The reward observable, `(d, d)`.

    Returns
    -------
    array
        The effects, `(d(2d − 1), d, d)`.

    Raises
    ------
    InputError
        If `effect` is not Hermitian.

    Examples
    --------
    >>> from bandits import spectral
    >>> spectral.complete_povm([[1, 0], [0, 0]]).shape
    (6, 2, 2)
    """
    vectors = list(_eigenbasis(effect).T)
    mixed = [
        (one + phase * other) / np.sqrt(2)
        for one, other in combinations(vectors, 2)
        for phase in (1, -1, 1j, -1j)
    ]
    return basis_effects(np.transpose(vectors + mixed)) / (2 * len(vectors) - 1)


def _eigenbasis(effect: EffectLike) -> Array:
    """With each vector's largest entry positive, since LAPACK's phases are arbitrary."""
    vectors = as_observable(effect, "effect").eigenvectors
    largest = vectors[abs(vectors).round(9).argmax(axis=0), np.arange(len(vectors))]
    return vectors * (abs(largest) / largest)


BASELINES: dict[str, Callable[[Problem, np.random.Generator], LikelihoodUCB]] = {
    "fixed-spectral": FixedMeasurement(spectral_basis),
    "fixed-complete": FixedMeasurement(complete_povm),
    "fixed-tilted": FixedMeasurement(tilted_basis),
    "adaptive-basis": adaptive_basis,
}
