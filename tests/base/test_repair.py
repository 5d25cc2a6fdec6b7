import numpy as np
import pytest
from scipy.optimize import brentq

import quantumkinf as qk
from quantumkinf.base.errors import InputError
from quantumkinf.base.linear_algebra import complex_gaussian, from_spectrum, random_isometry


def noisy(rng, ket, noise):
    error = complex_gaussian(rng, len(ket), len(ket)) * noise
    error += error.conj().T
    error -= np.eye(len(ket)) * np.trace(error) / len(ket)
    return np.outer(ket, ket.conj()) / np.vdot(ket, ket).real + error


def test_a_ket_stays_pure():
    assert qk.nearest_state([0.5, 0.5]) == pytest.approx(np.full((2, 2), 0.5))
    kets = np.array([[3, 4j], [0.003, 0.004j]])[..., None]
    assert qk.nearest_state(kets) == pytest.approx(np.array([[[0.36, -0.48j], [0.48j, 0.64]]] * 2))
    with pytest.raises(InputError, match="cannot be normalised"):
        qk.nearest_state([0, 0])


@pytest.mark.parametrize("p", [0.5, 0.9, 1e-3, 1e-8, 0])
def test_a_qubit_keeps_its_populations_and_loses_coherence(p):
    coherence = 1j * np.sqrt(p * (1 - p))
    state = qk.nearest_state([[p, 0.6j], [-0.6j, 1 - p]], effect=np.diag([1, 0]))
    assert state == pytest.approx(np.array([[p, coherence], [-coherence, 1 - p]]), abs=1e-9)


def test_two_eigenvalues_agree_with_a_root_in_one_multiplier():
    rng = np.random.default_rng(0)
    effect = from_spectrum(np.array([0, 0, 0, 1.0]), random_isometry(rng, 4, 4))
    raw = noisy(rng, complex_gaussian(rng, 4), 0.02)
    shift = brentq(
        lambda shift: np.vdot(effect, qk.nearest_state(raw + shift * effect) - raw).real, -5, 5
    )
    expected = qk.nearest_state(raw + shift * effect)
    assert qk.nearest_state(raw, effect=effect) == pytest.approx(expected, abs=1e-9)


def test_several_eigenvalues_agree_with_dykstras_alternating_projections():
    rng = np.random.default_rng(1)
    levels = np.array([0, 1, 1, 2, 3.0])
    raw = noisy(rng, np.exp(1j * np.arange(5)), 0.02)
    averaging = (levels == levels[:, None]) / (levels == levels[:, None]).sum(0)
    expected, correction = raw, 0
    for _ in range(500):
        eigenvalues, eigenvectors = np.linalg.eigh(expected + correction)
        positive = from_spectrum(eigenvalues.clip(0), eigenvectors)
        correction = expected + correction - positive
        expected = positive + np.diag(averaging @ np.diag(raw - positive))
    assert qk.nearest_state(raw, effect=np.diag(levels)) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("dimension", [2, 3, 8])
@pytest.mark.parametrize("noise", [1e-9, 1e-4, 0.05])
def test_means_are_kept_or_clipped_and_laws_are_kept(dimension, noise):
    rng = np.random.default_rng(dimension)
    values, basis = np.sort(rng.uniform(0, 1, dimension)), random_isometry(rng, *[dimension] * 2)
    kets = complex_gaussian(rng, 40, dimension) * 10 ** -rng.uniform(0, 4, (40, dimension))
    raw = np.array([noisy(rng, ket, noise) for ket in kets])
    states = qk.nearest_state(basis @ raw @ basis.conj().T, effect=from_spectrum(values, basis))
    before, after = (np.einsum("nii->ni", m).real for m in (raw, basis.conj().T @ states @ basis))
    assert np.linalg.eigvalsh(states).min() > -1e-14
    assert after.sum(-1) == pytest.approx(1, abs=1e-13)
    assert after @ values == pytest.approx((before @ values).clip(*values[[0, -1]]), abs=1e-13)
    is_law = before.min(-1) >= 0
    assert after[is_law] == pytest.approx(before[is_law], abs=1e-12)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-100, 0), (1e100, 0), (1, 5e9)])
def test_a_negative_probability_gives_the_closest_law_with_the_same_mean(scale, offset):
    # With the mean 1.5 on the values 0, 1, 2, the laws are (t, 0.5 − 2t, 0.5 + t) for t ≥ 0.
    effect = np.diag(offset + scale * np.arange(3.0))
    state = qk.nearest_state(np.diag([-0.01, 0.52, 0.49]), effect=effect)
    assert state == pytest.approx(np.diag([0, 0.5, 0.5]), abs=1e-14)


def test_a_multiple_of_the_identity_constrains_nothing():
    raw = [[0.9, 0.4], [0.4, 0.1]]
    assert qk.nearest_state(raw, effect=np.eye(2)) == pytest.approx(qk.nearest_state(raw))
