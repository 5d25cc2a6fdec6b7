"""First and second derivatives of the matrix logarithm, in the eigenbasis of its argument."""

import numpy as np

from quantumkinf.arrays import Array, dagger, diagonal

#: Eigenvalues closer than this ratio are moved apart for the Hessian, which balances the error
#: of moving them against the cancellation in their difference. Gradients are never affected.
_SEPARATION = 1e-6


def log_differences(eigenvalues: Array) -> Array:
    """(ln xᵢ − ln xⱼ)/(xᵢ − xⱼ), to full relative accuracy. Times Y, entrywise, it is Dln_X[Y]."""
    rows, columns = eigenvalues[..., :, None], eigenvalues[..., None, :]
    smaller = np.minimum(rows, columns)
    excess = abs(rows - columns) / smaller + 1e-300
    return np.log1p(excess) / excess / smaller


class LogHessian:
    """Minus the Hessian of X ↦ Tr ρ ln X, a positive map on Hermitian matrices.

    A second divided difference is a difference of first ones over xᵢ − xₖ. Putting that
    denominator on ρ turns the sum over three indices into two matrix products.
    """

    def __init__(self, rho: Array, eigenvalues: Array) -> None:
        x = eigenvalues[..., None]
        spacings = x - x.mT
        self.differences = self._first = log_differences(eigenvalues)
        if np.count_nonzero(abs(spacings) < _SEPARATION * x) > eigenvalues.size:
            x = _separated(eigenvalues)[..., None]
            spacings, self._first = x - x.mT, log_differences(x[..., 0])
        diagonal(spacings)[...] = np.inf
        self._rho_over_spacings = rho / spacings
        repeated = (self._first - 1 / x) / spacings
        diagonal(repeated)[...] = 0.5 / x[..., 0] ** 2
        self._repeated = repeated * diagonal(rho).real[..., None]

    def entry_weights(self) -> Array:
        """The map's diagonal: how it scales each entry on its own."""
        return self._repeated + self._repeated.mT

    def __call__(self, direction: Array) -> Array:
        half = self._rho_over_spacings @ (self._first * direction)
        half -= self._first * (self._rho_over_spacings @ direction)
        half += self._repeated * direction
        return half + dagger(half)


def _separated(eigenvalues: Array) -> Array:
    order = eigenvalues.argsort(-1)
    ladder = (1 + _SEPARATION) ** np.arange(eigenvalues.shape[-1])
    raised = np.maximum.accumulate(np.sort(eigenvalues, -1) / ladder, -1) * ladder
    return np.take_along_axis(raised, order.argsort(-1), -1)
