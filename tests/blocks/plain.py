"""Instances, and slow textbook versions of what the package computes."""

from functools import reduce
from math import log

import numpy as np
from scipy.special import rel_entr

from quantumkinf.base.linear_algebra import random_isometry, random_state

I, X, Y, Z = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])  # noqa: E741
RHO, EFFECT = (I + 0.9 * X) / 2, (I + Z) / 2
BUILT_IN = RHO, EFFECT, 0.95
K_INF = log(100 / 19) / 2


def effects_of(rows):
    return np.array([np.outer(row.conj(), row) for row in np.asarray(rows)])


BELL = effects_of(np.array([[1, 0, 0, 1], [1, 0, 0, -1], [0, 1, 1, 0], [0, 1, -1, 0]]) / 2**0.5)


def power(matrix, copies):
    return reduce(np.kron, [matrix] * copies)


def law(effects, state, copies):
    return np.einsum("xij,ji->x", effects, power(state, copies)).real.clip(0)


def per_copy(effects, rho, sigma, copies):
    return rel_entr(law(effects, rho, copies), law(effects, sigma, copies)).sum() / copies


def random_povm(rng, dimension, outcomes=None):
    return effects_of(random_isometry(rng, outcomes or dimension, dimension))


def random_problem(rng, dimension, rank=None):
    """A state, a reward observable that is no effect, and a threshold that needs solving."""
    rho = random_state(rng, dimension, rank)
    effect = 7 * random_state(rng, dimension) - 2 * np.eye(dimension)
    mean, top = np.trace(rho @ effect).real, np.linalg.eigvalsh(effect)[-1]
    return rho, effect, mean + rng.uniform(0.1, 0.9) * (top - mean)


def awkward_problems():
    rng = np.random.default_rng(11)
    return {
        "pure qubit": (np.outer([0.6, 0.8j], [0.6, -0.8j]), EFFECT, 0.9),
        "pure, at the bottom": (np.diag([0.0, 1]), EFFECT, 0.5),
        "commuting": (np.diag([0.3, 0.7]), EFFECT, 0.8),
        "near the mean": (RHO, EFFECT, 0.50001),
        "near the top": (RHO, EFFECT, 1 - 1e-6),
        "huge units": (RHO, 1e9 * Z + 3e9 * I, 3.9e9),
        "tiny units": (RHO, 1e-12 * Z, 0.9e-12),
        "singular qutrit": random_problem(rng, 3, 2),
        "degenerate top": (random_state(rng, 3), np.diag([0.0, 1, 1]), 0.95),
        "degenerate bottom": (random_state(rng, 3, 2), np.diag([0.0, 0, 1]), 0.9),
        "empty top": (np.pad(random_state(rng, 2), (0, 1)), np.diag([0, 0.5, 1]), 0.9),
    }


def assert_in_half_space(state, effect, threshold):
    assert np.allclose(state, state.conj().T, rtol=0, atol=1e-13)
    assert abs(np.trace(state) - 1) < 1e-12
    assert np.linalg.eigvalsh(state)[0] > -1e-12
    assert np.trace(state @ effect).real >= threshold - 1e-12 * np.linalg.norm(effect, 2)


def cap_grid(height, points):
    """Qubit states with z ≥ height, on a grid that includes the disc and the sphere."""
    z, share, angle = np.meshgrid(
        height + (1 - height) * np.linspace(0, 1, points // 3) ** 2,
        np.sin(np.linspace(0, np.pi / 2, points // 2)),
        np.linspace(0, 2 * np.pi, 2 * points, endpoint=False),
    )
    radius = share * np.sqrt(1 - z**2)
    bloch = np.stack([np.ones_like(z), radius * np.cos(angle), radius * np.sin(angle), z], -1)
    return np.tensordot(bloch.reshape(-1, 4), [I, X, Y, Z], 1) / 2
