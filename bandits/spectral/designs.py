"""Baselines that show what the choice of measurement is worth.

All follow one rule, so that only their measurements differ: pull the arm of highest likelihood
index, with g = ln t + ln ln t. To keep the cost down, an arm's pulls grow by a tenth at a time and
t is rounded up to a power of two.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from bandits.spectral.kernel import as_losses
from bandits.spectral.likelihood import Likelihood
from bandits.spectral.python_loop import Problem, Pull
from bandits.spectral.thresholds import Threshold, threshold_at
from quantumkinf.arrays import Array, dagger
from quantumkinf.inputs import as_measurement, as_observable
from quantumkinf.measurement import basis_effects
from quantumkinf.sampling import random_isometry

MAX_DESIGN_DIMENSION = 16
_THRESHOLD = Threshold(log_log_time=1.0)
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
        self.time, self.rounded_time = 1, 4

    def select(self) -> Pull:
        arm = int(self.rng.choice(np.flatnonzero(self.shortfalls <= self.shortfalls.min() + _TIE)))
        self.effects = self.design(self.arms[arm])
        return Pull(arm, self.effects, copies=int(self.arms[arm].counts.sum()) // 10 + 1)

    def update(self, arm: int, outcome: Array) -> None:
        self.arms[arm].add(self.effects, outcome)
        self.time += int(outcome.sum())
        stale = [arm]
        if self.time > self.rounded_time:
            self.rounded_time *= 2
            stale = [other for other, known in enumerate(self.arms) if known.counts.any()]
        threshold = threshold_at(_THRESHOLD, self.rounded_time, 1)[0]
        for other in stale:
            self.shortfalls[other] = self.arms[other].shortfall(threshold)


@dataclass(frozen=True, eq=False)
class FixedMeasurement:
    """The baseline that always measures one POVM: effects `(outcomes, d, d)`, or a function that
    makes them from the reward observable."""

    measurement: Any

    def effects(self, effect: Any) -> Array:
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
        if len(known.effects) <= dimension**2:
            return basis_effects(random_isometry(rng, dimension, dimension))
        return basis_effects(_fidelity_basis(known.optimistic, known.likeliest))

    return LikelihoodUCB(problem, rng, design)


def _fidelity_basis(one: Array, other: Array) -> Array:
    """The basis of Fuchs and Caves, whose outcome laws have the fidelity of AA† and BB†."""
    left, _, right = np.linalg.svd(dagger(one) @ other)
    # With the factors aligned, one = G · other for a positive G, and the basis is G's own.
    ratio = one @ left @ right @ np.linalg.inv(other)
    return np.linalg.eigh(ratio + dagger(ratio))[1]


def spectral_basis(effect: Any) -> Array:
    """The effects of an eigenbasis of the reward observable."""
    return basis_effects(_eigenbasis(effect))


def tilted_basis(effect: Any, angle: float = np.pi / 8) -> Array:
    """The effects of the eigenbasis with its highest and lowest vectors turned towards each other
    by the Bloch angle `angle`, and likewise each next pair. For F = |0⟩⟨0|, z turns towards x."""
    basis = _eigenbasis(effect)
    signs = np.sign(np.arange(len(basis)) - (len(basis) - 1) / 2)
    turn = signs * angle / 2
    return basis_effects(basis * np.cos(turn) + basis[:, ::-1] * np.sin(turn))


def complete_povm(effect: Any) -> Array:
    """An informationally complete POVM: the eigenvectors of the reward observable and four equal
    superpositions of each pair of them. For a qubit it is a random choice of X, Y or Z."""
    vectors = list(_eigenbasis(effect).T)
    mixed = [
        (one + phase * other) / np.sqrt(2)
        for one, other in combinations(vectors, 2)
        for phase in (1, -1, 1j, -1j)
    ]
    return basis_effects(np.transpose(vectors + mixed)) / (2 * len(vectors) - 1)


def _eigenbasis(effect: Any) -> Array:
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
