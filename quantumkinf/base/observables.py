"""Reward observables and measurements, and the outcome laws that they give."""

from collections.abc import Mapping
from math import sqrt
from typing import Any, NamedTuple

import numpy as np

from quantumkinf.base.conversion import (
    Subsystems,
    as_numbers,
    as_pauli_terms,
    check_size,
    common_subsystems,
    hermitian_part,
    subsystems_of,
    worst_place,
)
from quantumkinf.base.errors import InputError
from quantumkinf.base.limits import check_dimension, check_entries
from quantumkinf.base.linear_algebra import (
    Array,
    Number,
    anywhere,
    dagger,
    from_spectrum,
    is_diagonal,
)
from quantumkinf.base.pauli import pauli_matrix, pauli_sum
from quantumkinf.base.rounding import (
    DRIFT,
    allowed_defect,
    decimal_step,
    level_starts,
    relative_error,
    round_off,
)
from quantumkinf.base.states import States, as_arms, as_states
from quantumkinf.base.types import ArmsLike, EffectLike, MeasurementLike, StateLike

#: A spectrum is centred once its distance from zero is this many times its width. Subtracting a
#: diagonal entry from the others is then exact.
_FAR_FROM_ZERO = 4
#: How far from 1 the norm of a ket may be: what rounding to three decimals explains.
_KET_NORM_ALLOWANCE = 1e-3
#: A last decimal above this share of the spectrum's width is a feature of the observable.
_COARSEST_STEP = 1e-3
#: Rounding errors are close to independent, so their effect is taken to be below this many steps
#: times the Euclidean norm of what multiplies them: about five standard deviations.
_ERROR_IN_STEPS = 3
#: Merging levels may typically move entries by this many steps. A whole step is a real coupling.
_LARGEST_CORRECTION = 0.95


class Observable(NamedTuple):
    """A checked Hermitian matrix F, or a stack of them."""

    matrix: Array
    centred: Array  #: the eigenvalues of F − offset, ascending
    eigenvectors: Array
    offset: Number  #: zero, unless the spectrum is far from zero for its width
    error: Number  #: the norm of the round-off in F; zero for a diagonal matrix
    precision: float  #: of the float type that it came in
    subsystems: Subsystems = None
    #: Set by `merge_levels`: the unit of the last decimal if the entries are rounded, else 0.
    step: float | None = None
    notes: tuple[str, ...] = ()  #: what `merge_levels` has to tell the user

    @property
    def eigenvalues(self) -> Array:
        return self.centred + np.asarray(self.offset)[..., None]

    @property
    def width(self) -> Number:
        return self.centred[..., -1] - self.centred[..., 0]

    @property
    def norm(self) -> Number:
        return abs(self.eigenvalues).max(-1)

    @property
    def tolerance(self) -> float:
        """The round-off of a dense matrix of this size and precision, relative to its norm."""
        return relative_error(self.centred.shape[-1], self.precision)

    @property
    def resolution(self) -> Number:
        """Eigenvalues this close differ only by floating-point round-off."""
        return np.maximum(self.error, round_off(1) * self.norm)

    @property
    def rounding(self) -> float:
        """After `merge_levels`, how far apart decimal rounding can have put equal eigenvalues."""
        return _ERROR_IN_STEPS * sqrt(self.centred.shape[-1]) * (self.step or 0.0)

    @property
    def level_starts(self) -> Array:
        """After `merge_levels`, where each level begins among the eigenvalues."""
        return level_starts(self.centred, 0.0)

    def as_exact_and_centred(self) -> Observable:
        """F − offset, with no allowance for round-off in its entries."""
        matrix = self.matrix - self.offset * np.eye(len(self.matrix))
        return self._replace(matrix=matrix, offset=0.0, error=0.0)


class SpectralLaws(NamedTuple):
    """Each arm's law on the distinct eigenvalues of the reward observable: a classical bandit."""

    values: Array  #: (L,), ascending
    laws: Array  #: (arms, L)
    means: Array  #: (arms,)
    gaps: Array  #: (arms,), exactly zero for every arm that ties with the best
    best_mean: float  #: exactly `values[-1]` where the best arm is at the top of the spectrum

    @property
    def room(self) -> float:
        """`values[-1] − best_mean`, without the cancellation that a large offset causes."""
        return float(self.shortfalls.min()) if self.best_mean < self.values[-1] else 0.0

    @property
    def shortfalls(self) -> Array:
        """`values[-1] − means`, likewise."""
        return self.laws @ (self.values[-1] - self.values)


def as_observables(given: EffectLike, name: str, dimension: int | None = None) -> Observable:
    """Check any form of `EffectLike`. What has been checked already is passed through."""
    if isinstance(given, Observable):
        check_size(given.matrix.shape[-2], name, dimension)
        return given
    matrix, precision = effect_matrix(given, name, dimension)
    size = matrix.shape[-1]
    if np.count_nonzero(matrix != dagger(matrix)):
        scale = abs(matrix).max((-1, -2), keepdims=True)
        matrix = hermitian_part(matrix, name, allowed_defect(size, precision) * scale)
    centred, eigenvectors = np.linalg.eigh(matrix)
    bottom, top = centred.T[0].T, centred.T[-1].T
    norm, offset = (abs(top + bottom) + (top - bottom)) / 2, 0.0
    error = relative_error(size, precision) * norm
    if anywhere(far := norm > _FAR_FROM_ZERO * (top - bottom)):
        offset = matrix[..., 0, 0].real * far
        centred, eigenvectors = np.linalg.eigh(matrix - np.multiply.outer(offset, np.eye(size)))
    subsystems = None if isinstance(given, np.ndarray) else subsystems_of(given, name)
    if anywhere(exact := is_diagonal(matrix)):
        error = error * ~exact
    return Observable(matrix, centred, eigenvectors, offset, error, precision, subsystems)


def as_observable(given: EffectLike, name: str, dimension: int | None = None) -> Observable:
    """Check exactly one observable."""
    observable = as_observables(given, name, dimension)
    if observable.matrix.ndim > 2:
        raise InputError(f"{name} must be one matrix, not a stack {observable.matrix.shape}")
    return observable


def effect_matrix(given: EffectLike, name: str, dimension: int | None) -> tuple[Array, float]:
    """The square matrices that an observable, a Pauli sum or a ket stands for."""
    if isinstance(given, str):
        given = pauli_sum(given, name)
    elif isinstance(given, Mapping):
        given = pauli_matrix(as_pauli_terms(given, name))
    array, precision = as_numbers(given, name)
    if array.ndim == 1 or (array.ndim and array.shape[-1] == 1 < array.shape[-2]):
        kets = array[:, None] if array.ndim == 1 else array
        check_dimension(kets.shape[-2], name)
        check_entries((*kets.shape[:-1], kets.shape[-2]), name)
        array = kets * dagger(kets) / ket_norms(kets, name) ** 2
    _check_square(array, name, dimension)
    return array, precision


def ket_norms(kets: Array, name: str) -> Array:
    """The norms `(..., 1, 1)` of kets `(..., d, 1)` that stand for projectors; each is near 1."""
    norms = np.hypot.reduce(abs(kets), -2, keepdims=True)
    if abs(norms - 1).max() > _KET_NORM_ALLOWANCE:
        raise InputError(
            f"{name} is a vector, so it is read as a ket, but its norm is "
            f"{norms.flat[abs(norms - 1).argmax()]:.6g}, not 1; divide it by its norm, or for "
            "a list of eigenvalues pass numpy.diag(values)"
        )
    return norms


def shared_subsystems(states: States, observable: Observable, name: str = "rho") -> Subsystems:
    """The tensor factors of states and an observable, which must not contradict each other."""
    return common_subsystems(name, states.subsystems, "effect", observable.subsystems)


def merge_levels(observable: Observable, arms: States | None = None) -> Observable:
    """One observable, with the eigenvalues of each level made exactly equal.

    Eigenvalues that differ by floating-point round-off are one level. So are those of a dense
    matrix rounded to 4 to 14 decimals, if rounding explains their differences, both in the entries
    and in the means of the `arms`. An observable that has been through this is passed through.
    """
    if observable.step is not None:
        return observable
    values = observable.centred
    starts = level_starts(values, observable.resolution)
    ends = np.append(starts[1:], len(values))
    step, matrix, precision = 0.0, observable.matrix, observable.precision
    if observable.error:
        # Where an entry and its mirror were rounded apart, their mean lies halfway between steps.
        step = decimal_step(matrix, precision) or decimal_step(2 * matrix, precision)
    observable = observable._replace(
        centred=np.repeat(values[starts] / 2 + values[ends - 1] / 2, ends - starts),
        step=step if step <= _COARSEST_STEP * observable.width else 0.0,
    )
    if not observable.step:
        return observable

    merged = observable.centred.copy()
    for cluster in np.split(np.arange(len(values)), level_starts(values, observable.rounding)[1:]):
        if np.ptp(merged[cluster]) and _is_split_by_rounding(observable, cluster, arms):
            merged[cluster] = values[cluster].mean()
    before, after = len(starts), len(level_starts(merged, 0.0))
    if before == after and step < DRIFT:
        return observable
    note = f"The effect looks rounded to {np.ceil(-np.log10(step) - 1e-9):.0f} decimals. "
    if after < before:
        matrix = matrix + from_spectrum(merged - values, observable.eigenvectors)
        note += (
            f"Its {before} eigenvalues are taken as {after} levels, which moves them by at most "
            f"{abs(merged - values).max():.2g}. "
        )
    note += "Differences that this rounding explains are ignored in ties and in commutators."
    return observable._replace(matrix=matrix, centred=merged, notes=(note,))


def spectral_laws(arms: ArmsLike | States, effect: EffectLike) -> SpectralLaws:
    """The laws pᵢ = Tr ρPᵢ of the arms on the levels of F (see `merge_levels`), and their gaps."""
    states = as_arms(arms)
    observable = as_observable(effect, "effect", states.dimension)
    shared_subsystems(states, observable, "an arm")
    observable = merge_levels(observable, states)
    _require_known_laws(states, observable)
    starts = observable.level_starts
    laws = np.add.reduceat(states.populations_in(observable.eigenvectors), starts, axis=-1)
    laws /= laws.sum(-1, keepdims=True)
    levels, values = observable.centred[starts], observable.eigenvalues[starts]
    means = laws @ levels
    best = int(means.argmax())
    gaps = means[best] - means

    # An error in F moves a gap in proportion to the distance between the two states.
    state_error = states.tolerance * observable.width
    close = np.flatnonzero(gaps <= state_error + observable.error + observable.rounding)
    if gaps[close].any():
        differences = abs(states.pick(close).matrices - states.pick(best).matrices)
        errors = state_error + observable.error * np.minimum(differences.sum((-1, -2)), 1)
        gaps[close] *= gaps[close] > errors + _rounding_in_means(observable, differences)

    # It tilts the top eigenspace by error/spacing, which costs a state there the square of that.
    error = observable.error + observable.rounding / 2
    spacing = levels[-1] - levels[-2] if len(levels) > 1 else np.inf
    at_top = levels[-1] - means[best] <= state_error + error * min(error / spacing, 1)
    means = means + observable.offset
    best_mean = values[-1] if at_top else min(means[best], np.nextafter(values[-1], -np.inf))
    return SpectralLaws(values, laws, means, gaps, float(best_mean))


def commutes_with(states: States, observable: Observable) -> Array:
    """For each state, whether [ρ, F] vanishes to within the round-off and rounding of both."""
    observable = merge_levels(observable, states)
    product = states.matrices @ observable.as_exact_and_centred().matrix
    errors = (observable.error + observable.rounding) * states.weights[..., -1]
    allowed = errors + states.tolerance * observable.width
    return abs(product - dagger(product)).max((-1, -2)) <= allowed


def _require_known_laws(states: States, observable: Observable) -> None:
    """Refuse arms known only by the law of another observable, unless F is a function of it."""
    if states.partial is None or not states.partial.any():
        return
    matrix = observable.as_exact_and_centred().matrix
    for given in states.partial_effects:
        known = merge_levels(as_observable(given, "the effect of an arm", states.dimension), states)
        starts = known.level_starts
        sizes = np.diff(starts, append=states.dimension)
        turned = dagger(known.eigenvectors) @ matrix @ known.eigenvectors
        on_levels = np.add.reduceat(turned.diagonal(), starts) / sizes
        spacing = np.diff(known.centred[starts]).min(initial=np.inf)
        tilt = DRIFT + (known.error + known.rounding) / spacing
        allowed = tilt * observable.width + observable.resolution + observable.rounding
        if abs(turned - np.diag(np.repeat(on_levels, sizes))).max() > allowed:
            raise InputError(
                f"{worst_place('arms', states.partial)} is known only by its spectral law under "
                "another observable, which does not fix its law under this effect; read the "
                "file again with this effect, or give all of the arm's Pauli means"
            )


def _is_split_by_rounding(observable: Observable, cluster: Array, arms: States | None) -> bool:
    """Whether making these eigenvalues equal changes F, and each gap, by no more than rounding."""
    step, values = observable.step or 0.0, observable.centred[cluster]
    correction = from_spectrum(values - values.mean(), observable.eigenvectors[:, cluster])
    # The typical size of the entries that change, which ignores those that do not.
    squares = (np.stack([correction.real, correction.imag]) / step) ** 2
    typical = sqrt((squares**2).sum() / squares.sum())
    if np.ptp(values) > observable.rounding or typical > _LARGEST_CORRECTION:
        return False
    if arms is None:
        return True
    populations = arms.populations_in(observable.eigenvectors)
    best = (populations @ observable.centred).argmax()
    changes = (populations - populations[best])[:, cluster] @ (values - values.mean())
    distances = np.linalg.norm(arms.matrices - arms.matrices[best], axis=(-1, -2))
    return bool((abs(changes) <= _ERROR_IN_STEPS * step * (distances + arms.tolerance)).all())


def _rounding_in_means(observable: Observable, differences: Array) -> Array:
    """How far decimal rounding of F can move Tr (ρ − ρ')F, given the moduli of ρ − ρ'."""
    half_step = sqrt(0.5) if np.iscomplexobj(observable.matrix) else 0.5
    worst = half_step * differences.sum((-1, -2))
    likely = _ERROR_IN_STEPS * np.linalg.norm(differences, axis=(-1, -2))
    return (observable.step or 0.0) * np.minimum(worst, likely)


def as_measurement(given: MeasurementLike, name: str, dimension: int | None = None) -> Array:
    """Check a POVM: positive effects `(outcomes, D, D)` that sum to the identity."""
    effects, precision = as_numbers(given, name)
    _check_square(effects, name, dimension)
    if effects.ndim != 3:
        raise InputError(f"{name} has shape {effects.shape}; expected effects (outcomes, D, D)")
    allowed = allowed_defect(effects.shape[-1], precision)
    effects = hermitian_part(effects, name, allowed)
    least = np.linalg.eigvalsh(effects)[:, 0]
    if least.min() < -allowed:
        raise InputError(
            f"{worst_place(name, -least)} has the negative eigenvalue {least.min():.6g}"
        )
    defect = abs(effects.sum(0) - np.eye(effects.shape[-1])).max()
    if defect > allowed:
        raise InputError(
            f"the effects of {name} do not sum to the identity: an entry is off by {defect:.6g} "
            "(give the effects K†K, not Kraus operators K)"
        )
    return effects


def basis_effects(basis: Array) -> Array:
    """The rank-one effects `(..., outcomes, d, d)` of the columns of `basis`."""
    vectors = basis.swapaxes(-1, -2)
    check_entries((*vectors.shape, vectors.shape[-1]), "the measurement", "use its .basis instead")
    return vectors[..., :, None] * vectors[..., None, :].conj()


def outcome_law(measurement: MeasurementLike, rho: StateLike) -> Array:
    """The probability of each outcome of a measurement, by the Born rule p(x) = Tr Mₓρ.

    Parameters
    ----------
    measurement : MeasurementLike, shape (outcomes, d, d)
        The effects Mₓ of a POVM, not its Kraus operators.
    rho : StateLike, shape (..., d, d)
        A state or a stack of states.

    Returns
    -------
    ndarray, shape (..., outcomes)

    Raises
    ------
    InputError
        If `rho` is no state, or the effects are not positive or do not sum to the identity.

    Examples
    --------
    >>> import numpy as np
    >>> import quantumkinf as qk
    >>> qk.outcome_law([np.diag([1, 0]), np.diag([0, 1])], [0.6, 0.8])
    array([0.36, 0.64])
    """
    states = as_states(rho, "rho")
    effects = as_measurement(measurement, "measurement", states.dimension)
    subsystems = subsystems_of(measurement, "measurement")
    common_subsystems("rho", states.subsystems, "measurement", subsystems)
    return np.tensordot(states.matrices, effects, ([-1, -2], [1, 2])).real.clip(0)


def _check_square(array: Any, name: str, dimension: int | None) -> None:
    if array.ndim < 2 or array.shape[-1] != array.shape[-2]:
        raise InputError(f"{name} has shape {array.shape}; expected square matrices")
    check_dimension(array.shape[-1], name)
    check_size(array.shape[-2], name, dimension)
