"""Values to 40 digits or more by mpmath, on hard random problems. Nothing here uses the package.

D_M and D_inf are planted: an optimiser is drawn first, and σ or F is made to fit it.
"""

import re
from fractions import Fraction
from numbers import Complex

import mpmath
import numpy as np

mp = mpmath.mp.clone()
mp.dps = 120
#: Covers the oracle's own error, and that of cutting its matrices to fractions.
SLACK = mp.mpf(10) ** -35

SPECTRA = ("generic", "pure", "low rank", "repeated", "graded", "nearly repeated")


class Gaussian:
    """A complex number with fractions as its parts."""

    def __init__(self, value):
        self.real, self.imag = (
            Fraction(int(mp.nint(part * 2**330)), 2**330) for part in (mp.re(value), mp.im(value))
        )

    def __complex__(self):
        return complex(self.real, self.imag)


Complex.register(Gaussian)


def as_fractions(matrix):
    return [[Gaussian(entry) for entry in row] for row in ((matrix + matrix.H) / 2).tolist()]


def holds(enclosure, value):
    return enclosure.lower - SLACK <= value <= enclosure.upper + SLACK


def random_matrix(rng, size, kind):
    """A state in floats, with the round-off that a user's would have."""
    spectrum = {
        "generic": rng.random(size),
        "pure": np.eye(size)[0],
        "low rank": rng.random(size) * (np.arange(size) <= size // 3),
        "repeated": rng.integers(1, 3, size).astype(float),
        "graded": 10.0 ** -rng.uniform(0, 11, size),
        "nearly repeated": 1 + 10.0 ** -rng.uniform(5, 16, size),
    }[kind]
    basis = np.linalg.qr(rng.normal(size=(size, size, 2)) @ [1, 1j])[0]
    return (basis * (spectrum / spectrum.sum())) @ basis.conj().T


def hermitian(given):
    matrix = mp.matrix(np.asarray(given).tolist())
    return (matrix + matrix.H) / 2


def state(given, notes=(), name="rho"):
    """The state that the notes say is meant, for a matrix that is not exactly singular."""
    matrix = hermitian(given)
    matrix /= trace(matrix)
    for note in notes:
        if lift := re.match(rf"{re.escape(name)} has the eigenvalue .* 2\^(-\d+) is added", note):
            matrix += mp.eye(matrix.rows) * mp.mpf(2) ** int(lift[1])
    assert min(mp.eighe(matrix, eigvals_only=True)) > 0
    return matrix / trace(matrix)


def trace(matrix):
    return mp.re(sum(matrix[i, i] for i in range(matrix.rows)))


def spectral_law(rho, matrix):
    values, basis = mp.eighe(matrix)
    rotated = basis.H * rho * basis
    return list(values), [mp.re(rotated[i, i]) for i in range(rho.rows)]


def mean_log(rho, matrix):
    return sum(p * mp.log(x) for x, p in zip(*spectral_law(rho, matrix), strict=True))


def relative_entropy(rho, sigma):
    return mean_log(rho, rho) - mean_log(rho, sigma)


def k_inf(rho, effect, threshold):
    """By the dual, for mean < threshold < top eigenvalue."""
    values, law = spectral_law(rho, effect)

    def dual(slope):
        return sum(
            p * mp.log(1 - slope * (f - threshold)) for f, p in zip(values, law, strict=True)
        )

    return maximum(dual, 1 / (max(values) - threshold))


def maximum(function, high):
    """Of a function with one peak between 0 and `high`, by golden-section search."""
    low = 0
    for _ in range(200):
        step = (high - low) / mp.phi
        if function(high - step) > function(low + step):
            high = low + step
        else:
            low = high - step
    return function((low + high) / 2)


def log_derivative(point, direction):
    x, basis = mp.eighe(point)
    rotated = basis.H * direction * basis
    for i, j in np.ndindex(point.rows, point.rows):
        rotated[i, j] *= 1 / x[i] if i == j else mp.log(x[i] / x[j]) / (x[i] - x[j])
    return basis * rotated * basis.H


def planted_sigma(rho, omega):
    """σ ∝ Dln_ω[ρ], and D_M(ρ‖σ)."""
    slope = log_derivative(omega, rho)
    return as_fractions(slope / trace(slope)), mean_log(rho, omega) + mp.log(trace(slope))


def planted_effect(rho, sigma):
    """F = I − Dln_σ[ρ], for which σ is the closest state at the threshold 0; and D_inf."""
    effect = mp.eye(rho.rows) - log_derivative(sigma, rho)
    return as_fractions(effect), relative_entropy(rho, sigma)
