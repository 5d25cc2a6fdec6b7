"""A state beside the half-space {σ : Tr σF ≥ μ}, written in the eigenbasis of F."""

from typing import NamedTuple

import numpy as np

from quantumkinf.base.conversion import Subsystems, as_reals, common_shape
from quantumkinf.base.limits import MAX_DIMENSION
from quantumkinf.base.linear_algebra import Array, Number, anywhere, flattened
from quantumkinf.base.observables import Observable, as_observables, shared_subsystems
from quantumkinf.base.rounding import round_off
from quantumkinf.base.states import States, as_states
from quantumkinf.base.types import EffectLike, RealLike, StateLike
from quantumkinf.solver.small_gaps import SMALL_GAP, exact_gap


class HalfSpaceGradients(NamedTuple):
    """The derivatives of K_inf or D_inf; NaN where the value is infinite.

    A small change of the arguments changes the value by Tr(rho · δρ) + Tr(effect · δF) +
    threshold · δμ, for any traceless δρ. If ρ is singular, δρ must also keep its rank.

    Attributes
    ----------
    rho, effect : ndarray, shape (..., d, d)
        Hermitian matrices.
    threshold : float or ndarray

    Examples
    --------
    >>> import quantumkinf as qk
    >>> qk.k_inf([[0.5, 0], [0, 0.5]], "Z", 0.6).gradients.effect.diagonal()
    array([-0.75  , -0.1875])
    """

    rho: Array
    effect: Array
    threshold: Number

    @classmethod
    def of(cls, in_rho: Array, witness: Array, multiplier: Number) -> HalfSpaceGradients:
        """The constraint alone depends on F and μ, so their gradients are −λσ and λ."""
        slope = np.where(np.isfinite(multiplier), multiplier, np.nan)
        stacked = slope[..., None, None]
        return cls(
            in_rho * np.sign(stacked), -stacked * witness, slope if slope.ndim else float(slope)
        )


class HalfSpace(NamedTuple):
    """A flat stack of n problems, each in one of the regimes inside, solvable, at the top, empty.

    Rewards are measured from the observable's `offset`, so that a large one costs no digits.
    """

    shape: tuple[int, ...]  #: of the stack that the user gave
    states: States  #: as they were checked, before broadcasting
    observable: Observable  #: likewise
    subsystems: Subsystems
    laws: Array  #: (n, d), the populations of ρ on the eigenvectors of F, from its entries
    values: Array  #: (n, d), the eigenvalues of F − offset, ascending
    thresholds: Array  #: μ − offset
    gaps: Array  #: μ − Tr ρF
    errors: Array  #: the round-off in F − μ
    inside: Array  #: ρ is in the half-space, so its divergence from it is 0
    solvable: Array  #: mean < threshold < top eigenvalue
    empty: Array  #: no state reaches the threshold

    @property
    def spectrum(self) -> Array:
        """(n, d), the eigenvalues of ρ."""
        return flattened(self.states.eigenvalues, self.shape, 1)

    @property
    def eigenvectors(self) -> Array:
        """(n, d, d), the eigenvectors of ρ."""
        return flattened(self.states.eigenvectors, self.shape, 2)

    @property
    def basis(self) -> Array:
        """(n, d, d), the eigenvectors of F."""
        return flattened(self.observable.eigenvectors, self.shape, 2)

    def factor(self) -> Array:
        """(n, d, d), a matrix A for which AA† is ρ in the eigenbasis of F."""
        return flattened(self.states.factor_in(self.observable.eigenvectors), self.shape, 2)

    def room(self, rows: Array | slice | int) -> Array:
        """f_max − μ."""
        return self.values[rows, -1] - self.thresholds[rows]

    def costs(self, rows: Array | slice | int) -> Array:
        """The eigenvalues of W = (f_max − F)/(f_max − μ): the half-space is Tr σW ≤ 1."""
        return (self.values[rows, -1:] - self.values[rows]) / self.room(rows)[..., None]

    def plain_values(self) -> Array:
        """The divergence, and equally the multiplier, where nothing needs solving."""
        return np.where(self.inside, 0.0, np.inf)

    def plain_witnesses(self) -> tuple[Array, Array]:
        """The witnesses there, as spectra: ρ itself, a top eigenvector of F, or NaN if empty."""
        top = np.arange(self.values.shape[-1]) == self.values.shape[-1] - 1
        eigenvalues = np.where(self.inside[:, None], self.spectrum, top)
        eigenvalues[self.empty] = np.nan
        return eigenvalues, np.where(self.inside[:, None, None], self.eigenvectors, self.basis)


def half_space(
    rho: StateLike, effect: EffectLike, threshold: RealLike, limit: int = MAX_DIMENSION
) -> HalfSpace:
    """Check the three arguments and broadcast them together."""
    states = as_states(rho, "rho", limit=limit)
    dimension = states.dimension
    observable = as_observables(effect, "effect", dimension)
    given, precision = as_reals(threshold, "threshold")
    shape = common_shape(
        (dimension, dimension),
        rho=states.shape,
        effect=observable.matrix.shape[:-2],
        threshold=given.shape,
    )
    values, laws = observable.centred, states.populations_in(observable.eigenvectors)
    laws /= np.add.reduce(laws, -1, keepdims=True)
    given = given[()]  # one number is ten times faster as a scalar
    thresholds = given - observable.offset
    gaps = thresholds - np.vecdot(laws, values)
    width = observable.width
    if anywhere(small := abs(gaps) < SMALL_GAP * width):
        gaps = _with_exact_gaps(gaps, small, states, observable, given)
    error = observable.error + threshold_error(given, precision) + round_off(dimension) * width
    masks = regimes(gaps, values.T[-1].T - thresholds, error, states.tolerance * width)
    return HalfSpace(
        shape,
        states,
        observable,
        shared_subsystems(states, observable),
        *_flat_stacks(shape, (laws, values), (thresholds, gaps, error, *masks)),
    )


def _flat_stacks(
    shape: tuple[int, ...], vectors: tuple[Array, ...], numbers: tuple[Number, ...]
) -> list[Array]:
    """Each of the arguments, broadcast over the stack and with one leading axis."""
    if not shape:
        return [entry[None] for entry in (*vectors, *numbers)]
    stacks = [flattened(vector, shape, 1) for vector in vectors]
    return stacks + [flattened(np.asarray(number), shape, 0) for number in numbers]


def _with_exact_gaps(
    gaps: Array, small: Array, states: States, observable: Observable, thresholds: Array
) -> Array:
    """The gaps, with the `small` ones summed without round-off. Kets and spectra keep theirs."""
    if states.entries is None:
        return gaps
    gaps, shape = np.array(gaps), np.shape(gaps)
    rho, effect = (
        np.broadcast_to(matrices, shape + matrices.shape[-2:])
        for matrices in (states.entries, observable.matrix)
    )
    thresholds = np.broadcast_to(thresholds, shape)
    for place in map(tuple, np.argwhere(small)):
        gaps[place] = exact_gap(rho[place], effect[place], thresholds[place])
    return gaps


def threshold_error(thresholds: Array, precision: float) -> Array:
    """The round-off in a threshold, which may itself have been computed."""
    return 2 * precision * abs(thresholds)


def regimes(
    gaps: Array, rooms: Array, error: Array, mean_error: Array
) -> tuple[Array, Array, Array]:
    """`inside`, `solvable` and `empty`, from μ − mean and f_max − μ.

    Both are known to within `error`, and the mean to within `mean_error`.
    """
    empty = rooms < -error
    inside = ~empty & ((gaps <= error) | (gaps <= mean_error))
    return inside, ~inside & (rooms > error), empty
