import numpy as np
import pytest

from proofs_check import quantities


def test_an_infinite_divergence_from_a_weight_below_round_off_excludes_nothing():
    found = quantities.relative_entropy(np.diag([0.5, 0.5, 5e-16]), np.diag([0.5, 0.5, 0]))
    assert (found.value, found.lower, found.upper) == (np.inf, 0, np.inf)


@pytest.mark.parametrize(("least", "expected"), [(1e-15, True), (1e-6, False)])
def test_a_spectrum_that_runs_into_round_off_is_undetermined(least, expected):
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(4, 4)))[0]
    spectrum = np.array([1, least ** (1 / 3), least ** (2 / 3), least])
    sigma = (basis * spectrum / spectrum.sum()) @ basis.T
    assert quantities.is_undetermined(np.eye(4) / 4, sigma) == expected
