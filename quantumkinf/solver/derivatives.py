"""First and second derivatives of X ↦ Tr ρ f(X) + ε ln det X, in the eigenbasis of X.

f(x) is (x^β − 1)/β for the `power` β, which is ln x at β = 0.
"""

from typing import Any, NamedTuple

import numpy as np

from quantumkinf.base.jit import jitable_alone
from quantumkinf.base.linear_algebra import Array, from_spectrum
from quantumkinf.solver.matrices import (
    add_scaled,
    ascending_order,
    inverse_spacings,
    pairwise,
    product,
    real_diagonal,
    scaled,
    symmetrised,
)

#: Eigenvalues closer than this ratio are moved apart for the Hessian, which balances the error
#: of moving them against the cancellation in their difference. Gradients are never affected.
_SEPARATION = 1e-6


def log_on_support(eigenvalues: Array, eigenvectors: Array) -> Array:
    """ln X for a stack, with 0 on its kernel. It is the derivative of Tr ρ ln X in ρ."""
    return from_spectrum(np.log(eigenvalues + (eigenvalues == 0)), eigenvectors)


def log_differences(eigenvalues: Array) -> Array:
    """(ln xᵢ − ln xₖ)/(xᵢ − xₖ) for a stack. Times Y, entrywise, it is Dln_X[Y]."""
    return divided_differences(eigenvalues, 0.0)


@jitable_alone
def divided_differences(eigenvalues: Array, power: float) -> Array:
    """(f(xᵢ) − f(xₖ))/(xᵢ − xₖ), to full relative accuracy. Times Y, entrywise, it is Df_X[Y]."""
    return pairwise(_divided_difference, eigenvalues, power)


@jitable_alone
def _divided_difference(x: Any, y: Any, power: float) -> Any:
    smaller = np.minimum(x, y)
    # The two small terms turn 0/0 into the derivative; the second serves if the first underflows.
    distance = abs(x - y) + 1e-100 * smaller + 5e-324
    log_ratio = np.log1p(distance / smaller)
    if power == 0:
        return log_ratio / distance
    return smaller**power * np.expm1(power * log_ratio) / (power * distance)


class Hessian(NamedTuple):
    """Minus the second derivative, a positive map on Hermitian matrices.

    A second divided difference is a difference of first ones over xᵢ − xₖ. Putting that
    denominator on ρ turns the sum over three indices into two matrix products.
    """

    differences: Array  #: the first divided differences of f
    rho_over_spacings: Array  #: ρᵢₖ/(xᵢ − xₖ), and 0 on the diagonal
    half_diagonal: Array  #: half the factor by which the map scales each entry on its own


@jitable_alone
def hessian_at(
    rho: Array, eigenvalues: Array, differences: Array, power: float, barrier: float
) -> Hessian:
    """The Hessian at X, given the `divided_differences` of its eigenvalues, and ε = `barrier`."""
    x, moved = eigenvalues.copy(), False
    order = ascending_order(x)
    for place in range(1, len(x)):
        least = (1 + _SEPARATION) * x[order[place - 1]]
        if x[order[place]] < least:
            x[order[place]], moved = least, True
    if moved:
        differences = divided_differences(x, power)
    slopes, populations = real_diagonal(differences), real_diagonal(rho)
    inverse = inverse_spacings(x)
    half_diagonal = 0.5 * (
        (differences - slopes[:, None]) * inverse * populations[:, None]
        - (differences - slopes) * inverse * populations
        + barrier / (x[:, None] * x)
    )
    for i in range(len(x)):
        half_diagonal[i, i] += 0.5 * (1 - power) * slopes[i] * populations[i] / x[i]
    return Hessian(differences, scaled(inverse, rho), half_diagonal)


@jitable_alone
def apply_hessian(hessian: Hessian, direction: Array) -> Array:
    half = product(hessian.rho_over_spacings, scaled(hessian.differences, direction))
    add_scaled(half, -1.0, hessian.differences, product(hessian.rho_over_spacings, direction))
    add_scaled(half, 1.0, hessian.half_diagonal, direction)
    return symmetrised(half)
