"""The half-space {σ : Tr σF ≥ μ}, cut down by further constraints on means.

Each constraint is held as a Hermitian B, with Tr σB = 0 or Tr σB ≥ 0. The reward's comes first.
docs/extensions.md has the formulas.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from quantumkinf.base.brackets import Certificate, is_narrow
from quantumkinf.base.conversion import as_reals, common_subsystems
from quantumkinf.base.errors import ConvergenceError, InputError, LimitError
from quantumkinf.base.limits import (
    MAX_CONSTRAINTS,
    MAX_SOLVER_DIMENSION,
    check_dimension,
    check_entries,
)
from quantumkinf.base.linear_algebra import Array, Number, dagger, flattened, from_spectrum, shaped
from quantumkinf.base.observables import as_observable
from quantumkinf.base.rounding import round_off
from quantumkinf.base.states import States
from quantumkinf.base.types import ConstraintsLike, EffectLike
from quantumkinf.confusing_sets.halfspace import HalfSpace, threshold_error
from quantumkinf.solver import newton
from quantumkinf.solver.multipliers import MeasuredSolution, least_measured

#: The three kinds of constraint, in the order in which they are held.
KINDS = ("fixed", "at_least", "at_most")
#: The default of all three lists, which is recognised without any work.
_NONE = ()

SINGLE_COPIES_ONLY = (
    "The constraints do not all commute, so K_inf holds for measurements of single copies. Joint "
    "measurements can do better, up to D_inf."
)


class Constraints(NamedTuple):
    """Checked constraints Tr σBⱼ = 0 or ≥ 0."""

    matrices: Array  #: (m, d, d), the Bⱼ
    inequalities: Array  #: (m,)
    errors: Array  #: (m,), the norm of the round-off in each Bⱼ
    counts: tuple[int, ...] = ()  #: how many the user gave of each of `KINDS`

    def violations(self, rho: Array, tolerance: float) -> Array:
        """By how much a state misses each; 0 where its round-off, `tolerance`, explains that."""
        rows = self.matrices.reshape(len(self.errors), -1)
        means, norms = np.vecdot(rows, rho.ravel()).real, np.sqrt(np.vecdot(rows, rows).real)
        excess = np.where(self.inequalities, -means, abs(means))
        return excess * (excess > self.errors + 2 * tolerance * norms)

    def names(self) -> list[str]:
        """Such as "fixed[0]", for each constraint."""
        kinds = zip(KINDS, self.counts, strict=True)
        return [f"{kind}[{index}]" for kind, count in kinds for index in range(count)]

    def commute(self) -> bool:
        """Whether all of them commute with each other, to within their round-off."""
        norms = np.linalg.norm(self.matrices, axis=(1, 2))
        for matrix, norm, error in zip(self.matrices, norms, self.errors, strict=True):
            products = matrix @ self.matrices
            allowed = 2 * (error * norms + norm * self.errors)
            if (abs(products - dagger(products)).max((1, 2)) > allowed).any():
                return False
        return True


class ConstraintMultipliers(NamedTuple):
    """The derivative of a divergence in the value of each further constraint.

    It is 0 where a constraint does not bind, and NaN where the divergence is infinite or the
    constraint holds a mean at the end of its range. Dependent constraints share theirs arbitrarily.

    Attributes
    ----------
    fixed, at_least, at_most : ndarray, shape (..., constraints)
        In the order in which the constraints were given.

    Examples
    --------
    >>> import quantumkinf as qk
    >>> found = qk.k_inf([[0.5, 0.45], [0.45, 0.5]], "(I + Z)/2", 0.95, at_most=[("X", 0.1)])
    >>> found.constraint_multipliers.at_most.round(4)
    array([-1.0214])
    """

    fixed: Array
    at_least: Array
    at_most: Array


class Closest(NamedTuple):
    """A divergence from ρ to a constrained set, or a flat stack of them."""

    value: Number
    lower: Number
    upper: Number
    multipliers: Array  #: (m,), the λⱼ
    eigenvalues: Array  #: (d,), of ω for D_M, and of the witness for D
    eigenvectors: Array
    witness: Array  #: NaN if the set is empty
    work: Array  #: the fields of `SolverStatistics`

    def fields(
        self, shape: tuple[int, ...]
    ) -> tuple[Number, Number, Number, Certificate, Array, Number]:
        """The first fields of a `KInf` or a `DInf`, from a stack."""
        value, lower, upper, _, eigenvalues, basis, witness = (shaped(p, shape) for p in self[:-1])
        slope = shaped(self.multipliers[:, 0], shape)
        return value, lower, upper, Certificate(eigenvalues, basis, slope), witness, slope

    def further_multipliers(
        self, constraints: Constraints, shape: tuple[int, ...]
    ) -> ConstraintMultipliers:
        """Those of a stack, without the reward's."""
        slopes, (fixed, at_least, _) = shaped(self.multipliers[:, 1:], shape), constraints.counts
        middle = fixed + at_least
        return ConstraintMultipliers(
            slopes[..., :fixed], slopes[..., fixed:middle], 0.0 - slopes[..., middle:]
        )


class Face(NamedTuple):
    """A set, written on the subspace that holds its states. Each Bⱼ has the top eigenvalue 1."""

    axes: Array  #: (d, k), orthonormal columns; k is 0 if the set is empty
    constraints: Constraints  #: those that some state of the subspace violates
    places: Array  #: of those among the given constraints
    scales: Array  #: by which they were divided
    norms: Array  #: their norms after that
    ends: Array  #: the places of the constraints that hold a mean at the end of its range
    tilt: float  #: the angle by which round-off can have turned the subspace


def as_constraints(
    fixed: ConstraintsLike, at_least: ConstraintsLike, at_most: ConstraintsLike, states: States
) -> Constraints | None:
    """Check the three lists against the states that they constrain; None if all are empty."""
    if fixed is at_least is at_most is _NONE:
        return None
    lists = [_pairs(*each) for each in zip((fixed, at_least, at_most), KINDS, strict=True)]
    counts, dimension = tuple(map(len, lists)), states.dimension
    if not any(counts):
        return None
    if sum(counts) > MAX_CONSTRAINTS:
        raise LimitError(f"there are {sum(counts)} constraints; the limit is {MAX_CONSTRAINTS}")
    check_dimension(dimension, "a state under further constraints", MAX_SOLVER_DIMENSION)
    check_entries((sum(counts), dimension, dimension), "the constraints", "give fewer")
    matrices, errors, identity = [], [], np.eye(dimension)
    for kind, pairs in zip(KINDS, lists, strict=True):
        for index, (operator, given) in enumerate(pairs):
            name = f"{kind}[{index}]"
            observable = as_observable(operator, name, dimension)
            common_subsystems("the state", states.subsystems, name, observable.subsystems)
            value, precision = as_reals(given, f"the value of {name}")
            if value.ndim:
                raise InputError(f"the value of {name} must be one number, not {given!r}")
            matrix = observable.matrix - value * identity
            matrices.append(-matrix if kind == "at_most" else matrix)
            error = observable.error + threshold_error(value, precision)
            errors.append(error + round_off(dimension) * observable.width)
    return Constraints(
        np.array(matrices), np.arange(len(errors)) >= counts[0], np.array(errors), counts
    )


def _pairs(given: ConstraintsLike | None, kind: str) -> list[tuple[EffectLike, float]]:
    if given is None:
        return []
    entries = given.items() if isinstance(given, Mapping) else given
    pairs = list(entries) if np.iterable(entries) else [entries]
    if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in pairs):
        raise InputError(
            f'{kind} must be a list of pairs (observable, value), such as [("XX", 0.5)]'
        )
    return pairs


def with_reward(problem: HalfSpace, row: int, further: Constraints) -> Constraints:
    """The constraints of one problem of a stack, after its own Tr σF ≥ μ."""
    reward = from_spectrum(problem.values[row] - problem.thresholds[row], problem.basis[row])
    return Constraints(
        np.concatenate([reward[None], further.matrices]),
        np.concatenate([[True], further.inequalities]),
        np.concatenate([problem.errors[row, None], further.errors]),
    )


def notes_on(problem: HalfSpace, further: Constraints) -> tuple[str, ...]:
    """What a user of the measured value must know."""
    commute = all(with_reward(problem, row, further).commute() for row in range(len(problem.laws)))
    return () if commute else (SINGLE_COPIES_ONLY,)


def closest_measured(problem: HalfSpace, further: Constraints) -> Closest:
    """The least D_M over the constrained set, for each problem of a stack."""
    return _for_each(problem, further, _measured_on_face, measured=True)


def closest_umegaki(problem: HalfSpace, further: Constraints) -> Closest:
    """The least D over the constrained set, for each problem of a stack."""
    return _for_each(problem, further, _umegaki_on_face, measured=False)


def face_of(constraints: Constraints) -> Face:
    """Confine the set to an eigenspace wherever a mean must be at the end of its range."""
    matrices, inequalities, errors, _ = constraints
    axes, ends, tilt = np.eye(matrices.shape[-1]), [], 0.0
    while True:
        spectra = np.linalg.eigvalsh(matrices)
        above, below = spectra[:, -1] > errors, spectra[:, 0] < -errors
        confining = np.where(inequalities, below & ~above, below != above)
        if not confining.any():
            break
        j = int(confining.argmax())
        levels, vectors = np.linalg.eigh(matrices[j])
        kernel = abs(levels) <= errors[j]
        axes = axes @ vectors[:, kernel]
        if not kernel.any():
            break
        angle = errors[j] / abs(levels[~kernel]).min()
        matrices = dagger(vectors[:, kernel]) @ matrices @ vectors[:, kernel]
        errors, tilt = errors + 2 * angle * abs(spectra).max(-1), tilt + angle
        ends.append(j)
    places = np.flatnonzero(above & below)
    scales = spectra[places, -1]
    kept = Constraints(
        matrices[places] / scales[:, None, None], inequalities[places], errors[places] / scales
    )
    norms = np.maximum(-spectra[places, 0] / scales, 1)
    return Face(axes, kept, places, scales, norms, np.array(ends, int), tilt)


def restricted(factor: Array, face: Face, tolerance: float) -> tuple[Array, Array] | None:
    """A square factor of ρ on a face, and its spectrum; None if ρ has weight outside the face."""
    inside = dagger(face.axes) @ factor
    if np.linalg.norm(factor - face.axes @ inside) ** 2 > tolerance + face.tilt**2:
        return None
    vectors, roots, _ = np.linalg.svd(inside / np.linalg.norm(inside), full_matrices=False)
    return (vectors * roots)[:, ::-1], roots[::-1] ** 2


type _OnFace = Callable[[Array, Array, Face], Closest]


def _for_each(problem: HalfSpace, further: Constraints, solve: _OnFace, measured: bool) -> Closest:
    spectra, vectors = problem.spectrum, problem.eigenvectors
    matrices, tolerance = problem.states.matrices, problem.states.tolerance
    found = []
    for row, rho in enumerate(flattened(matrices, problem.shape, 2)):
        constraints = with_reward(problem, row, further)
        if problem.inside[row] and not further.violations(rho, tolerance).any():
            found.append(_itself(spectra[row], vectors[row], len(constraints.errors), measured))
        else:
            found.append(
                _solve(spectra[row], vectors[row], tolerance, constraints, solve, measured)
            )
    stack = Closest(*map(np.array, zip(*found, strict=True)))
    if "c" in (vectors.dtype.kind, problem.basis.dtype.kind, further.matrices.dtype.kind):
        return stack
    return stack._replace(witness=stack.witness.real)


def _itself(spectrum: Array, vectors: Array, count: int, measured: bool) -> Closest:
    """For a state that is in the set."""
    eigenvalues = np.ones(len(spectrum)) if measured else spectrum
    return _unsolved(0.0, np.zeros(count), eigenvalues, vectors, from_spectrum(spectrum, vectors))


def _infinite(dimension: int, count: int, witness: Array | None = None) -> Closest:
    """For an empty set or, given one of its states, for a set that no support of ρ fits."""
    unknown = np.full(dimension, np.nan)
    witness = np.full((dimension, dimension), np.nan) if witness is None else witness
    return _unsolved(np.inf, np.full(count, np.nan), unknown, np.eye(dimension), witness)


def _unsolved(
    value: float, multipliers: Array, eigenvalues: Array, basis: Array, witness: Array
) -> Closest:
    work = newton.no_work(1)[0]
    return Closest(value, value, value, multipliers, eigenvalues, basis, witness, work)


def _solve(
    spectrum: Array,
    vectors: Array,
    tolerance: float,
    constraints: Constraints,
    solve: _OnFace,
    measured: bool,
) -> Closest:
    """Solve on the face of the set, and write the answer in the whole space again."""
    face, dimension, count = face_of(constraints), len(spectrum), len(constraints.errors)
    size, factor = face.axes.shape[1], vectors * np.sqrt(spectrum)
    if not size:
        return _infinite(dimension, count)
    state = (factor, spectrum) if size == dimension else restricted(factor, face, tolerance)
    # If ρ leaves the face, every state of the set is infinitely far, and one of them is returned.
    factor, weights = state or (np.eye(size) / np.sqrt(size), np.full(size, 1 / size))
    if len(face.places):
        found = solve(factor, weights, face)
    else:
        found = _itself(weights, np.linalg.svd(factor)[0][:, ::-1], 0, measured)
    if found.value == np.inf:
        return _infinite(dimension, count)

    multipliers = np.zeros(count)
    multipliers[face.places], multipliers[face.ends] = found.multipliers / face.scales, np.nan
    if size == dimension:
        return found._replace(multipliers=multipliers)
    rest = np.linalg.qr(face.axes, "complete")[0][:, size:]
    basis = np.concatenate([face.axes @ found.eigenvectors, rest], 1)
    witness = face.axes @ found.witness @ dagger(face.axes)
    eigenvalues = np.append(found.eigenvalues, np.full(dimension - size, np.inf if measured else 0))
    found = found._replace(eigenvalues=eigenvalues, eigenvectors=basis, witness=witness)
    if state:
        return found._replace(multipliers=multipliers)
    return _infinite(dimension, count, witness)._replace(
        eigenvalues=eigenvalues * (np.nan if measured else 1), eigenvectors=basis
    )


def _search(factor: Array, spectrum: Array, face: Face) -> tuple[MeasuredSolution, float]:
    """The measured problem, which also decides if the set is empty, and its condition number."""
    matrices, inequalities, errors, _ = face.constraints
    found = least_measured(factor, spectrum[0], matrices, inequalities, errors)
    return found, float(abs(found.multipliers) @ face.norms)


def _require_closed(width: float, condition: float, quantity: str) -> None:
    if not is_narrow(np.array(width), condition):
        raise ConvergenceError(
            f"{quantity} could not be bracketed under these constraints. Together they leave a set "
            "with little or no interior, or they contradict each other by very little. Loosen one, "
            "or leave out any that the others imply"
        )


def _measured_on_face(factor: Array, spectrum: Array, face: Face) -> Closest:
    found, condition = _search(factor, spectrum, face)
    if found.lower == np.inf:
        return _infinite(len(factor), len(face.places))
    _require_closed(found.width, condition, "K_inf")
    value, margin = max(found.lower, 0.0), round_off(1) * condition
    rank = np.count_nonzero(spectrum > round_off(1))
    products = (found.steps + 1) * len(face.places)
    return Closest(
        *(value, max(value - margin, 0.0), value + found.width + margin),
        *(found.multipliers, found.eigenvalues, found.basis),
        found.witness / found.witness.trace().real,
        np.array([found.steps, found.eigendecompositions, products, rank, len(factor)]),
    )


def _umegaki_on_face(factor: Array, spectrum: Array, face: Face) -> Closest:
    measured, condition = _search(factor, spectrum, face)
    if measured.lower == np.inf:
        return _infinite(len(factor), len(face.places))
    _require_closed(measured.width, condition, "D_inf")
    (matrices, inequalities, _, _), axes = face.constraints, np.eye(len(factor))
    if len(matrices) == 1:  # the solver takes a single constraint as a diagonal matrix
        levels, axes = np.linalg.eigh(matrices[0])
        factor, matrices = dagger(axes) @ factor, np.diag(levels)[None]
    weights = np.ones((1, len(factor)))
    problem = newton.Problem(factor[None], spectrum[None], weights, matrices[None], inequalities)
    found = newton.solve(problem)
    lacking = np.where(inequalities, np.minimum(found.slacks[0], 0), found.slacks[0])
    margin = abs(found.multipliers[0]) @ abs(lacking) + round_off(1) * condition
    _require_closed(found.width[0], condition, "D_inf")
    basis = axes @ found.basis[0]
    return Closest(
        *(found.value[0], max(found.lower[0] - margin, 0.0), found.upper[0] + margin),
        *(found.multipliers[0], found.eigenvalues[0], basis),
        *(from_spectrum(found.eigenvalues[0], basis), found.work[0]),
    )
