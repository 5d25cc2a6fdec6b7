"""The explicit repair of a matrix that is not quite a state."""

from typing import Any, Literal, overload

import numpy as np

from quantumkinf.base.conversion import as_matrices
from quantumkinf.base.linear_algebra import Array, Number, dagger, from_spectrum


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
