"""Guesses at an optimiser, from the floating-point solver. A bad one costs width, never truth."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from flint import acb_mat, arb

from quantumkinf import newton
from quantumkinf.certify.balls import adjoint, rounded, unitary_near
from quantumkinf.certify.exact import Hermitian
from quantumkinf.errors import ConvergenceError

#: 1 − scale may be tiny, and must not be smaller than it should be because scale was rounded.
_EASE = 1 - 2.0**-50


class Hint(NamedTuple):
    """A positive definite X that should have Dln_X[ρ] ≤ (1 − scale) · I + scale · W."""

    eigenvalues: list[arb]  #: exact and positive
    basis: acb_mat  #: contains an exactly unitary matrix, in the frame where W is diagonal
    scale: arb  #: exact, at least 0 and less than 1


def optimiser(
    rho: Hermitian, frame: acb_mat, weights: Sequence[arb], unit_trace: bool
) -> Hint | None:
    """Maximise Tr ρ ln X, for the W that has the eigenvalues `weights` in `frame`.

    The solver gets the exact problem, rounded only after the change of frame. It would otherwise
    solve the rounding rule's problem, which lacks the small eigenvalues.
    """
    values, basis = rho.spectrum
    spectrum = np.array([float(value) if value > 0 else 0.0 for value in values])
    overlaps = rounded(adjoint(frame) * basis)
    costs = np.array([float(weight) if weight > 0 else 0.0 for weight in weights])
    problem = newton.Problem(
        (overlaps * np.sqrt(spectrum))[None], spectrum[None], costs[None], unit_trace
    )
    with np.errstate(all="ignore"):
        try:
            solution = newton.solve(problem)
        except (ConvergenceError, np.linalg.LinAlgError):
            return None
    eigenvalues, vectors, scale = solution.eigenvalues[0], solution.basis[0], solution.scale[0]
    finite = all(np.isfinite(part).all() for part in (eigenvalues, vectors, scale))
    if not (finite and eigenvalues.min() > 0):
        return None
    unitary = unitary_near(acb_mat(vectors.tolist()))
    return Hint(
        [arb(x) for x in eigenvalues.tolist()], unitary, arb(float(scale.clip(0, 1)) * _EASE)
    )
