"""K_inf and D_inf to full relative accuracy where the threshold is barely above the mean.

Both are of the order of the squared gap g = μ − Tr ρF, so an error of 1e-16 in g, or in a sum of
terms of the order of g, costs a relative 1e-16/g. The optimisers are accurate enough as they are,
since the Lagrangian is stationary at them. It is evaluated here without any such sum.
"""

from itertools import chain, starmap
from math import fsum

import numpy as np

from quantumkinf.base.linear_algebra import Array, dagger, squared_modulus
from quantumkinf.base.rounding import DOUBLE

#: Below this value, the plain evaluation has a relative error of more than about 1e-11.
SMALL_VALUE = 1e-4
#: Below this gap, relative to the width of the spectrum, so has the plain sum for the gap.
SMALL_GAP = 1e-4
#: Multiplying by this splits a float64 into two halves, whose products are exact (Veltkamp).
_SPLITTER = 2.0**27 + 1
#: (u − ln(1 + u))/u² is summed as a series, of this many terms, where |u| is below this limit.
_SERIES_TERMS, _SERIES_LIMIT = 8, 1e-2
#: Above this least eigenvalue, ρ is of full rank for the purpose of `d_inf_value`.
_FULL_RANK = 1e-12


def exact_gap(rho: Array, effect: Array, threshold: float) -> float:
    """μ − Tr ρF / Tr ρ for the given entries, with no round-off but that of the result."""
    populations = rho.diagonal().real
    rows = chain(zip(rho.real, effect.real, strict=True), zip(rho.imag, effect.imag, strict=True))
    terms = starmap(_exact_products, chain(rows, [(populations, np.full(len(rho), -threshold))]))
    return -fsum(chain.from_iterable(terms)) / populations.sum()


def k_inf_value(laws: Array, distances: Array, gaps: Array, multipliers: Array) -> Array:
    """Σ p ln(1 + u) for u = λ(μ − f), as λg − Σ p (u − ln(1 + u)). `distances` are the μ − f."""
    shifts = np.maximum(multipliers[:, None] * distances, DOUBLE - 1)
    return np.maximum(multipliers * gaps - np.vecdot(laws, shifts**2 * _log_remainder(shifts)), 0)


def d_inf_value(
    spectrum: Array, eigenvalues: Array, overlaps: Array, tilts: Array, rises: Array
) -> Array:
    """The Lagrangian D(ρ‖X) + Tr Δ − λ Tr Δ(F − μ) + λg of a stack, with Δ = X − ρ.

    ρ has the `spectrum`, and everything is written in its eigenbasis: X has the `eigenvalues` and
    the eigenvectors `overlaps`, `tilts` is λ(F − μ), and `rises` is λg.
    """
    p, x = spectrum[:, :, None], eigenvalues[:, None, :]
    turned = (x - p) * overlaps
    difference = turned @ dagger(overlaps)
    # The eigenvectors are orthonormal only to 1e-16. Taking the Hermitian part of Δ as its
    # definition makes that a small move of X, which costs nothing to first order.
    difference = 0.5 * (difference + dagger(difference))
    turned = np.where(spectrum[:, :1, None] > _FULL_RANK, difference @ overlaps, turned)
    p, x = p + 1e-100, x + 1e-100
    curvatures = _log_remainder((x - p) / p, x / p) / p  # (p ln(p/x) − p + x)/(x − p)²
    divergence = (squared_modulus(turned) * curvatures).sum((1, 2))
    return divergence + rises - (difference.conj() * tilts).real.sum((1, 2))


def _exact_products(left: Array, right: Array) -> list[float]:
    """Floats that add up to the dot product exactly."""
    both = np.array([left, right])
    stretched = _SPLITTER * both
    high = stretched - (stretched - both)
    halves = np.array([high, both - high])
    return (halves[:, None, 0] * halves[:, 1]).ravel().tolist()


def _log_remainder(u: Array, ratios: Array | None = None) -> Array:
    """(u − ln(1 + u))/u². The `ratios` 1 + u may be given, if they are known to more digits."""
    near = abs(u) < _SERIES_LIMIT
    series = np.polyval(1 / np.arange(_SERIES_TERMS + 1, 1, -1), -u * near)
    far = np.where(near, 1.0, u)
    logarithms = np.log1p(far) if ratios is None else np.log(ratios)
    return np.where(near, series, (1 - logarithms / far) / far)
