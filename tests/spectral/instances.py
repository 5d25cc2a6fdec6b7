"""Instances, as eigenvalues and the arms' laws on them."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from bandits import spectral
from quantumkinf.base.linear_algebra import random_isometry, random_state


class Classical(NamedTuple):
    values: np.ndarray
    laws: np.ndarray

    @property
    def arms(self):
        return [np.diag(law) for law in self.laws]

    @property
    def effect(self):
        return np.diag(self.values)

    def simulate(self, *arguments, **options):
        return spectral.simulate(self.arms, self.effect, *arguments, progress=False, **options)


def classical(values, laws):
    return Classical(np.array(values, dtype=float), np.array(laws, dtype=float))


def bernoulli(*means):
    return classical([0, 1], [(1 - mean, mean) for mean in means])


def random_quantum(seed):
    """Arms of any rank, and a reward observable on any scale."""
    rng = np.random.default_rng(seed)
    dimension = rng.integers(2, 6)
    basis = random_isometry(rng, dimension, dimension)
    effect = (basis * rng.normal(size=dimension) * 10 ** rng.uniform(-2, 2)) @ basis.conj().T
    ranks = rng.integers(1, dimension + 1, rng.integers(2, 6))
    return [random_state(rng, dimension, rank) for rank in ranks], effect


REFERENCE = {
    "A": bernoulli(0.95, 0.5),
    "B": bernoulli(0.1, *[0.05, 0.02, 0.01] * 3),
    "C": classical(
        [0, 0.5, 1],
        [(0.1, 0.3, 0.6), (0.05, 0.55, 0.4), (0.3, 0.1, 0.6), (0.2, 0.5, 0.3), (0.5, 0.3, 0.2)],
    ),
}
AWKWARD = {
    "tied": bernoulli(0.6, 0.6, 0.3),
    "top": bernoulli(1.0, 0.9, 0.0),
    "two at the top": bernoulli(1.0, 1.0, 0.5),
    "top unseen": classical([-3, 1, 2, 50], [(0.2, 0.5, 0.3, 0), (0.9, 0.1, 0, 0), (0, 1, 0, 0)]),
    "rare": classical([0, 1, 3], [(0.01, 0.01, 0.98), (0.3, 0.3, 0.4)]),
    "one arm": bernoulli(0.3),
    "many levels": classical(range(12), np.random.default_rng(0).dirichlet([0.3] * 12, 3)),
    "many arms": bernoulli(0.97, *np.linspace(0, 0.8, 69)),
}
QUBITS = {"coherent": np.array([[0.5, 0.45], [0.45, 0.5]]), "best": np.diag([0.95, 0.05])}
UP = np.diag([1.0, 0.0])


def assert_same_law(one, other):
    """Two samples (runs, arms) of pulls pass a rank test on each arm."""
    assert stats.mannwhitneyu(one, other).pvalue.min() > 1e-3
