"""The Umegaki relative entropy."""

import warnings

import numpy as np

from quantumkinf.base.conversion import (
    as_matrices_or_kets,
    as_numbers,
    common_shape,
    common_subsystems,
    is_kets,
)
from quantumkinf.base.errors import InputError, UndeterminedWarning
from quantumkinf.base.limits import MAX_DIMENSION
from quantumkinf.base.linear_algebra import Array, Number, dagger
from quantumkinf.base.rounding import DOUBLE, SINGLE
from quantumkinf.base.states import States, as_states, from_entries
from quantumkinf.base.types import StateLike
from quantumkinf.divergences.support import REMEDY, support_of, warn_undetermined

#: Stand in for zero probabilities in a logarithm; the second is the least positive float.
_TINY, _LEAST = 1e-300, 5e-324
#: Up to this many entries, time goes to the number of NumPy calls, not to their work.
_SMALL = 16**2
#: A value of this many nats loses no digits that matter when two entropies are subtracted.
_NOT_SMALL = 1e-2
#: Round-off in a float64 σ with no smaller eigenvalue than this moves D by under 1e-9.
_WELL_CONDITIONED = 1e-5
#: The relative error in D that passes without a warning; D counts as at least `_NOT_SMALL`.
_ACCURACY = {DOUBLE: 1e-6, SINGLE: 1e-3}
#: A value with a larger relative error than this is not returned.
_LEAST_ACCURACY = 1e-2


def relative_entropy(rho: StateLike, sigma: StateLike) -> Number:
    """The Umegaki relative entropy of two states, in nats.

        D(ρ‖σ) = Tr ρ (ln ρ − ln σ)

    It is inf unless ρ lies in the support of σ.

    Parameters
    ----------
    rho, sigma : StateLike, shape (..., d, d)
        Two states, or stacks of states that broadcast together. Give a σ with eigenvalues below
        about 1e-10 as a diagonal matrix or a `Spectrum`, which are taken as they are.

    Returns
    -------
    float, or ndarray for stacks

    Raises
    ------
    InputError
        If an argument is no state, or the two do not match in dimension.

    Warns
    -----
    UndeterminedWarning
        If ρ has weight where the spectrum of a dense σ runs into round-off. The result is then
        inf. Also if that round-off leaves fewer than six digits (three for float32) of a finite D.

    Examples
    --------
    >>> import numpy as np
    >>> import quantumkinf as qk
    >>> round(qk.relative_entropy([1, 0], np.eye(2) / 2), 6)
    0.693147
    >>> qk.relative_entropy(np.eye(2) / 2, [1, 0])
    inf
    """
    first, second = _checked_pair(rho, sigma)
    basis, eigenvalues = second.eigenvectors, second.eigenvalues
    if second.precision == DOUBLE and eigenvalues.min() >= _WELL_CONDITIONED:
        value = _divergence(first, eigenvalues, basis)
        return value if value.ndim else float(value)

    populations = first.populations_in(basis)
    support = support_of(second, first, populations)
    if support.infinite.all():
        return np.full(support.infinite.shape, np.inf) if support.infinite.ndim else np.inf
    value = _divergence(first, support.eigenvalues, basis)
    rough = support.error > _ACCURACY[second.precision] * np.maximum(value, _NOT_SMALL)
    rough = rough & ~support.infinite
    undetermined = support.undetermined | (rough & (support.error > _LEAST_ACCURACY * value))
    if undetermined.any():
        # The logarithm is operator monotone, so a larger σ gives a lower bound.
        lower = _divergence(first, support.ceilings, basis) + 1 - support.ceilings.sum(-1)
        warn_undetermined("The relative entropy", undetermined, lower.clip(0))
    if (rough := rough & ~undetermined).any():
        error = np.max(support.error, where=rough, initial=0)
        warnings.warn(
            f"The relative entropy is determined only to ±{error:.1g}, since the smallest "
            f"eigenvalues of sigma are near the round-off of its entries. {REMEDY}",
            UndeterminedWarning,
            stacklevel=2,
        )
    value = np.where(support.infinite | undetermined, np.inf, value)
    return value if value.ndim else float(value)


def as_pair(rho: StateLike, sigma: StateLike, limit: int) -> tuple[States, States, tuple[int, ...]]:
    """Check the two arguments of a divergence, and find the shape to which they broadcast."""
    first = as_states(rho, "rho", limit=limit)
    second = as_states(sigma, "sigma", first.dimension)
    common_subsystems("rho", first.subsystems, "sigma", second.subsystems)
    return first, second, common_shape((first.dimension,) * 2, rho=first.shape, sigma=second.shape)


def kl_terms(p: Array, q: Array) -> Array:
    """p ln(p/q) − p + q. No term is negative, so sums of them keep their relative accuracy."""
    p = p + _TINY
    ratio = np.maximum(q / p, _LEAST)
    return p * (ratio - 1 - np.log(ratio))


def spectral_divergence(p: Array, q: Array, overlaps: Array) -> Array:
    """D between states of spectra p and q, on the support of q; overlaps[j, i] is ⟨qⱼ|pᵢ⟩."""
    terms = np.vecdot(overlaps, overlaps * kl_terms(p[..., None, :], q[..., :, None])).real
    return np.vecdot(terms, np.sign(q))


def _checked_pair(rho: StateLike, sigma: StateLike) -> tuple[States, States]:
    """`as_pair`, with two savings for a single pair of arrays.

    Small matrices are diagonalised in one call. A large ρ is left without its eigenvectors.
    """
    if isinstance(rho, np.ndarray) and isinstance(sigma, np.ndarray) and rho.ndim == 2:
        first, precision = as_matrices_or_kets(rho, "rho")
        if first.ndim == 2 and not is_kets(first) and first.shape == sigma.shape:
            if first.size > _SMALL:
                rho = from_entries(first, precision, "rho", vectors=False)
            elif precision == DOUBLE and sigma.dtype.char in "dD":
                try:
                    both = from_entries(np.array((first, as_numbers(sigma, "")[0])), precision, "")
                    return both.pick(0), both.pick(1)
                except InputError:
                    pass  # they are checked apart below, so that the error names its argument
    return as_pair(rho, sigma, MAX_DIMENSION)[:2]


def _divergence(rho: States, eigenvalues: Array, basis: Array) -> Array:
    """D from ρ to the σ with this spectrum, on the support of σ."""
    if not rho.vectors.shape[-1]:
        logarithms = np.log(np.where(eigenvalues > 0, eigenvalues, 1))
        own = rho.weights @ np.log(rho.weights + _TINY)
        value = own - rho.populations_in(basis) @ logarithms + (eigenvalues.sum() - 1)
        if value >= _NOT_SMALL:
            return value
        # A small value keeps its relative accuracy only as a sum of positive terms.
        rho = from_entries(rho.matrices, rho.precision, "rho")
    return spectral_divergence(rho.eigenvalues, eigenvalues, dagger(basis) @ rho.eigenvectors)
