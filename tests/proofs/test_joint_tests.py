"""The optimal joint test, and the bound on the rate with memory that the manual gives."""

import numpy as np
import pytest

import quantumkinf as qk
from proofs_check import joint_test
from tests.problems import I2, RUNNING, RUNNING_K_INF, X, unitary


@pytest.mark.parametrize(
    ("copies", "optimal", "spectral"),
    # From a separate program in Schur–Weyl blocks, and from binomial sums.
    [(1, 0.6801583710, 0.905), (2, 0.394657353, 0.8195), (3, 0.228291050, 0.65705)],
)
def test_reference_values_in_any_basis(copies, optimal, spectral):
    basis = unitary(np.random.default_rng(copies), 2)
    rho, effect = (basis @ matrix @ basis.conj().T for matrix in RUNNING[:2])
    found = joint_test(rho, effect, 0.95, copies)
    assert found.floor < found.lower <= optimal + 1e-8 <= found.upper + 1e-7
    assert found.spectral == pytest.approx(spectral, abs=1e-9)


def test_a_qutrit_is_refused():
    with pytest.raises(qk.InputError, match="one qubit"):
        joint_test(np.eye(3) / 3, np.diag([1, 0, 0]), 0.9, 1)


def test_the_cost_of_a_pull_along_the_orbit_that_meets_the_constraint():
    tau = (I2 + 0.28 * X / np.sqrt(0.19)) / 2
    assert qk.relative_entropy(RUNNING[0], tau) + RUNNING_K_INF == pytest.approx(0.905080, abs=1e-6)
