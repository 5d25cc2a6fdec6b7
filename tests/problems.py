"""Problems that the core's tests share."""

import json
from pathlib import Path

import numpy as np

I2 = np.eye(2)
X = np.array([[0, 1], [1, 0]])
Y = np.array([[0, -1j], [1j, 0]])
Z = np.diag([1, -1])

RUNNING = (I2 + 0.9 * X) / 2, np.diag([1.0, 0.0]), 0.95
RUNNING_K_INF = 0.5 * np.log(100 / 19)
RUNNING_D_INF = 1.117330054762


def _decoded(entry):
    return np.array(entry["re"]) + 1j * np.array(entry.get("im", 0)) if "re" in entry else entry


HARD_CASES = json.loads(
    (Path(__file__).parent / "hard-cases.json").read_text(), object_hook=_decoded
)


def unitary(rng, dimension, real=False):
    return np.linalg.qr(rng.normal(size=(dimension, dimension, 2)) @ [1, 0 if real else 1j])[0]


def rotated(rng, spectrum, real=False):
    basis = unitary(rng, len(spectrum), real)
    return (basis * spectrum) @ basis.conj().T


def state(rng, dimension, rank=None):
    factor = rng.normal(size=(dimension, rank or dimension, 2)) @ [1, 1j]
    return factor @ factor.conj().T / np.sum(abs(factor) ** 2)


def mean(rho, effect):
    return np.trace(rho @ effect).real


def half_space(rng, dimension, rank=None, share=0.5):
    """ρ, an observable, and the threshold `share` of the way from the mean to the top."""
    rho, values = state(rng, dimension, rank), rng.normal(size=dimension)
    effect = rotated(rng, values)
    return rho, effect, (1 - share) * mean(rho, effect) + share * values.max()


def awkward_state(rng, dimension, real):
    spectrum = [
        rng.random(dimension),
        np.eye(dimension)[0],
        rng.random(dimension) * (np.arange(dimension) <= dimension // 3),
        10 ** -rng.uniform(0, 13, dimension),
        np.eye(dimension)[0] + 10 ** -rng.uniform(4, 13),
        rng.integers(1, 3, dimension),
    ][rng.integers(6)]
    return rotated(rng, spectrum / spectrum.sum(), real)


def awkward_half_space(seed):
    """Singular, graded and degenerate input, with thresholds near either end of their range."""
    rng = np.random.default_rng(seed)
    dimension, real = rng.choice([2, 3, 4, 6, 8]), rng.random() < 0.3
    rho = awkward_state(rng, dimension, real)
    values = [rng.normal(size=dimension), np.arange(dimension) % 2][rng.integers(2)]
    effect = rotated(rng, values, real)
    if rng.random() < 0.2:  # little or no population on the top eigenvector
        top = np.linalg.eigh(effect)[1][:, -1]
        squeeze = np.eye(dimension) - rng.choice([1, 1 - 1e-4]) * np.outer(top, top.conj())
        rho = squeeze @ rho @ squeeze
        rho = (rho + rho.conj().T) / (2 * np.trace(rho).real)
    share = [rng.random(), 10 ** -rng.uniform(1, 6), 1 - 10 ** -rng.uniform(1, 5)][rng.integers(3)]
    return rho, effect, (1 - share) * mean(rho, effect) + share * values.max()


def assert_in_half_space(witness, effect, threshold):
    assert abs(witness - witness.conj().T).max() <= 1e-14
    assert abs(np.trace(witness) - 1) <= 1e-12
    assert np.linalg.eigvalsh(witness)[0] >= -1e-14
    assert mean(witness, effect) >= threshold - 1e-14 * np.linalg.norm(effect, 2)


def classical_divergence(p, q):
    seen = p > 1e-15
    return np.sum(p[seen] * np.log(p[seen] / q[seen]))
