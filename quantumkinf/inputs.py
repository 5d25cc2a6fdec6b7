"""The input boundary: every public function passes its arguments through here first."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from quantumkinf.arrays import Array, dagger
from quantumkinf.conversion import as_count, as_matrices, as_numbers
from quantumkinf.errors import InputError
from quantumkinf.limits import MAX_DIMENSION, check_dimension, check_entries
from quantumkinf.rounding import DRIFT, round_off, rounded_spectrum

__all__ = [
    "Observable",
    "States",
    "as_arms",
    "as_count",
    "as_measurement",
    "as_observable",
    "as_observables",
    "as_state",
    "as_states",
    "as_thresholds",
    "common_shape",
]


class States(NamedTuple):
    """Checked density matrices `(..., d, d)`. Every public function takes these as they are."""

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


class Observable(NamedTuple):
    """A checked Hermitian matrix, or a stack of them."""

    matrix: Array
    eigenvalues: Array  #: ascending
    eigenvectors: Array
    tolerance: float

    @property
    def norm(self) -> Array:
        return np.maximum(-self.eigenvalues[..., 0], self.eigenvalues[..., -1])


def as_states(
    given: Any, name: str, dimension: int | None = None, limit: int = MAX_DIMENSION
) -> States:
    """Check a state or a stack of states."""
    if isinstance(given, States):
        check_dimension(given.dimension, name, limit)
        _check_size(given.matrices, name, dimension)
        return given
    matrices, precision = as_matrices(given, name, limit)
    _check_size(matrices, name, dimension)
    tolerance = round_off(matrices.shape[-1], precision)
    allowed = max(tolerance, DRIFT)
    matrices = _hermitian(matrices, name, allowed)
    eigenvalues, eigenvectors = np.linalg.eigh(matrices)
    traces = eigenvalues.sum(-1)
    if np.maximum(abs(traces - 1), -eigenvalues[..., 0]).max() > allowed:
        raise _not_a_state(eigenvalues, name, allowed)
    rounded = rounded_spectrum(eigenvalues, tolerance)
    return States(matrices / traces[..., None, None], rounded, eigenvectors, tolerance)


def as_state(given: Any, name: str, dimension: int | None = None) -> States:
    """Check exactly one state."""
    state = as_states(given, name, dimension)
    if state.shape:
        raise InputError(f"{name} must be one state, not a stack of shape {state.shape}")
    return state


def as_arms(arms: Any, name: str = "arms") -> States:
    """Check a sequence of states, or a mapping from names to states, as a stack `(arms, d, d)`."""
    if isinstance(arms, States) or (isinstance(arms, np.ndarray) and arms.ndim == 3):
        stack = as_states(arms, name)
        if len(stack.shape) == 1:
            return stack
    if isinstance(arms, str | States) or not np.iterable(arms) or hasattr(arms, "full"):
        raise InputError(f"{name} must be a sequence of states; write [rho] for a single arm")
    labelled: Iterable[tuple[Any, Any]]
    labelled = arms.items() if isinstance(arms, Mapping) else enumerate(arms)
    states: list[States] = []
    for label, arm in labelled:
        dimension = states[0].dimension if states else None
        states.append(as_state(arm, f"{name}[{label!r}]", dimension))
        check_entries((len(states), *states[0].matrices.shape), name)
    if not states:
        raise InputError(f"{name} is empty")
    matrices, eigenvalues, eigenvectors, tolerances = zip(*states, strict=True)
    return States(
        np.stack(matrices), np.stack(eigenvalues), np.stack(eigenvectors), max(tolerances)
    )


def as_observables(given: Any, name: str, dimension: int | None = None) -> Observable:
    """Check a Hermitian matrix or a stack of them."""
    if isinstance(given, Observable):
        _check_size(given.matrix, name, dimension)
        return given
    matrix, precision = _square(given, name, dimension)
    tolerance = round_off(matrix.shape[-1], precision)
    scale = abs(matrix).max((-1, -2), keepdims=True)
    matrix = _hermitian(matrix, name, max(tolerance, DRIFT) * scale)
    return Observable(matrix, *np.linalg.eigh(matrix), tolerance)


def as_observable(given: Any, name: str, dimension: int | None = None) -> Observable:
    """Check exactly one Hermitian matrix."""
    observable = as_observables(given, name, dimension)
    if observable.matrix.ndim > 2:
        raise InputError(f"{name} must be one matrix, not a stack {observable.matrix.shape}")
    return observable


def as_measurement(given: Any, name: str, dimension: int | None = None) -> Array:
    """Check a POVM: positive effects `(outcomes, D, D)` that sum to the identity."""
    effects, precision = _square(given, name, dimension)
    if effects.ndim != 3:
        raise InputError(f"{name} has shape {effects.shape}; expected effects (outcomes, D, D)")
    allowed = max(round_off(effects.shape[-1], precision), DRIFT)
    effects = _hermitian(effects, name, allowed)
    least = np.linalg.eigvalsh(effects)[:, 0]
    if least.min() < -allowed:
        raise InputError(f"{_worst(name, -least)} has the negative eigenvalue {least.min():.6g}")
    defect = abs(effects.sum(0) - np.eye(effects.shape[-1])).max()
    if defect > allowed:
        raise InputError(
            f"the effects of {name} do not sum to the identity: an entry is off by {defect:.6g} "
            "(give the effects K†K, not Kraus operators K)"
        )
    return effects


def as_thresholds(given: Any, name: str = "threshold") -> tuple[Array, float]:
    """Check real numbers; also returns the precision that they came in."""
    thresholds, precision = as_numbers(given, name)
    if thresholds.dtype.kind == "c":
        imaginary = abs(thresholds.imag).max()
        # np.trace(rho @ effect) is real only up to round-off.
        if imaginary > max(round_off(1, precision), DRIFT) * max(1.0, abs(thresholds).max()):
            raise InputError(f"{name} must be real; it has the imaginary part {imaginary:.6g}")
    return thresholds.real, precision


def common_shape(item: tuple[int, ...], **shapes: tuple[int, ...]) -> tuple[int, ...]:
    """The shape to which the named stacks, of arrays of shape `item`, broadcast."""
    if not any(shapes.values()):
        return ()
    try:
        shape = np.broadcast_shapes(*shapes.values())
    except ValueError:
        found = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
        raise InputError(f"the stacks do not broadcast together: {found}") from None
    check_entries((*shape, *item), "the stack of problems")
    return shape


def _square(given: Any, name: str, dimension: int | None) -> tuple[Array, float]:
    """Matrices for an argument that is no state, so that a vector is a mistake, not a ket."""
    array, precision = as_numbers(given, name)
    if array.ndim < 2 or array.shape[-1] != array.shape[-2]:
        raise InputError(f"{name} has shape {array.shape}; expected square matrices")
    check_dimension(array.shape[-1], name)
    _check_size(array, name, dimension)
    return array, precision


def _check_size(matrices: Array, name: str, dimension: int | None) -> None:
    if dimension not in (None, matrices.shape[-1]):
        raise InputError(f"{name} has dimension {matrices.shape[-1]}, but {dimension} is needed")


def _hermitian(matrices: Array, name: str, allowed: Array | float) -> Array:
    skew = matrices - dagger(matrices)
    if (abs(skew) > allowed).any():
        defects = (abs(skew) * (abs(skew) > allowed)).max((-1, -2))
        raise InputError(
            f"{_worst(name, defects)} is not Hermitian: "
            f"an entry differs from its mirror's conjugate by {defects.max():.6g}"
        )
    return matrices - 0.5 * skew


def _not_a_state(eigenvalues: Array, name: str, allowed: float) -> InputError:
    excess = eigenvalues.sum(-1) - 1
    if abs(excess).max() > allowed:
        trace = 1 + excess.flat[abs(excess).argmax()]
        return InputError(
            f"{_worst(name, abs(excess))} has trace (for a ket, squared norm) {trace:.13g}, "
            "not 1; divide by it, or repair it with nearest_state"
        )
    least = eigenvalues[..., 0]
    return InputError(
        f"{_worst(name, -least)} is not positive: it has the eigenvalue {least.min():.6g}; "
        "nearest_state repairs it"
    )


def _worst(name: str, defects: Array) -> str:
    """`name`, with the place in its stack of the largest defect."""
    if not defects.ndim:
        return name
    return f"{name}[{', '.join(map(str, np.unravel_index(defects.argmax(), defects.shape)))}]"
