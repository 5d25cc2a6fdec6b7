"""Checks that states and operators share."""

import numpy as np

from quantumkinf.arrays import Array, dagger
from quantumkinf.errors import InputError
from quantumkinf.limits import check_entries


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


def check_size(matrices: Array, name: str, dimension: int | None) -> None:
    if dimension not in (None, matrices.shape[-1]):
        raise InputError(f"{name} has dimension {matrices.shape[-1]}, but {dimension} is needed")


def hermitian_part(matrices: Array, name: str, allowed: Array | float) -> Array:
    skew = matrices - dagger(matrices)
    if np.count_nonzero(abs(skew) > allowed):
        defects = (abs(skew) * (abs(skew) > allowed)).max((-1, -2))
        raise InputError(
            f"{worst_place(name, defects)} is not Hermitian: "
            f"an entry differs from its mirror's conjugate by {defects.max():.6g}"
        )
    return matrices - 0.5 * skew


def worst_place(name: str, defects: Array) -> str:
    """`name`, with the place in its stack of the largest defect."""
    if not defects.ndim:
        return name
    return f"{name}[{', '.join(map(str, np.unravel_index(defects.argmax(), defects.shape)))}]"
