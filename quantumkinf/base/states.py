"""Density matrices, checked and diagonalised once."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import sqrt
from operator import length_hint
from typing import Any

import numpy as np

from quantumkinf.base.conversion import (
    Subsystems,
    as_matrices_or_kets,
    as_numbers,
    as_pauli_terms,
    as_reals,
    check_size,
    common_subsystems,
    hermitian_part,
    is_kets,
    subsystems_of,
    worst_place,
)
from quantumkinf.base.errors import InputError
from quantumkinf.base.limits import MAX_DIMENSION, check_dimension, check_stack
from quantumkinf.base.linear_algebra import (
    Array,
    dagger,
    from_spectrum,
    is_diagonal,
    squared_modulus,
)
from quantumkinf.base.pauli import state_from_means
from quantumkinf.base.rounding import DOUBLE, allowed_defect, relative_error, round_off
from quantumkinf.base.types import ArmsLike, EffectLike, MatrixLike, RealLike, StateLike

#: Keeps a zero matrix, which is then refused, from dividing by zero.
_TINY = 1e-300
#: A negative eigenvalue shows the size of the round-off; positive ones may be this much larger.
_NOISE_PER_DEFICIT = 3


@dataclass(frozen=True, eq=False)
class Spectrum:
    """A state given by its eigenvalues and eigenvectors: ρ = Σ pᵢ |vᵢ⟩⟨vᵢ|.

    A dense float64 matrix cannot hold eigenvalues below about 1e-15, on which a relative entropy
    may depend. A spectrum is taken as given, however small its eigenvalues are.

    Parameters
    ----------
    eigenvalues : array_like, shape (..., r)
        In any order. They must be non-negative and sum to 1.
    eigenvectors : array_like, shape (..., d, r), optional
        Orthonormal columns, as `numpy.linalg.eigh` returns them, or a sequence of QuTiP kets. With
        r < d the other eigenvalues are zero. By default the state is diagonal.

    Examples
    --------
    Two Gibbs states of a qubit, whose excited populations are near 1e-35:

    >>> import numpy as np
    >>> import quantumkinf as qk
    >>> def gibbs(hamiltonian, beta):
    ...     energies, vectors = np.linalg.eigh(hamiltonian)
    ...     weights = np.exp(-beta * (energies - energies[0]))
    ...     return qk.Spectrum(weights / weights.sum(), vectors)
    >>> round(qk.relative_entropy(gibbs([[0, 1], [1, 0]], 40), gibbs([[1, 0], [0, -1]], 40)), 9)
    40.0
    """

    eigenvalues: RealLike
    eigenvectors: MatrixLike = None


@dataclass(frozen=True, eq=False)
class PartialState:
    """An arm of which only the spectral law under the reward observable is known.

    K_inf and the single-copy constant depend on nothing else. Functions that need the whole state
    refuse it, and so does any reward observable whose law it does not fix.

    Parameters
    ----------
    matrix : StateLike
        Any state with that law.
    effect : EffectLike
        The observable whose law is known.

    Examples
    --------
    >>> import numpy as np
    >>> import quantumkinf as qk
    >>> arms = [PartialState(np.diag([p, 1 - p]), "Z") for p in (0.5, 0.95)]
    >>> found = qk.regret_constants(arms, "(I + Z)/2")
    >>> round(found.single_copy, 6), found.memory_floor
    (0.54193, None)
    """

    matrix: StateLike
    effect: EffectLike


@dataclass(eq=False)
class States:
    """Checked states of dimension d, with any leading stack shape.

    They are held as ρ = Σ weightsᵢ |vectorsᵢ⟩⟨vectorsᵢ|. A ket or a spectrum of rank r < d keeps
    only r vectors, and its dense matrix and full eigenbasis are built when first asked for.
    """

    weights: Array  #: (..., r), ascending; only negative eigenvalues were clipped, and the sum is 1
    vectors: Array  #: (..., d, r), orthonormal columns
    entries: Array | None  #: (..., d, d) as given, with unit trace; None for kets and spectra
    precision: float  #: of the float type that they came in
    tolerance: float  #: how far round-off, and clipping, can have moved a probability
    least: Array  #: (...), the least eigenvalue before clipping
    subsystems: Subsystems = None
    partial: Array | None = None  #: (...), true for each `PartialState`; None if there is none
    partial_effects: tuple[EffectLike, ...] = ()  #: the observables whose laws those are
    #: (...), `has_exact_spectrum` for a stack that joins states of several forms
    exact: Array | None = None

    @property
    def dimension(self) -> int:
        return self.vectors.shape[-2]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.weights.shape[:-1]

    @cached_property
    def matrices(self) -> Array:
        """The density matrices `(..., d, d)`."""
        return from_spectrum(self.weights, self.vectors) if self.entries is None else self.entries

    @property
    def eigenvalues(self) -> Array:
        """All d eigenvalues, ascending."""
        return _padded(self.weights, self.dimension)

    @cached_property
    def eigenvectors(self) -> Array:
        """All d eigenvectors, as columns in the order of `eigenvalues`."""
        return self.leading_vectors(self.dimension)

    def leading_vectors(self, count: int) -> Array:
        """`vectors`, after as many from the kernel as make `count` columns."""
        rank = self.weights.shape[-1]
        if rank == count:
            return self.vectors
        kernel = np.linalg.qr(_padded(self.vectors, count)[..., ::-1])[0][..., rank:]
        return np.concatenate([kernel, self.vectors], -1)

    def factor_in(self, basis: Array) -> Array:
        """A `(..., d, d)`, with AA† equal to the state written in `basis`."""
        factor = dagger(basis) @ (self.vectors * np.sqrt(self.weights)[..., None, :])
        return _padded(factor, self.dimension)

    def populations_in(self, basis: Array) -> Array:
        """The probabilities ⟨b|ρ|b⟩ for the columns of `basis`, from the state as it was given."""
        if self.entries is None:
            overlaps = squared_modulus(dagger(basis) @ self.vectors)
            return np.vecdot(overlaps, self.weights[..., None, :])
        return np.maximum(np.vecdot(basis.mT, (self.entries @ basis).mT).real, 0)

    def has_exact_spectrum(self) -> Any:
        """For each state, whether it came as a ket, a spectrum or a diagonal matrix."""
        if self.exact is not None:
            return self.exact
        return True if self.entries is None else is_diagonal(self.entries)

    def eigenvalue_errors(self) -> Array:
        """How far round-off can have moved each of `eigenvalues`."""
        errors = np.zeros((*self.shape, self.dimension))
        if self.entries is not None:
            errors += sqrt(self.dimension) * round_off(1) * self.weights[..., -1:]
            if self.precision != DOUBLE:
                # Each entry is rounded relative to its own size, so small rows carry small errors.
                rows = squared_modulus(self.entries).sum(-1, keepdims=True)
                errors += (
                    2 * self.precision * np.sqrt((squared_modulus(self.vectors) * rows).sum(-2))
                )
            errors[self.has_exact_spectrum()] = 0
        return np.maximum(errors, -_NOISE_PER_DEFICIT * self.least[..., None])

    def on_support(self) -> States:
        """The same states, with the eigenvalues that cannot be told from zero set to zero."""
        kept = self.eigenvalues * (self.eigenvalues > self.eigenvalue_errors())
        kept /= kept.sum(-1, keepdims=True)
        weights, vectors = _ascending(kept, self.eigenvectors)
        return replace(self, weights=weights, vectors=vectors)

    def pick(self, index: Any) -> States:
        """One state of a stack, or a part of it."""
        return States(
            self.weights[index],
            self.vectors[index],
            None if self.entries is None else self.entries[index],
            self.precision,
            self.tolerance,
            self.least[index],
            self.subsystems,
            None if self.partial is None else self.partial[index],
            self.partial_effects,
            None if self.exact is None else self.exact[index],
        )


def as_states(
    given: StateLike, name: str, dimension: int | None = None, limit: int = MAX_DIMENSION
) -> States:
    """Check a state or a stack of states. What has been checked already is passed through."""
    states = _checked(given, name, dimension, limit)
    require_whole_states(states, name)
    return states


def as_state(
    given: StateLike, name: str, dimension: int | None = None, limit: int = MAX_DIMENSION
) -> States:
    """Check exactly one state."""
    return _single(as_states(given, name, dimension, limit), name)


def as_arms(arms: ArmsLike | States, name: str = "arms", limit: int = MAX_DIMENSION) -> States:
    """Check a sequence of states, or a mapping from names to states, as a stack `(arms, d, d)`.

    An arm may be a `PartialState`, which the result marks.
    """
    if isinstance(arms, States) or _is_spectrum(arms) or getattr(arms, "ndim", None) == 3:
        stack = _checked(arms, name, None, limit)
        if len(stack.shape) == 1:
            return stack
    not_a_sequence = InputError(f"{name} must be a sequence of states; write [rho] for just one")
    if isinstance(arms, str | States) or not np.iterable(arms) or hasattr(arms, "full"):
        raise not_a_sequence
    if (together := _checked_together(arms, name, limit)) is not None:
        return together
    labelled: Iterable[tuple[Any, Any]]
    labelled = arms.items() if isinstance(arms, Mapping) else enumerate(arms)
    states: list[States] = []
    for label, arm in labelled:
        place, dimension = f"{name}[{label!r}]", states[0].dimension if states else None
        try:
            states.append(_single(_checked(arm, place, dimension, limit), place))
        except InputError:
            if not states and _is_one_state(arms):
                raise not_a_sequence from None
            raise
        count = max(length_hint(arms), len(states))
        check_stack((count,), states[-1].vectors.shape, name, limit)
    if not states:
        raise InputError(f"{name} is empty")
    return _stacked(states, name)


def require_whole_states(states: States, name: str) -> None:
    """Refuse states of which only the spectral law is known."""
    if states.partial is not None and states.partial.any():
        raise InputError(
            f"{worst_place(name, states.partial)} is known only by its spectral law under the "
            "reward observable, and this needs the whole state; give all of its Pauli means"
        )


def from_entries(matrices: Array, precision: float, name: str, vectors: bool = True) -> States:
    """Check finite square matrices. Without `vectors`, the eigenvectors are not computed."""
    dimension = matrices.shape[-1]
    if not _negligible(matrices - dagger(matrices), dimension):
        matrices = hermitian_part(matrices, name, allowed_defect(dimension, precision))
    eigenvalues, eigenvectors = (
        np.linalg.eigh(matrices) if vectors else (np.linalg.eigvalsh(matrices), matrices[..., :0])
    )
    tolerance, least = relative_error(dimension, precision), eigenvalues[..., 0]
    if matrices.ndim == 2:  # on one small matrix, Python's arithmetic is faster than NumPy's
        listed = eigenvalues.tolist()
        if listed[0] >= 0 and abs((trace := sum(listed)) - 1) <= round_off(1):
            return States(eigenvalues / trace, eigenvectors, matrices, precision, tolerance, least)
    weights = _clipped(eigenvalues)
    if not (_negligible(weights - eigenvalues, dimension) and weights[..., -1].all()):
        _check_eigenvalues(eigenvalues, name, allowed_defect(dimension, precision))
        matrices = matrices / eigenvalues.sum(-1)[..., None, None]
        tolerance -= float(np.minimum(eigenvalues, 0).sum(-1).min())
    return States(weights, eigenvectors, matrices, precision, tolerance, least)


def _checked(given: Any, name: str, dimension: int | None, limit: int) -> States:
    """Any form of `StateLike`, or a `PartialState`."""
    if isinstance(given, np.ndarray):
        return _from_array(given, name, dimension, limit)
    if isinstance(given, States):
        states = given
    elif isinstance(given, PartialState):
        states = _checked(given.matrix, name, dimension, limit).pick(...)
        states.partial = np.ones(states.shape, bool)
        states.partial_effects = (given.effect,)
    elif _is_spectrum(given):
        states = _from_spectrum(given.eigenvalues, given.eigenvectors, name, limit)
    elif isinstance(given, Mapping):
        matrix = state_from_means(as_pauli_terms(given, name), name)
        states = _from_array(matrix, name, dimension, limit)
    elif isinstance(given, list | tuple) and any(map(_is_no_array, given)):
        states = as_arms(given, name, limit)
    else:
        states = _from_array(given, name, dimension, limit)
        states.subsystems = subsystems_of(given, name)
    check_dimension(states.dimension, name, limit)
    check_size(states.vectors.shape[-2], name, dimension)
    return states


def _is_spectrum(given: Any) -> bool:
    """True for a `Spectrum` and for a result's `Certificate`."""
    return hasattr(given, "eigenvalues") and hasattr(given, "eigenvectors")


def _is_no_array(given: Any) -> bool:
    return isinstance(given, States | PartialState | Mapping) or _is_spectrum(given)


def _from_array(given: Any, name: str, dimension: int | None, limit: int) -> States:
    array, precision = as_matrices_or_kets(given, name, limit)
    check_size(array.shape[-2], name, dimension)
    if not is_kets(array):
        return from_entries(array, precision, name)
    size = array.shape[-2]
    with np.errstate(over="ignore"):  # such entries are refused next
        squares = squared_modulus(array).sum((-1, -2))
    excess = abs(squares - 1)
    if excess.max() > allowed_defect(size, precision):
        ket = array.reshape(-1, size)[excess.argmax()]
        is_law = abs(ket.sum() - 1) < 1e-3 and (ket == abs(ket)).all()
        raise InputError(
            f"{worst_place(name, excess)} is a vector, so it is read as a ket, but its norm is "
            f"{np.sqrt(squares.flat[excess.argmax()]):.13g}, not 1; "
            + ("for a classical law, pass numpy.diag(law)" if is_law else "divide it by its norm")
        )
    kets, least = array / np.sqrt(squares)[..., None, None], np.zeros(excess.shape)
    return States(
        least[..., None] + 1, kets, None, precision, relative_error(size, precision), least
    )


def _from_spectrum(eigenvalues: Any, eigenvectors: Any, name: str, limit: int) -> States:
    values, precision = as_reals(eigenvalues, f"{name}.eigenvalues")
    values = np.atleast_1d(values)
    rank = values.shape[-1]
    check_dimension(rank, name, min(limit, MAX_DIMENSION))
    vectors, subsystems = np.eye(rank), None
    if eigenvectors is not None:
        vectors, vector_precision = as_numbers(eigenvectors, f"{name}.eigenvectors")
        precision = max(precision, vector_precision)
        if values.ndim == 1 and vectors.shape[::2] == (rank, 1) and vectors.ndim == 3:
            vectors, subsystems = vectors[..., 0].T, subsystems_of(list(eigenvectors), name)
    stacks = (), values.shape[:-1]
    if vectors.ndim < 2 or vectors.shape[-1] != rank or vectors.shape[:-2] not in stacks:
        raise InputError(
            f"{name} has eigenvalues of shape {values.shape} and eigenvectors of shape "
            f"{vectors.shape}; it needs one column for each eigenvalue"
        )
    dimension = vectors.shape[-2]
    check_stack(values.shape[:-1], (dimension, rank), name, limit)
    allowed = allowed_defect(dimension, precision)
    defect = abs(dagger(vectors) @ vectors - np.eye(rank)).max()
    if defect > allowed:
        raise InputError(
            f"the columns of {name}.eigenvectors are not orthonormal: an inner product is off by "
            f"{defect:.6g}"
        )
    values, vectors = _ascending(values, vectors)
    _check_eigenvalues(values, name, allowed)
    tolerance = relative_error(dimension, precision)
    return States(_clipped(values), vectors, None, precision, tolerance, values[..., 0], subsystems)


def _ascending(values: Array, vectors: Array) -> tuple[Array, Array]:
    order = values.argsort(axis=-1, kind="stable")
    vectors = np.broadcast_to(vectors, (*values.shape[:-1], *vectors.shape[-2:]))
    return np.take_along_axis(values, order, -1), np.take_along_axis(
        vectors, order[..., None, :], -1
    )


def _checked_together(arms: Any, name: str, limit: int) -> States | None:
    """Arrays of one shape and type, checked as one stack, which is much faster than one by one.

    The result is None for other arms, and for faulty ones, so that the error can name the arm.
    """
    if not isinstance(arms, list | tuple | Mapping):
        return None
    arrays = list(arms.values() if isinstance(arms, Mapping) else arms)
    if {type(array) for array in arrays} != {np.ndarray}:
        return None
    if len({(array.shape, array.dtype) for array in arrays}) > 1 or arrays[0].ndim not in (1, 2):
        return None
    size = len(arrays[0])
    check_stack((len(arrays),), (size, arrays[0].size // max(size, 1)), name, limit)
    stack = np.stack(arrays)
    try:
        return _from_array(stack[..., None] if stack.ndim == 2 else stack, name, None, limit)
    except InputError:
        return None


def _stacked(states: Sequence[States], name: str) -> States:
    """Single states as one stack, which stays in factored form if all of them are."""
    dense = any(state.entries is not None for state in states)
    rank = max(state.weights.shape[-1] for state in states)
    subsystems = None
    for state in states:
        subsystems = common_subsystems(f"one of {name}", subsystems, "another", state.subsystems)
    partial = np.array([bool(state.partial) for state in states])
    return States(
        np.stack([_padded(state.weights, rank) for state in states]),
        np.stack([state.leading_vectors(rank) for state in states]),
        np.stack([state.matrices for state in states]) if dense else None,
        max(state.precision for state in states),
        max(state.tolerance for state in states),
        np.array([state.least for state in states]),
        subsystems,
        partial if partial.any() else None,
        tuple({id(known): known for state in states for known in state.partial_effects}.values()),
        np.array([state.has_exact_spectrum() for state in states]),
    )


def _padded(array: Array, count: int) -> Array:
    """`array`, after as many zeros as make its last axis `count` long."""
    if array.shape[-1] == count:
        return array
    zeros = np.zeros((*array.shape[:-1], count - array.shape[-1]))
    return np.concatenate([zeros, array], -1)


def _single(states: States, name: str) -> States:
    if states.shape:
        raise InputError(f"{name} must be one state, not a stack of shape {states.shape}")
    return states


def _is_one_state(given: Any) -> bool:
    if isinstance(given, list | tuple) and any(map(_is_no_array, given)):
        return False
    try:
        return not as_states(given, "").shape
    except InputError:
        return False


def _clipped(eigenvalues: Array) -> Array:
    kept = np.maximum(eigenvalues, 0)
    return kept / np.add.reduce(kept, -1, keepdims=True, initial=_TINY)


def _negligible(defects: Array, dimension: int) -> bool:
    """One call that spares clean input the checks and corrections which it does not need."""
    return float(np.vdot(defects, defects).real) <= dimension * round_off(1) ** 2


def _check_eigenvalues(eigenvalues: Array, name: str, allowed: float) -> None:
    """Refuse ascending eigenvalues that are not those of a state."""
    excess, least = eigenvalues.sum(-1) - 1, eigenvalues[..., 0]
    if abs(excess).max() > allowed:
        trace = 1 + excess.flat[abs(excess).argmax()]
        raise InputError(
            f"{worst_place(name, abs(excess))} has trace {trace:.13g}, not 1"
            + ("; divide it by its trace" if trace > 0 else "")
        )
    if least.min() < -allowed:
        raise InputError(
            f"{worst_place(name, -least)} is not positive: it has the eigenvalue "
            f"{least.min():.6g}; nearest_state repairs it, and with effect= keeps its mean"
        )
