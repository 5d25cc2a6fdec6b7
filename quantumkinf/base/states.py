"""Density matrices: checked and diagonalised once, and repaired on request."""

from collections.abc import Iterable, Mapping
from operator import length_hint
from typing import Any, Literal, NamedTuple, overload

import numpy as np

from quantumkinf.base.conversion import as_matrices, check_size, hermitian_part, worst_place
from quantumkinf.base.errors import InputError
from quantumkinf.base.limits import MAX_DIMENSION, check_dimension, check_entries
from quantumkinf.base.linear_algebra import Array, Number, dagger, from_spectrum
from quantumkinf.base.rounding import DRIFT, round_off, rounded_spectrum

# Density matrices, checked and diagonalised once.


class States(NamedTuple):
    """Checked density matrices `(..., d, d)`."""

    matrices: Array
    eigenvalues: Array  #: ascending; round-off is exactly zero, and the sum is one
    eigenvectors: Array
    tolerance: float  #: of the rounding rule, for this dimension and precision

    @property
    def dimension(self) -> int:
        return self.matrices.shape[-1]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.matrices.shape[:-2]

    def factor_in(self, basis: Array) -> Array:
        """A with AA† equal to the state written in `basis`: positive by construction."""
        return dagger(basis) @ (self.eigenvectors * np.sqrt(self.eigenvalues)[..., None, :])

    def pick(self, index: Any) -> "States":
        """One state of a stack, or a part of it."""
        parts = self.matrices[index], self.eigenvalues[index], self.eigenvectors[index]
        return States(*parts, self.tolerance)


def as_states(
    given: Any, name: str, dimension: int | None = None, limit: int = MAX_DIMENSION
) -> States:
    """Check a state or a stack of states."""
    if isinstance(given, States):
        check_dimension(given.dimension, name, limit)
        check_size(given.matrices, name, dimension)
        return given
    matrices, precision = as_matrices(given, name, limit)
    check_size(matrices, name, dimension)
    return diagonalised(matrices, precision, name)


def as_state(
    given: Any, name: str, dimension: int | None = None, limit: int = MAX_DIMENSION
) -> States:
    """Check exactly one state."""
    state = as_states(given, name, dimension, limit)
    if state.shape:
        raise InputError(f"{name} must be one state, not a stack of shape {state.shape}")
    return state


def as_arms(arms: Any, name: str = "arms", limit: int = MAX_DIMENSION) -> States:
    """Check a sequence of states, or a mapping from names to states, as a stack `(arms, d, d)`."""
    if isinstance(arms, States) or (isinstance(arms, np.ndarray) and arms.ndim == 3):
        stack = as_states(arms, name, limit=limit)
        if len(stack.shape) == 1:
            return stack
    not_a_sequence = InputError(f"{name} must be a sequence of states; write [rho] for just one")
    if isinstance(arms, str | States) or not np.iterable(arms) or hasattr(arms, "full"):
        raise not_a_sequence
    labelled: Iterable[tuple[Any, Any]]
    labelled = arms.items() if isinstance(arms, Mapping) else enumerate(arms)
    states: list[States] = []
    for label, arm in labelled:
        dimension = states[0].dimension if states else None
        try:
            states.append(as_state(arm, f"{name}[{label!r}]", dimension, limit))
        except InputError:
            if not states and _is_one_state(arms):
                raise not_a_sequence from None
            raise
        check_entries((max(length_hint(arms), len(states)), *states[0].matrices.shape), name)
    if not states:
        raise InputError(f"{name} is empty")
    matrices, eigenvalues, eigenvectors, tolerances = zip(*states, strict=True)
    return States(
        np.stack(matrices), np.stack(eigenvalues), np.stack(eigenvectors), max(tolerances)
    )


def diagonalised(matrices: Array, precision: float, name: str, vectors: bool = True) -> States:
    """Check what `as_matrices` gave. Without `vectors`, the eigenvectors are left empty."""
    dimension = matrices.shape[-1]
    tolerance = round_off(dimension, precision)
    allowed = max(tolerance, DRIFT)
    if not _negligible(matrices - dagger(matrices), dimension):
        matrices = hermitian_part(matrices, name, allowed)
    eigenvalues, eigenvectors = (
        np.linalg.eigh(matrices) if vectors else (np.linalg.eigvalsh(matrices), matrices[..., :0])
    )
    rounded = rounded_spectrum(eigenvalues, tolerance)
    if not _negligible(rounded - eigenvalues, dimension):
        traces = eigenvalues.sum(-1)
        if np.maximum(abs(traces - 1), -eigenvalues[..., 0]).max() > allowed:
            raise _not_a_state(eigenvalues, name, allowed)
        matrices = matrices / traces[..., None, None]
    return States(matrices, rounded, eigenvectors, tolerance)


def _is_one_state(given: Any) -> bool:
    try:
        return not as_states(given, "").shape
    except InputError:
        return False


def _negligible(defects: Array, dimension: int) -> bool:
    """One call that spares clean input the checks and corrections which it does not need."""
    return float(np.vdot(defects, defects).real) <= dimension * round_off(1) ** 2


def _not_a_state(eigenvalues: Array, name: str, allowed: float) -> InputError:
    excess = eigenvalues.sum(-1) - 1
    if abs(excess).max() > allowed:
        trace = 1 + excess.flat[abs(excess).argmax()]
        return InputError(
            f"{worst_place(name, abs(excess))} has trace (for a ket, squared norm) {trace:.13g}, "
            "not 1; divide by it, or repair it with nearest_state"
        )
    least = eigenvalues[..., 0]
    return InputError(
        f"{worst_place(name, -least)} is not positive: it has the eigenvalue {least.min():.6g}; "
        "nearest_state repairs it"
    )


# The explicit repair of a matrix that is not quite a state.


@overload
def nearest_state(matrix: Any, *, return_distance: Literal[False] = False) -> Array: ...
@overload
def nearest_state(matrix: Any, *, return_distance: Literal[True]) -> tuple[Array, Number]: ...
def nearest_state(matrix: Any, *, return_distance: bool = False) -> Array | tuple[Array, Number]:
    """The density matrix closest to `matrix` `(..., d, d)` in Frobenius norm.

    The eigenvalues of the Hermitian part are projected onto the probability simplex. With
    `return_distance`, the result is the pair (state, distance moved).
    """
    matrices, _ = as_matrices(matrix, "matrix")
    eigenvalues, eigenvectors = np.linalg.eigh(0.5 * (matrices + dagger(matrices)))
    below_top = eigenvalues - eigenvalues[..., -1:]
    counts = np.arange(1, matrices.shape[-1] + 1)
    level = ((below_top[..., ::-1].cumsum(-1) - 1) / counts).max(-1, keepdims=True)
    state = from_spectrum((below_top - level).clip(0), eigenvectors)
    if return_distance:
        return state, np.linalg.norm(state - matrices, axis=(-1, -2))
    return state
