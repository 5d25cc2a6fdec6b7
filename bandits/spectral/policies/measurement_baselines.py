"""Baselines that show what the choice of measurement is worth."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from bandits.spectral.policies.kernel import as_losses
from bandits.spectral.policies.thresholds import Threshold, threshold_at
from bandits.spectral.python_loop import Problem, Pull
from quantumkinf.base.errors import ConvergenceError
from quantumkinf.base.linear_algebra import Array, dagger, random_isometry
from quantumkinf.base.observables import as_measurement, as_observable, basis_effects

# An optimistic mean reward from the outcomes of any measurements on one arm.
#
#     index = max {Tr σF : ℓ(σ) ≥ max ℓ − g},   ℓ(σ) = Σ counts · ln Tr σE + ½ ln det σ
#
# The determinant hedges the likelihood, as half a count on each eigenvalue would, and keeps σ
# positive. On spectral outcomes this is the KL-UCB index of the counts plus one half.
#
# Newton steps are taken in X, with σ = R(I + X)R†, where the problem is well conditioned however
# nearly pure σ is. A Hermitian X is held as the real vector Re X + Im X, which is an isometry.


HEDGE = 0.5
#: A mean loss below this counts as none.
_NO_LOSS = 1e-9
_MAX_STEPS = 500


class Likelihood:
    """What is known of one arm. `loss` is the reward observable, turned and scaled to [0, 1]."""

    def __init__(self, loss: Array) -> None:
        dimension = len(loss)
        self.loss = loss
        self.effects = np.zeros((0, dimension, dimension), dtype=complex)
        self.counts = np.zeros(0)
        #: Factors R of the likeliest state and of the optimistic one, RR†.
        self.likeliest = self.optimistic = np.eye(dimension, dtype=complex) / np.sqrt(dimension)
        self._peak = 0.0

    def add(self, effects: Array, counts: Array) -> None:
        if np.array_equal(self.effects[-len(effects) :], effects):
            self.counts[-len(effects) :] += counts
        else:
            self.effects = np.concatenate([self.effects, effects])
            self.counts = np.append(self.counts, counts)
        self.likeliest, self._peak, _ = self._climb(self.likeliest, None)

    def shortfall(self, threshold: float) -> float:
        """The least mean loss among states whose likelihood is within `threshold` of the best."""
        self.optimistic, _, loss = self._climb(self.optimistic, self._peak - threshold)
        return loss

    def _climb(self, factor: Array, floor: float | None) -> tuple[Array, float, float]:
        """Maximise ℓ, or minimise the loss subject to ℓ ≥ `floor`. Returns R, ℓ and the loss."""
        seen, dimension = self.counts > 0, len(factor)
        counts, identity = self.counts[seen], np.eye(dimension).ravel()
        operators = np.concatenate([[np.eye(dimension), self.loss], self.effects[seen]])
        hedge = HEDGE * np.eye(dimension**2)
        for _ in range(_MAX_STEPS):
            local = dagger(factor) @ operators @ factor
            rows = (local.real + local.imag).reshape(len(local), -1)
            means = rows @ identity
            value = counts @ np.log(means[2:]) + 2 * HEDGE * np.linalg.slogdet(factor)[1]
            if floor is not None and means[1] < _NO_LOSS and value >= floor:
                return factor, value, 0.0
            scores = rows[2:] / means[2:, None]
            # Less its part along the trace, which is held fixed, the gradient is small.
            gradient = counts @ scores + HEDGE * identity
            gradient -= (counts.sum() + HEDGE * dimension) * rows[0]
            curvature = scores.T @ (counts[:, None] * scores) + hedge
            step, towards_loss = _solve_at_fixed_trace(curvature, rows[0], gradient, rows[1])
            gain = gradient @ step / 2
            if floor is not None:
                spare = max(value + gain - floor, 0.0)
                step -= np.sqrt(2 * spare / max(rows[1] @ towards_loss, 1e-100)) * towards_loss
            factor, size = _moved(factor, step)
            if size < 1e-3 and step @ curvature @ step < 1e-2:
                return factor, value + gain, means[1] + rows[1] @ step
        raise ConvergenceError("the search for an optimistic state did not converge")


def _solve_at_fixed_trace(curvature: Array, trace: Array, *forces: Array) -> Array:
    """The Newton step for each of `forces`, among steps orthogonal to `trace`."""
    solutions = np.linalg.solve(curvature, np.array([trace, *forces]).T).T
    along = solutions @ trace
    return solutions[1:] - (along[1:] / along[0])[:, None] * solutions[0]


def _moved(factor: Array, step: Array) -> tuple[Array, float]:
    """The factor after a step that is shortened to keep σ positive, and the step's full size."""
    square = step.reshape(factor.shape)
    changes, directions = np.linalg.eigh((square + square.T) / 2 + 0.5j * (square - square.T))
    size = max(-changes[0], changes[-1])
    moved = factor @ (directions * np.sqrt(1 + changes / max(1.0, 0.5 + size)))
    return moved / np.linalg.norm(moved), size


# All follow one rule, so that only their measurements differ: pull the arm of highest likelihood
# index, with g = ln t + ln ln t. To keep the cost down, an arm's pulls grow by a tenth at a time
# and t is rounded up to a power of two.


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
