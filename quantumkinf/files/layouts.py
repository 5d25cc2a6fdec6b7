"""How an array holds its states. Where a shape has several readings, the numbers decide."""

import numpy as np

from quantumkinf.base.errors import InputError
from quantumkinf.base.linear_algebra import Array, dagger
from quantumkinf.files.limits import check_stack

#: How far rounded entries may leave a trace or a norm from 1. A little extra admits 0.999.
ROUNDING_ALLOWANCE = 1e-3 + 1e-7


def as_stack(array: Array, source: str, remedy: str) -> Array:
    """The array as matrices `(..., d, d)` or kets `(..., d, 1)`."""
    readings = [stack for stack in _readings(array) if stack.shape[-2] > 1]
    if len(readings) > 1:
        fitting = [stack for stack in readings if _holds_states(stack)]
        if _differ(fitting):
            raise InputError(
                f"{source} has shape {array.shape}, which is ambiguous: it reads both as "
                f"{_describe(fitting[0])} and as {_describe(fitting[-1])}; "
                "save a complex array of shape (states, d, d)"
            )
        readings = fitting or readings[: array.ndim > 2]
    if not readings:
        raise InputError(
            f"{source} has shape {array.shape}; expected a square matrix, a ket, or a stack of "
            f"Hermitian matrices of trace 1 or of kets of norm 1{remedy}"
        )
    check_stack(readings[0].shape, source)
    return readings[0]


def as_square(array: Array, source: str) -> Array:
    """The Hermitian matrix whose real and imaginary parts `array` holds apart, or else `array`."""
    fitting = [
        matrix
        for matrix in _joined_parts(array)
        if asymmetries(matrix) <= ROUNDING_ALLOWANCE * abs(matrix).max()
    ]
    if _differ(fitting):
        raise InputError(
            f"{source} is ambiguous: its real and imaginary parts may be in blocks or in "
            "alternate columns; save a complex matrix"
        )
    return fitting[0] if fitting else array


def is_kets(stack: Array) -> bool:
    return stack.shape[-1] == 1


def sizes(stack: Array) -> Array:
    """The norm of each ket, or the trace of each matrix."""
    with np.errstate(over="ignore", invalid="ignore"):
        if is_kets(stack):
            return np.linalg.norm(stack[..., 0].astype(complex), axis=-1)
        return np.einsum("...ii->...", stack.real.astype(float))


def asymmetries(matrices: Array) -> Array:
    """How far an entry of each matrix is, at most, from its mirror's conjugate."""
    with np.errstate(over="ignore", invalid="ignore"):
        return abs(matrices - dagger(matrices)).max((-1, -2))


def _readings(array: Array) -> list[Array]:
    if array.ndim == 1 or (array.ndim == 2 and 1 in array.shape):
        return [array.reshape(-1, 1)]
    if array.ndim > 2:
        matlab_pages = np.moveaxis(array, (0, 1), (-2, -1))
        return [stack for stack in (array, matlab_pages) if stack.shape[-1] in (1, stack.shape[-2])]
    height, width = array.shape
    if height == width:
        return [array]
    readings = [array[:, :, None], array.T[:, :, None]]
    if height % width == 0:
        readings.append(array.reshape(-1, width, width))
    if width % height == 0:
        readings.append(array.reshape(height, -1, height).swapaxes(0, 1))
    return readings + _joined_parts(array)


def _joined_parts(array: Array) -> list[Array]:
    """The complex matrices that a real `(d, 2d)` or `(2d, d)` array may hold.

    Blocks may come in either order, since only one order is Hermitian.
    """
    if array.ndim != 2 or max(array.shape) != 2 * min(array.shape) or array.imag.any():
        return []
    is_wide = array.shape[1] > array.shape[0]
    first, second = np.split(array.real, 2, axis=int(is_wide))
    parts = [(first, second), (second, first)]
    if is_wide:
        parts.append((array.real[:, ::2], array.real[:, 1::2]))
    return [real + 1j * imaginary for real, imaginary in parts if len(real) > 1]


def _differ(readings: list[Array]) -> bool:
    """Whether readings differ by more than the asymmetry that rounding leaves in one matrix."""
    return any(
        reading.shape != readings[0].shape
        or abs(reading - readings[0]).max() > 2 * ROUNDING_ALLOWANCE * abs(reading).max()
        for reading in readings[1:]
    )


def _holds_states(stack: Array) -> bool:
    is_normalised = abs(sizes(stack) - 1).max() <= ROUNDING_ALLOWANCE
    return bool(
        is_normalised and (is_kets(stack) or asymmetries(stack).max() <= ROUNDING_ALLOWANCE)
    )


def _describe(stack: Array) -> str:
    if stack.ndim == 2:
        return f"the real and imaginary parts of one matrix of dimension {len(stack)}"
    return f"{len(stack)} {'kets' if is_kets(stack) else 'matrices'} of dimension {stack.shape[-2]}"
