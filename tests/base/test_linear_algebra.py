import numpy as np
import pytest
from pytest import approx
from scipy.linalg import logm

from quantumkinf.base.linear_algebra import log_differences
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
