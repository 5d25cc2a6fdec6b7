import numpy as np
import pytest
from pytest import approx
from scipy.linalg import logm

from quantumkinf.solver.derivatives import log_differences
from tests.problems import rotated

spectra = pytest.mark.parametrize(
    "spectrum", [[0.3, 1, 2, 5], [1, 1, 1, 2], [1, 1 + 1e-12, 2, 2 + 1e-7]]
)


def logarithms(spectrum, direction, step):
    return [logm(np.diag(spectrum) + shift * direction) for shift in (-step, 0, step)]


@spectra
def test_the_first_derivative_against_finite_differences(spectrum):
    direction = rotated(np.random.default_rng(0), [1, -1, 0.5, 0])
    below, _, above = logarithms(spectrum, direction, 1e-5)
    found = log_differences(np.array(spectrum, float)) * direction
    assert found == approx((above - below) / 2e-5, abs=1e-8)


def test_equal_eigenvalues_give_the_derivative_however_small_they_are():
    spectrum = np.array([1e-300, 1e-250, 1e-20, 1, 1e200])
    assert np.diag(log_differences(spectrum[:3])) * spectrum[:3] == approx(1, rel=1e-15)
    assert np.diag(log_differences(spectrum[2:])) * spectrum[2:] == approx(1, rel=1e-15)
