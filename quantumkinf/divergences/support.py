"""Whether ρ lies in the support of σ, and whether the digits of σ can tell.

D(ρ‖σ) and D_M(ρ‖σ) depend on the logarithms of σ's smallest eigenvalues. A ket, a `Spectrum` and a
diagonal matrix state those exactly. A dense matrix holds them only down to its round-off.
"""

import warnings
from typing import NamedTuple

import numpy as np

from quantumkinf.base.errors import UndeterminedWarning
from quantumkinf.base.linear_algebra import Array, is_diagonal
from quantumkinf.base.rounding import DOUBLE, SINGLE
from quantumkinf.base.states import States

#: The most population of ρ that may be put down to round-off in the direction of σ's kernel.
#: Ignoring it changes a divergence by about 30 times as much.
_MOST_LEAKAGE = {DOUBLE: 1e-10, SINGLE: 1e-6}
#: An error of this many nats is no longer described by its first-order estimate.
_LARGEST_ERROR = 0.1
#: A kernel counts as one if the support starts this far above round-off: half of float64's digits.
#: A dense float32 matrix has no such gap, and ordinary Gibbs states look singular in it.
_CLEAR_GAP = 1e7

REMEDY = (
    "Pass sigma as quantumkinf.Spectrum(eigenvalues, eigenvectors), computed from its definition, "
    "or write both states in a basis in which sigma is diagonal."
)


class Support(NamedTuple):
    """What is known of σ where ρ has weight, for each pair of a stack."""

    eigenvalues: Array  #: (..., d), of σ, with zero for those that cannot be told from zero
    ceilings: Array  #: (..., d), eigenvalues of a matrix that is certainly no less than σ
    infinite: Array  #: ρ has weight on a kernel that a clear gap separates from the support
    undetermined: Array  #: ρ has weight where the spectrum of σ runs into round-off
    error: Array  #: in nats: how far round-off in σ can move a finite divergence


def support_of(sigma: States, rho: States, populations: Array) -> Support:
    """Examine σ, given the `populations` of ρ in its eigenbasis."""
    eigenvalues, errors = sigma.eigenvalues, sigma.eigenvalue_errors()
    resolved = eigenvalues > errors
    relative = np.divide(errors, eigenvalues, out=np.zeros_like(errors), where=resolved)
    error = np.vecdot(abs(populations - eigenvalues) + populations * relative, relative)
    largest = errors.max(-1)
    ceilings = eigenvalues + largest[..., None]
    too_rough = error > _LARGEST_ERROR
    if resolved.all():
        return Support(eigenvalues, ceilings, np.zeros_like(too_rough), too_rough, error)

    # Round-off tilts the kernel towards each eigenvector by that eigenvalue's relative error.
    leakage = np.vecdot(np.sqrt(populations), relative) ** 2
    allowed = np.minimum(leakage, _MOST_LEAKAGE[sigma.precision]) + largest
    allowed = allowed + np.where(rho.has_exact_spectrum(), 0, rho.tolerance)
    if rho.entries is None or sigma.entries is None:
        both_diagonal = False
    else:
        both_diagonal = is_diagonal(rho.entries) & is_diagonal(sigma.entries)
    allowed = allowed + np.where(both_diagonal, 0, (rho.tolerance + sigma.tolerance) ** 2)
    outside = np.vecdot(populations, ~resolved) > allowed
    # Weight that passes as round-off may be real, and would count with the logarithm of its size.
    ignored = np.vecdot(populations - eigenvalues, ~resolved).clip(0)
    error = error - ignored * np.log(np.where(largest > 0, largest, 1))

    least = np.where(resolved, eigenvalues, np.inf).min(-1)
    infinite = outside & (least >= _CLEAR_GAP * largest)
    return Support(
        eigenvalues * resolved, ceilings, infinite, (outside | too_rough) & ~infinite, error
    )


def warn_undetermined(quantity: str, undetermined: Array, lower: Array) -> None:
    """Tell the caller of a public function which infinite values may really be finite."""
    count = np.count_nonzero(undetermined)
    where = f" for {count} of {undetermined.size} pairs" if undetermined.size > 1 else ""
    warnings.warn(
        f"{quantity} is undetermined{where}, and is reported as inf; it is at least "
        f"{np.min(lower, where=undetermined, initial=np.inf):.6g}. The eigenvalues of sigma run "
        f"into the round-off of its entries, and rho has weight there. {REMEDY}",
        UndeterminedWarning,
        stacklevel=3,
    )
