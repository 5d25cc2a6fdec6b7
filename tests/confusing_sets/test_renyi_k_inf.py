"""K_inf of other orders, against the measured divergence at its witness and at other states."""

from math import inf, log

import numpy as np
import pytest

import quantumkinf as qk
from tests.confusing_sets.test_constraints import QUTRIT
from tests.problems import RUNNING, X, assert_in_half_space, half_space, unitary


@pytest.mark.parametrize(
    ("instance", "half", "two", "entry"),
    [
        # From a separate implementation, which a direct search over qubits confirmed.
        (RUNNING, 0.3313623881, 1.660731207, 0.0855),
        (QUTRIT, 0.2025893854, 0.6914783120, 0.07730101748 * (1 + 1j)),
    ],
)
def test_reference_values(instance, half, two, entry):
    assert qk.k_inf(*instance, alpha=0.5).value == pytest.approx(half, rel=3e-10)
    found = qk.k_inf(*instance, alpha=2)
    assert (found.value, found.witness[0, 1]) == pytest.approx((two, entry), rel=3e-10)
    assert qk.k_inf(*instance, alpha=1 + 1e-12).value == pytest.approx(qk.k_inf(*instance).value)


@pytest.mark.parametrize("alpha", [0.5, 0.7, 2, 30, 1e5, inf])
@pytest.mark.parametrize("rank", [1, 4])
def test_the_witness_attains_the_classical_bound(alpha, rank):
    rho, effect, threshold = half_space(np.random.default_rng(rank), 4, rank)
    found = qk.k_inf(rho, effect, threshold, alpha=alpha)
    assert_in_half_space(found.witness, effect, threshold)
    assert found.upper - found.lower < 1e-12
    # A little of the identity keeps ρ inside the support, and moves the value by far less.
    sigma = (1 - 1e-7) * found.witness + 1e-7 * np.eye(4) / 4
    assert qk.renyi_divergence(rho, sigma, alpha).value == pytest.approx(found.value, abs=1e-6)


@pytest.mark.parametrize("alpha", [0.01, 0.5, 3, inf])
def test_an_empty_top_level_in_any_basis(alpha):
    basis = unitary(np.random.default_rng(0), 3)
    rho, effect = ((basis * levels) @ basis.conj().T for levels in ([0, 0.4, 0.6], [1, 0, 0]))
    found = qk.k_inf(rho, effect, 0.75, alpha=alpha)
    assert (found.lower, found.upper) == pytest.approx((log(4),) * 2, abs=1e-12)
    assert found.witness == pytest.approx(0.25 * rho + 0.75 * effect, abs=1e-12)


def test_the_ends_of_the_range():
    rho, effect, _ = RUNNING
    assert qk.k_inf(rho, effect, [0.2, 1, 2], alpha=2).value.tolist() == [0, inf, inf]
    found = qk.k_inf(rho, effect, [0.2, 1, 2], alpha=0.75)
    assert found.value == pytest.approx([0, qk.renyi_divergence(rho, effect, 0.75).value, inf])
    # For a small gap the divergence is α gap² / (2 variance).
    assert qk.k_inf(rho, effect, 0.5 + 2**-20, alpha=3).value == pytest.approx(
        6 * 2**-40, abs=0, rel=1e-8
    )


def test_the_gradients():
    rho, effect, threshold = QUTRIT
    change = 1e-6 * np.array([[1, 1j, 0], [-1j, 0, 2], [0, 2, -1]])
    gradients = qk.k_inf(*QUTRIT, alpha=3).gradients
    up, down = (
        qk.k_inf(rho + s * change, effect + s * change, threshold + s * 1e-6, alpha=3)
        for s in (1, -1)
    )
    expected = np.vdot(gradients.rho + gradients.effect, change).real + 1e-6 * gradients.threshold
    assert (up.value - down.value) / 2 == pytest.approx(expected, rel=1e-7)


def test_the_collapse_fails_below_an_order():
    # The witness has the determinant 0 at the order 0.3485411376.
    assert np.linalg.eigvalsh(qk.k_inf(*RUNNING, alpha=0.34854114).witness)[0] < 1e-8
    with pytest.raises(qk.CollapseError):
        qk.k_inf(*RUNNING, alpha=0.34854113)
    with pytest.raises(qk.CollapseError, match=r"order 0\.2") as caught:
        qk.k_inf(*RUNNING, alpha=0.2)
    assert caught.value.classical == pytest.approx(0.1113184, abs=1e-7)
    # The closest state is then pure, and a direct search over qubits gave this value.
    closest = np.diag([0.95, 0.05]) + np.sqrt(0.95 * 0.05) * X
    assert qk.renyi_divergence(RUNNING[0], closest, 0.2).value == pytest.approx(0.1149966, abs=1e-7)
