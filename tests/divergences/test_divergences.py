import numpy as np
import pytest
import qutip
from pytest import approx
from scipy.linalg import logm

import quantumkinf as qk
from quantumkinf.base.states import Spectrum
from quantumkinf.solver import newton
from tests.problems import I2, Y, awkward_state, classical_divergence, rotated, state, unitary

KET = np.array([3, 4j]) / 5


def measured(rho, sigma):
    return qk.measured_relative_entropy(rho, sigma).value


@pytest.mark.parametrize(
    ("divergence", "rho", "sigma", "value"),
    [
        (qk.relative_entropy, [1, 0], KET, np.inf),
        (qk.relative_entropy, I2 / 2, np.diag([1 - 1e-13, 1e-13]), 0.5 * np.log(0.25e13)),
        (qk.relative_entropy, (I2 + 0.8 * Y) / 2, (I2 - 0.8 * Y) / 2, 0.8 * np.log(9)),
        (measured, [1, 0], KET, np.inf),
        (measured, KET, I2 / 2, np.log(2)),
        (measured, I2 / 2, np.diag([1 - 1e-6, 1e-6]), -0.5 * np.log(4e-6 * (1 - 1e-6))),
        (measured, I2 / 2, np.diag([0.501, 0.499]), -0.5 * np.log1p(-4e-6)),
        (measured, np.diag([0.5, 0.5, 0]), np.diag([0.9, 0.1, 0]), np.log(5 / 3)),
        (measured, [[1]], [[1]], 0),
    ],
)
def test_closed_forms(divergence, rho, sigma, value):
    assert divergence(rho, sigma) == approx(value, rel=1e-10, abs=1e-20)


@pytest.mark.parametrize("divergence", [qk.relative_entropy, measured])
@pytest.mark.parametrize(("dimension", "rank"), [(2, 1), (5, 1), (5, 5), (20, 1), (20, 20)])
def test_a_state_is_at_zero_from_itself(divergence, dimension, rank):
    rng = np.random.default_rng(0)
    for _ in range(10):
        rho = state(rng, dimension, rank)
        assert 0 <= divergence(rho, rho) < 1e-20


@pytest.mark.parametrize("dimension", [2, 7, 16, 17, 40])
@pytest.mark.parametrize("rank", [1, None])
def test_relative_entropy_agrees_with_qutip(dimension, rank):
    rng = np.random.default_rng(dimension)
    rho, sigma = state(rng, dimension, rank), state(rng, dimension)
    for pair in (rho, sigma), (sigma, rho):
        expected = qutip.entropy_relative(*map(qutip.Qobj, pair))
        assert qk.relative_entropy(*pair) == approx(expected, abs=1e-11)


@pytest.mark.parametrize("dimension", [4, 24])
def test_support_decides_between_finite_and_infinite(dimension):
    rng = np.random.default_rng(1)
    basis = unitary(rng, dimension)
    inside, outside = basis[:, :3], basis[:, 3]
    small = state(rng, 3), state(rng, 3)
    rho, sigma = (inside @ matrix @ inside.conj().T for matrix in small)
    expected = np.trace(small[0] @ (logm(small[0]) - logm(small[1]))).real
    assert qk.relative_entropy(rho, sigma) == approx(expected, abs=1e-12)
    assert measured(rho, sigma) == approx(measured(*small), abs=1e-11)
    for leak in 0.5, 1e-9:
        leaky = (1 - leak) * rho + leak * np.outer(outside, outside.conj())
        assert qk.relative_entropy(leaky, sigma) == measured(leaky, sigma) == np.inf


@pytest.mark.parametrize("dimension", [2, 24])
def test_close_states_keep_their_digits(dimension):
    signs = np.resize([1, -1], dimension)
    sigma = rotated(np.random.default_rng(2), (1 + 1e-7 * signs) / dimension)
    for divergence in qk.relative_entropy, measured:
        assert divergence(np.eye(dimension) / dimension, sigma) == approx(0.5e-14, rel=1e-6, abs=0)


@pytest.mark.parametrize("seed", range(60))
def test_the_measurement_attains_the_value(seed):
    rng = np.random.default_rng(seed)
    dimension, real = rng.integers(2, 9), seed % 3 == 0
    rho = awkward_state(rng, dimension, real)
    spectrum = 10 ** -rng.uniform(0, 4, dimension)
    sigma = rotated(rng, spectrum / spectrum.sum(), real)
    found = qk.measured_relative_entropy(rho, sigma)
    laws = (np.einsum("xij,ji->x", found.measurement, matrix).real for matrix in (rho, sigma))
    assert classical_divergence(*laws) == approx(found.value, abs=1e-11)
    assert found.measurement.sum(0) == approx(np.eye(dimension), abs=1e-12)
    assert found.lower <= found.value <= found.upper <= found.lower + 1e-10
    assert found.value <= qk.relative_entropy(rho, sigma) + 1e-11


@pytest.mark.parametrize("divergence", [qk.relative_entropy, measured])
def test_stacks_broadcast_across_regimes(divergence):
    rng = np.random.default_rng(3)
    states = np.stack([state(rng, 3, rank) for rank in (1, 2, 3, 3)])
    expected = [[divergence(rho, sigma) for sigma in states] for rho in states]
    assert np.isinf(expected).any()
    assert divergence(states[:, None], states) == approx(np.array(expected), abs=1e-11)
    assert type(expected[0][0]) is float


def test_a_stack_larger_than_one_part():
    rng = np.random.default_rng(4)
    states = np.stack([state(rng, 8) for _ in range(300)])
    found = measured(states, states[::-1])
    assert found[[0, 299]] == approx([measured(*states[[0, -1]]), measured(*states[[-1, 0]])])


def test_a_solver_that_has_not_converged_raises(monkeypatch):
    monkeypatch.setattr(newton, "_MAX_STEPS", 2)
    rng = np.random.default_rng(5)
    with pytest.raises(qk.ConvergenceError, match="could be bracketed only to"):
        measured(state(rng, 6, 2), state(rng, 6))
    with pytest.raises(qk.ConvergenceError, match="D_inf"):
        qk.d_inf(state(rng, 6, 2), np.diag(np.arange(6)), 4.5)


def test_a_pure_state_against_a_steeply_graded_one():
    rng = np.random.default_rng(6)
    spectrum = np.geomspace(1e-9, 1, 28)
    rho, sigma = state(rng, 28, 1), Spectrum(spectrum / spectrum.sum(), unitary(rng, 28))
    found = qk.measured_relative_entropy(rho, sigma)
    assert 0 <= found.upper - found.lower <= 1e-10
    # The dense matrix holds its least eigenvalue to seven digits, and its bracket allows for that.
    dense = (sigma.eigenvectors * sigma.eigenvalues) @ sigma.eigenvectors.conj().T
    rough = qk.measured_relative_entropy(rho, dense)
    assert rough.lower <= found.value <= rough.upper <= rough.lower + 1e-5


@pytest.mark.parametrize("real", [True, False])
@pytest.mark.parametrize("dimension", [2, 3])
def test_a_start_that_is_optimal_but_for_round_off(dimension, real):
    rng = np.random.default_rng(7)
    spectrum = np.arange(1, 2 * dimension, 2) / dimension**2
    for _ in range(150):
        rho, sigma = (rotated(rng, p, real) for p in (spectrum, np.full(dimension, 1 / dimension)))
        assert measured(rho, sigma) == approx(spectrum @ np.log(dimension * spectrum), abs=1e-13)
