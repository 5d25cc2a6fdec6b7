"""A state beside the half-space {σ : Tr σF ≥ μ}, written in the eigenbasis of F."""

from typing import Any, NamedTuple

import numpy as np

from quantumkinf.base.conversion import as_reals, common_shape
from quantumkinf.base.limits import MAX_DIMENSION
from quantumkinf.base.linear_algebra import Array, flattened, squared_modulus
from quantumkinf.base.observables import as_observables, mean_resolution
from quantumkinf.base.rounding import round_off
from quantumkinf.base.states import as_states


class HalfSpace(NamedTuple):
    """A flat stack of n problems, sorted into regimes by the rounding rule."""

    shape: tuple[int, ...]  #: of the stack that the user gave
    spectrum: Array  #: (n, d), eigenvalues of ρ
    eigenvectors: Array  #: (n, d, d), of ρ
    factor: Array  #: (n, d, d): ρ is factor · factor† in the eigenbasis of F
    values: Array  #: (n, d), eigenvalues of F, ascending
    basis: Array  #: (n, d, d), eigenvectors of F
    thresholds: Array
    inside: Array  #: ρ is in the half-space, so its divergence from it is 0
    solvable: Array  #: mean < threshold < top eigenvalue
    empty: Array  #: no state reaches the threshold

    def populations(self) -> Array:
        return squared_modulus(self.factor).sum(-1)

    def room(self, rows: Array | int) -> Array:
        """f_max − μ."""
        return self.values[rows, -1] - self.thresholds[rows]

    def costs(self, rows: Array | int) -> Array:
        """The eigenvalues of W = (f_max − F)/(f_max − μ): the half-space is Tr σW ≤ 1."""
        return (self.values[rows, -1:] - self.values[rows]) / self.room(rows)[..., None]

    def plain_values(self) -> Array:
        """The divergence, and equally the multiplier, where nothing needs solving."""
        return np.where(self.inside, 0.0, np.inf)

    def plain_witnesses(self) -> tuple[Array, Array]:
        """Their spectra: ρ itself, else a top eigenvector of F, else NaN for want of any state."""
        top = np.arange(self.values.shape[-1]) == self.values.shape[-1] - 1
        eigenvalues = np.where(self.inside[:, None], self.spectrum, top)
        eigenvalues[self.empty] = np.nan
        return eigenvalues, np.where(self.inside[:, None, None], self.eigenvectors, self.basis)


def half_space(rho: Any, effect: Any, threshold: Any, limit: int = MAX_DIMENSION) -> HalfSpace:
    """Check the three arguments and broadcast them together."""
    states = as_states(rho, "rho", limit=limit)
    observable = as_observables(effect, "effect", states.dimension)
    thresholds, precision = as_reals(threshold, "threshold")
    shape = common_shape(
        states.matrices.shape[-2:],
        rho=states.shape,
        effect=observable.matrix.shape[:-2],
        threshold=thresholds.shape,
    )
    factor = states.factor_in(observable.eigenvectors)
    means = np.vecdot(squared_modulus(factor).sum(-1), observable.eigenvalues)
    blur = max(observable.tolerance, round_off(1, precision)) * observable.norm
    resolution = mean_resolution(states.tolerance, observable)
    masks = regimes(means, observable.eigenvalues[..., -1], thresholds, blur, resolution)
    return HalfSpace(
        shape,
        flattened(states.eigenvalues, shape, 1),
        flattened(states.eigenvectors, shape, 2),
        flattened(factor, shape, 2),
        flattened(observable.eigenvalues, shape, 1),
        flattened(observable.eigenvectors, shape, 2),
        *(flattened(np.asarray(entries), shape, 0) for entries in (thresholds, *masks)),
    )


def regimes(
    means: Array, tops: Array, thresholds: Array, blur: Array, resolution: Array
) -> tuple[Array, Array, Array]:
    """`inside`, `solvable` and `empty`, for thresholds known to `blur`, means to `resolution`."""
    room = tops - thresholds
    empty = room < -blur
    inside = ~empty & (thresholds - means <= np.maximum(blur, resolution))
    return inside, ~inside & (room > blur), empty
