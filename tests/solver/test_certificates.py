"""Both bounds, recomputed in mpmath from the certificate and the input alone."""

import mpmath
import numpy as np
import pytest
from pytest import approx

import quantumkinf as qk
from tests.problems import half_space, state

mp = mpmath.mp.clone()
mp.dps = 50
sizes = pytest.mark.parametrize(("dimension", "rank"), [(2, 2), (2, 1), (4, 4), (4, 2), (5, 1)])


def exact(matrix):
    matrix = mp.matrix(np.asarray(matrix).tolist())
    return (matrix + matrix.H) / 2


def trace(matrix):
    return mp.re(sum(matrix[i, i] for i in range(matrix.rows)))


def apply(function, matrix):
    values, vectors = mp.eigh(matrix)
    return vectors * mp.diag([function(value) for value in values]) * vectors.H


def top(matrix):
    return max(mp.eigh(matrix, eigvals_only=True))


def unpacked(certificate):
    """The eigenvalues, and the exactly unitary matrix next to the eigenvectors."""
    vectors = mp.matrix(certificate.eigenvectors.tolist())
    unitary = vectors * apply(lambda value: value**-0.5, vectors.H * vectors)
    return [mp.mpf(value) for value in certificate.eigenvalues], unitary


def log_derivative(values, direction):
    result = direction.copy()
    for i, x in enumerate(values):
        for j, y in enumerate(values):
            result[i, j] *= 1 / x if x == y else mp.log(x / y) / (x - y)
    return result


def mean_log(rho, values):
    return trace(rho * mp.diag([mp.log(value) for value in values]))


def assert_bounds(found, lower, upper):
    assert float(lower) == approx(found.lower, abs=1e-12)
    assert float(upper) == approx(found.upper, abs=1e-12)


@sizes
def test_measured_relative_entropy(dimension, rank):
    rng = np.random.default_rng([dimension, rank])
    pair = state(rng, dimension, rank), state(rng, dimension)
    found = qk.measured_relative_entropy(*pair)
    omega, basis = unpacked(found.certificate)
    rho, sigma = (basis.H * exact(matrix) * basis for matrix in pair)
    whitening = apply(lambda value: value**-0.5, sigma)
    lower = mean_log(rho, omega) - mp.log(trace(sigma * mp.diag(omega)))
    upper = mean_log(rho, omega) + mp.log(top(whitening * log_derivative(omega, rho) * whitening))
    assert_bounds(found, lower, upper)


@sizes
def test_d_inf(dimension, rank):
    *matrices, threshold = half_space(np.random.default_rng([dimension, rank]), dimension, rank)
    found = qk.d_inf(*matrices, threshold)
    sigma, basis = unpacked(found.certificate)
    rho, effect = (basis.H * exact(matrix) * basis for matrix in matrices)
    assert sum(sigma) == approx(1, abs=1e-14)
    assert trace(mp.diag(sigma) * effect) >= threshold - 1e-13
    own = trace(apply(lambda value: value * mp.log(abs(value)), rho))
    upper = own - mean_log(rho, sigma)
    penalty = found.certificate.multiplier * (effect - mp.eye(dimension) * threshold)
    assert_bounds(found, upper - mp.log(top(log_derivative(sigma, rho) + penalty)), upper)


@sizes
def test_k_inf(dimension, rank):
    *matrices, threshold = half_space(np.random.default_rng([dimension, rank]), dimension, rank)
    found = qk.k_inf(*matrices, threshold)
    omega, basis = unpacked(found.certificate)
    rho, effect = (basis.H * exact(matrix) * basis for matrix in matrices)
    identity = mp.eye(dimension)
    tilt = identity - found.certificate.multiplier * (effect - identity * threshold)
    assert mp.norm(tilt - mp.diag(omega)) < 1e-13
    witness = log_derivative(omega, rho)
    assert trace(witness) == approx(1, abs=1e-13)
    assert trace(witness * effect) >= threshold - 1e-13
    upper = sum(mp.re(rho[i, i] * mp.log(rho[i, i] / witness[i, i])) for i in range(dimension))
    assert_bounds(found, trace(rho * apply(mp.log, tilt)), upper)


def second_order_gap(rho, values, target):
    """How far max Tr ρ ln X − Tr XA can exceed its value at the diagonal X of `values`."""
    roots = mp.diag([mp.sqrt(value) for value in values])
    least = min(mp.eigh(rho, eigvals_only=True))
    t = mp.mnorm(roots * (log_derivative(values, rho) - target) * roots, "f") / least
    return least * (-t - mp.log(1 - t))


def test_the_second_order_bound_on_the_measured_relative_entropy():
    rng = np.random.default_rng(8)
    pair = state(rng, 8), state(rng, 8)
    found = qk.measured_relative_entropy(*pair)
    omega, basis = unpacked(found.certificate)
    rho, sigma = (basis.H * exact(matrix) * basis for matrix in pair)
    lower = mean_log(rho, omega) + 1 - trace(sigma * mp.diag(omega))
    assert_bounds(found, lower, lower + second_order_gap(rho, omega, sigma))


def test_the_second_order_bound_on_d_inf():
    *matrices, threshold = half_space(np.random.default_rng(8), 8)
    found = qk.d_inf(*matrices, threshold)
    sigma, basis = unpacked(found.certificate)
    rho, effect = (basis.H * exact(matrix) * basis for matrix in matrices)
    assert trace(mp.diag(sigma) * effect) == approx(threshold, abs=1e-13)
    upper = trace(apply(lambda value: value * mp.log(value), rho)) - mean_log(rho, sigma)
    tilt = mp.eye(8) - found.certificate.multiplier * (effect - mp.eye(8) * threshold)
    assert_bounds(found, upper - second_order_gap(rho, sigma, tilt), upper)
