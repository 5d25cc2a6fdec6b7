"""The Umegaki relative entropy, and the question of support that it shares with D_M."""

from typing import Any

import numpy as np

from quantumkinf.base.conversion import as_matrices, check_size, common_shape
from quantumkinf.base.errors import InputError
from quantumkinf.base.linear_algebra import Array, Number, dagger, diagonal
from quantumkinf.base.states import States, diagonalised

_TINY = 1e-300
_MOST_HIDDEN = 1e-10
#: Up to this many entries, time goes to the number of NumPy calls, not to their work.
_SMALL = 16**2
#: A value or a population of this size loses no digits that matter to cancellation.
_CLEAR = 1e-2


def relative_entropy(rho: Any, sigma: Any) -> Number:
    """D(ρ‖σ) = Tr ρ (ln ρ − ln σ), in nats; inf unless ρ lives inside the support of σ.

    Stacks `(..., d, d)` broadcast, and give an array.
    """
    first, precision = as_matrices(rho, "rho")
    second, other_precision = as_matrices(sigma, "sigma")
    if first.size <= _SMALL and first.shape == second.shape and precision == other_precision:
        try:
            both = diagonalised(np.array((first, second)), precision, "")
            return between_states(both.pick(0), both.pick(1))
        except InputError:
            pass  # checked apart below, so that the error names its argument
    check_size(second, "sigma", first.shape[-1])
    shape = common_shape(first.shape[-2:], rho=first.shape[:-2], sigma=second.shape[:-2])
    reference = diagonalised(second, other_precision, "sigma")
    if not shape:
        value = _from_populations(diagonalised(first, precision, "rho", vectors=False), reference)
        if value >= _CLEAR:
            return value
    return between_states(diagonalised(first, precision, "rho"), reference)


def kl_terms(p: Array, q: Array) -> Array:
    """p ln(p/q) − p + q. No term is negative, so sums of them keep their relative accuracy."""
    p = p + _TINY
    ratio = (q + _TINY) / p
    return p * (ratio - 1 - np.log(ratio))


def spectral_divergence(p: Array, q: Array, overlaps: Array) -> Array:
    """D between states of spectra p and q, on the support of q; overlaps[j, i] is ⟨qⱼ|pᵢ⟩."""
    terms = np.vecdot(overlaps, overlaps * kl_terms(p[..., None, :], q[..., :, None])).real
    return np.vecdot(terms, np.sign(q))


def escapes(rho: States, sigma: States) -> Array:
    """Whether ρ has more population outside the support of σ than round-off explains."""
    factor = rho.factor_in(sigma.eigenvectors)
    return _stray_population(factor @ dagger(factor), sigma) > rho.tolerance


def between_states(rho: States, sigma: States) -> Number:
    """D between checked states, with its relative accuracy kept where it is small."""
    overlaps = dagger(sigma.eigenvectors) @ rho.eigenvectors
    value = spectral_divergence(rho.eigenvalues, sigma.eigenvalues, overlaps)
    if np.count_nonzero(sigma.eigenvalues) < sigma.eigenvalues.size:
        value = np.where(escapes(rho, sigma), np.inf, value)
    return value if value.ndim else float(value)


def _from_populations(rho: States, sigma: States) -> float:
    """D without the eigenvectors of ρ, to absolute accuracy; 0 where the support is in doubt."""
    turned = rho.matrices @ sigma.eigenvectors
    if sigma.eigenvalues[0] == 0:
        stray = _stray_population(dagger(sigma.eigenvectors) @ turned, sigma)
        return np.inf if stray >= _CLEAR else 0.0
    populations = np.vecdot(sigma.eigenvectors.T, turned.T).real
    own = rho.eigenvalues @ np.log(rho.eigenvalues + _TINY)
    return float(own - populations @ np.log(sigma.eigenvalues))


def _stray_population(rho: Array, sigma: States) -> Array:
    """Of ρ, written in the eigenbasis of σ, the population on the kernel that is not round-off.

    Round-off tilts the kernel towards each eigenvector of σ, the more the smaller its eigenvalue,
    and so moves population in proportion to the coherence of ρ between the two. It also hides
    true eigenvalues, which can carry population at the ratios ρ/σ seen on the support.
    """
    kernel = sigma.eigenvalues == 0
    populations = diagonal(rho).real
    coherences = (abs(rho) * kernel[..., None]).sum(-2)
    blur = sigma.tolerance * sigma.eigenvalues[..., -1:]
    tilts = blur / np.where(kernel, np.inf, sigma.eigenvalues)
    hidden = np.minimum(np.vecdot(populations, tilts), max(sigma.tolerance, _MOST_HIDDEN))
    return np.vecdot(populations, kernel) - hidden - np.vecdot(coherences, tilts)
