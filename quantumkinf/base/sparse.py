"""Large reward observables that are applied to vectors, and never made dense."""

from collections import defaultdict
from collections.abc import Mapping
from math import hypot
from typing import Any, NamedTuple

import numpy as np

from quantumkinf.base.conversion import (
    Subsystems,
    as_numbers,
    as_pauli_terms,
    check_size,
    subsystems_of,
)
from quantumkinf.base.errors import InputError
from quantumkinf.base.limits import MAX_SPARSE_DIMENSION, check_dimension, check_entries
from quantumkinf.base.linear_algebra import Array, dagger
from quantumkinf.base.observables import ket_norms
from quantumkinf.base.pauli import parse_pauli_sum
from quantumkinf.base.rounding import DOUBLE, allowed_defect, relative_error
from quantumkinf.base.states import States
from quantumkinf.base.types import EffectLike

_FLIPS, _SIGNS = str.maketrans("IXYZ", "0110"), str.maketrans("IXYZ", "0011")


class SparseObservable(NamedTuple):
    """A checked Hermitian F, held as F − `offset` so that a large offset costs no digits."""

    centred: Any  #: a SciPy sparse array or linear operator, `(d, d)`
    offset: float
    radius: float  #: no eigenvalue of `centred` is larger in modulus
    is_diagonal: bool
    precision: float  #: of the float type that it came in
    subsystems: Subsystems

    @property
    def error(self) -> float:
        """The norm of the round-off in F, as for a dense `Observable`."""
        share = relative_error(self.centred.shape[0], self.precision)
        return 0.0 if self.is_diagonal else share * (self.radius + abs(self.offset))

    def dense(self) -> Array:
        """F as a matrix, if that is within the limit."""
        check_dimension(self.centred.shape[0], "effect, as a dense matrix,")
        identity = np.eye(self.centred.shape[0])
        return self.centred @ identity + self.offset * identity


def as_sparse_observable(given: EffectLike, name: str, dimension: int) -> SparseObservable | None:
    """Check a Pauli sum, a ket, or a sparse operator of SciPy, QuTiP or Qiskit; None for others."""
    from scipy import sparse

    if isinstance(given, str):
        matrix = _pauli_matrix(parse_pauli_sum(given, name).terms, name, dimension)
    elif isinstance(given, Mapping):
        matrix = _pauli_matrix(as_pauli_terms(given, name, MAX_SPARSE_DIMENSION), name, dimension)
    elif hasattr(given, "to_label"):  # Qiskit's Pauli
        check_size(2**given.num_qubits, name, dimension)
        matrix = given.to_matrix(sparse=True)
    elif hasattr(given, "paulis"):  # Qiskit's SparsePauliOp
        check_size(2**given.num_qubits, name, dimension)
        _check_patterns(len(np.unique(given.paulis.x, axis=0)), name, dimension)
        matrix = given.to_matrix(sparse=True)
    elif getattr(given, "isoper", False):  # QuTiP
        check_size(given.shape[0], name, dimension)
        matrix = given.to("csr").data_as("csr_matrix")
    elif sparse.issparse(given) and min(given.shape) > 1 and given.ndim == 2:
        matrix = given
    else:
        return _projector(given, name, dimension)
    for size in matrix.shape:
        check_size(size, name, dimension)
    return _checked(sparse.csr_array(matrix), name, subsystems_of(given, name))


def mean_and_commutator(state: States, observable: SparseObservable) -> tuple[float, float]:
    """Tr ρ(F − offset), and the Frobenius norm of [ρ, F], for one state."""
    vectors, weights = state.vectors, state.weights
    products = observable.centred @ vectors
    within = dagger(vectors) @ products
    leaving = np.linalg.norm((products - vectors @ within) * weights)
    staying = np.linalg.norm(within * (weights - weights[:, None]))
    return float(weights @ within.diagonal().real), hypot(leaving, leaving, staying)


def _checked(matrix: Any, name: str, subsystems: Subsystems) -> SparseObservable:
    from scipy import sparse

    entries, precision = as_numbers(matrix.data, name) if matrix.nnz else (np.zeros(0), DOUBLE)
    # The copy keeps SciPy from sorting the user's indices in place.
    matrix = sparse.csr_array((entries, matrix.indices, matrix.indptr), matrix.shape, copy=True)
    skew = matrix - matrix.conj().T
    if (defect := abs(skew).max()) > allowed_defect(matrix.shape[0], precision) * abs(matrix).max():
        raise InputError(
            f"{name} is not Hermitian: an entry differs from its mirror's conjugate by {defect:.6g}"
        )
    levels = matrix.diagonal().real
    offset = float(levels.min() / 2 + levels.max() / 2)
    centred = matrix - 0.5 * skew - offset * sparse.eye_array(len(levels), format="csr")
    is_diagonal = centred.count_nonzero() == np.count_nonzero(centred.diagonal())
    radius = float(abs(centred).sum(1).max())  # Gershgorin's bound
    return SparseObservable(centred, offset, radius, is_diagonal, precision, subsystems)


def _pauli_matrix(terms: Mapping[str, float], name: str, dimension: int) -> Any:
    """Σ c·P. Words that flip the same qubits share their places, one in each column."""
    from scipy import sparse

    check_size(2 ** len(next(iter(terms))), name, dimension)
    patterns = defaultdict(list)
    for word in terms:
        patterns[int(word.translate(_FLIPS), 2)].append(word)
    _check_patterns(len(patterns), name, dimension)
    columns = np.arange(dimension, dtype=np.int32)
    is_real = not any(word.count("Y") % 2 for word in terms)
    entries = np.zeros((len(patterns), dimension), float if is_real else complex)
    for row, words in zip(entries, patterns.values(), strict=True):
        for word in words:
            is_odd = np.bitwise_count(columns & int(word.translate(_SIGNS), 2)) & 1
            coefficient = terms[word] * (1, 1j, -1, -1j)[word.count("Y") % 4]
            row += np.where(is_odd, -coefficient, coefficient)
    rows = columns[:, None] ^ np.array([*patterns], np.int32)
    starts = np.arange(dimension + 1, dtype=np.int32) * len(patterns)
    return sparse.csc_array((entries.T.ravel(), rows.ravel(), starts), (dimension, dimension))


def _projector(given: Any, name: str, dimension: int) -> SparseObservable | None:
    """The projector onto a ket; None if `given` is a matrix or a stack."""
    from scipy.sparse.linalg import aslinearoperator

    if hasattr(given, "precision"):  # a dense observable that has been checked
        return None
    array, precision = as_numbers(given, name)
    if array.shape[1:] not in ((), (1,)) or not array.ndim:
        return None
    check_size(len(array), name, dimension)
    column = array.reshape(-1, 1)
    ket = aslinearoperator(column / ket_norms(column, name))
    return SparseObservable(ket @ ket.H, 0.0, 1.0, False, precision, subsystems_of(given, name))


def _check_patterns(count: int, name: str, dimension: int) -> None:
    """Refuse a Pauli sum whose words flip `count` different sets of qubits, if that is too many."""
    check_entries((count, dimension), name, "too many of its words differ in their X and Y")
