"""Small eigenvalues of σ: taken as given where the input states them, and flagged where not."""

from functools import reduce

import mpmath as mp
import numpy as np
import pytest
import qutip
from pytest import approx
from scipy.special import gammaln, logsumexp, rel_entr

import quantumkinf as qk
from tests.problems import I2, X, Z, awkward_half_space, rotated, state, unitary

pytestmark = pytest.mark.filterwarnings("error::quantumkinf.UndeterminedWarning")


def thermal(photons, levels):
    weights = (photons / (photons + 1)) ** np.arange(levels)
    return weights / weights.sum()


def coherent(amplitude, levels):
    n = np.arange(levels)
    ket = np.exp(n * np.log(amplitude) - gammaln(n + 1) / 2)
    return ket / np.linalg.norm(ket)


def ising(field):
    def on(*factors):
        return reduce(np.kron, factors)

    flips = on(X, I2, I2) + on(I2, X, I2) + on(I2, I2, X)
    return -on(Z, Z, I2) - on(I2, Z, Z) - field * flips


def gibbs(field, beta=5):
    energies, vectors = np.linalg.eigh(ising(field))
    return qk.Spectrum(np.exp(-beta * energies - logsumexp(-beta * energies)), vectors)


def dense(spectrum):
    return (spectrum.eigenvectors * spectrum.eigenvalues) @ spectrum.eigenvectors.conj().T


@pytest.mark.parametrize("form", [np.asarray, lambda ket: np.outer(ket, ket), qutip.Qobj])
def test_a_coherent_state_against_a_thermal_one(form):
    ket, weights = coherent(7, 100), thermal(1, 100)
    exact = -(ket**2) @ np.log(weights)
    assert exact == approx(34.657359024, abs=1e-7)
    assert qk.relative_entropy(form(ket), np.diag(weights)) == approx(exact, abs=1e-11)


def test_weight_on_an_exact_kernel_is_infinite():
    pair = np.sqrt([0, 0.95, 0.05]), np.diag([1 - 1e-14, 1e-14, 0])
    assert qk.relative_entropy(*pair) == qk.measured_relative_entropy(*pair).lower == np.inf
    assert qk.relative_entropy(np.diag([1, 1e-40]), np.diag([1, 0])) == np.inf


def test_two_diagonal_thermal_states():
    hot, cold = thermal(1, 40), thermal(0.3, 40)
    exact = rel_entr(hot, cold).sum()
    assert exact == approx(0.342407, abs=1e-6)
    assert qk.relative_entropy(np.diag(hot), np.diag(cold)) == approx(exact, abs=1e-13)
    found = qk.measured_relative_entropy(np.diag(hot), np.diag(cold))
    assert (found.lower, found.upper) == approx((exact, exact), abs=1e-10)


def test_the_least_floats_are_taken_as_given():
    exact = 0.5 * np.log(0.25) - 0.5 * np.log(1e-310)
    assert qk.relative_entropy(I2 / 2, np.diag([1, 1e-310])) == approx(exact)


def test_gibbs_states_are_determined_by_their_spectra_but_not_by_their_entries():
    with mp.workdps(50):
        first, second = (mp.matrix((-5 * ising(field)).tolist()) for field in (1, 1.01))
        sums = [sum(mp.expm(h)[i, i] for i in range(8)) for h in (first, second)]
        product = mp.expm(first) * (first - second)
        exact = float(sum(product[i, i] for i in range(8)) / sums[0] + mp.log(sums[1] / sums[0]))
    rho, sigma = gibbs(1), gibbs(1.01)
    assert qk.relative_entropy(rho, sigma) == approx(exact, rel=1e-9)
    assert qk.relative_entropy(dense(rho), sigma) == approx(exact, rel=1e-9)
    with pytest.warns(qk.UndeterminedWarning, match="round-off.*Spectrum"):
        assert qk.relative_entropy(dense(rho), dense(sigma)) == np.inf
    with pytest.warns(qk.UndeterminedWarning, match="at least"):
        found = qk.measured_relative_entropy(dense(rho), dense(sigma))
    assert 0 < found.lower <= qk.measured_relative_entropy(rho, sigma).upper <= exact
    assert found.value == found.upper == np.inf
    assert ", inf]" in repr(found)


def test_an_eigenvalue_near_round_off_gives_few_digits_and_says_so():
    sigma = rotated(np.random.default_rng(0), np.array([1 - 1e-12, 1e-12]))
    exact = 0.5 * np.log(0.25e12)
    with pytest.warns(qk.UndeterminedWarning, match="determined only to ±0.000"):
        assert qk.relative_entropy(I2 / 2, sigma) == approx(exact, abs=1e-3)
    found = qk.measured_relative_entropy(I2 / 2, sigma)
    assert found.lower <= exact <= found.upper <= found.lower + 2e-3


def test_each_pair_of_a_stack_is_judged_alone():
    rng = np.random.default_rng(1)
    spectra = [0.5, 0.3, 0.2], [0.5, 0.5, 0], [1 - 1e-12, 1e-12, 1e-24]
    sigmas = [rotated(rng, np.array(spectrum)) for spectrum in spectra]
    with pytest.warns(qk.UndeterminedWarning, match="1 of 3 pairs"):
        found = qk.measured_relative_entropy(np.eye(3) / 3, sigmas)
    assert np.isfinite([found.lower, found.upper]).tolist() == [[1, 0, 1], [1, 0, 0]]


@pytest.mark.parametrize("seed", range(12))
def test_witnesses_keep_their_small_eigenvalues(seed):
    rho, effect, threshold = awkward_half_space(seed)
    single, memory = qk.k_inf(rho, effect, threshold), qk.d_inf(rho, effect, threshold)
    found = qk.measured_relative_entropy(rho, single.witness_spectrum)
    assert found.value == approx(single.value, abs=1e-8)
    for sigma in memory.witness_spectrum, memory.certificate:
        assert qk.relative_entropy(rho, sigma) == approx(memory.value, abs=1e-8)


def test_the_forms_of_a_spectrum():
    rng = np.random.default_rng(2)
    vectors, sigma = unitary(rng, 4)[:, :2], state(rng, 4)
    thin = qk.Spectrum([0.7, 0.3], vectors)
    exact = qutip.entropy_relative(qutip.Qobj(dense(thin)), qutip.Qobj(sigma))
    kets = qk.Spectrum([0.7, 0.3], [qutip.Qobj(vector) for vector in vectors.T])
    assert qk.relative_entropy([thin, kets, dense(thin)], sigma) == approx([exact] * 3)
    stack = qk.Spectrum([[0.5, 0.5], [0.9, 0.1]])
    assert [arm.mean for arm in qk.regret_constants(stack, Z).arms] == approx([0, 0.8])


@pytest.mark.parametrize(
    ("spectrum", "message"),
    [
        (qk.Spectrum([0.5, 0.4]), "has trace 0.9"),
        (qk.Spectrum([1.1, -0.1]), "is not positive"),
        (qk.Spectrum([0.5, 0.5], [[1, 1], [0, 1]]), "not orthonormal"),
        (qk.Spectrum([0.5, 0.5], np.eye(3)), "one column for each eigenvalue"),
    ],
)
def test_a_spectrum_that_is_no_state(spectrum, message):
    with pytest.raises(qk.InputError, match=message):
        qk.relative_entropy(I2 / 2, spectrum)


@pytest.mark.slow
def test_measuring_does_at_least_as_well_as_counting_photons():
    ket, weights = coherent(7, 100), thermal(1, 100)
    found = qk.measured_relative_entropy(ket, np.diag(weights))
    assert rel_entr(ket**2, weights).sum() == approx(31.294, abs=1e-3)
    assert rel_entr(ket**2, weights).sum() <= found.lower
    assert found.upper <= -(ket**2) @ np.log(weights)  # which is D
    assert found.upper - found.lower < 1e-9
