"""Hermitian linear algebra in ball arithmetic.

A ball is a midpoint with a radius. A matrix of balls stands for one exact matrix, which it is
proved to contain. Comparing two balls gives True only if the comparison holds at every pair of
their points.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import RLock
from typing import NamedTuple

import numpy as np
from flint import acb, acb_mat, arb, ctx

from quantumkinf.base.linear_algebra import Array

#: The working precision. It affects how narrow an enclosure is, never whether it holds.
BITS = 256
#: Added for each digit that is asked for. That takes 3.3, but only 3/8 of the bits survive in the
#: entropy of a singular state, and `BITS` makes up the rest.
_BITS_PER_DIGIT = 7
#: Each Newton–Schulz step doubles the correct bits, so eight take 53 bits past any precision used.
_MAX_ORTHOGONALISING_STEPS = 8
#: A matrix counts as unitary once its defect is within this many bits of the working precision.
_ROUND_OFF_BITS = 16
#: FLINT has one precision for the whole process, so only one thread at a time may change it.
_PRECISION_LOCK = RLock()


class Spectrum(NamedTuple):
    """A Hermitian A, with Q diag(lower ends) Q† ≤ A ≤ Q diag(upper ends) Q†.

    By Weyl's inequalities, the eigenvalues of A can be paired with balls that contain them.
    """

    values: list[arb]
    basis: acb_mat  #: contains an exactly unitary Q


@contextmanager
def working_precision(bits: int = BITS) -> Iterator[None]:
    """Set FLINT's precision and restore it afterwards. Other threads wait their turn."""
    with _PRECISION_LOCK, ctx.workprec(bits):
        yield


def bits_for(digits: int | None) -> int:
    """The working precision for proving this many digits, or by default about 15."""
    return BITS + _BITS_PER_DIGIT * (digits or 0)


def extra_bits() -> int:
    """How far the working precision is above the default, because `digits` were asked for."""
    return max(ctx.prec - BITS, 0)


def adjoint(matrix: acb_mat) -> acb_mat:
    return matrix.transpose().conjugate()


def in_basis(matrix: acb_mat, basis: acb_mat) -> acb_mat:
    return adjoint(basis) * matrix * basis


def diagonal(matrix: acb_mat) -> list[arb]:
    return [matrix[i, i].real for i in range(matrix.nrows())]


def diagonal_matrix(entries: Sequence[arb]) -> acb_mat:
    matrix = acb_mat(len(entries), len(entries))
    for i, entry in enumerate(entries):
        matrix[i, i] = entry
    return matrix


def dot(left: Sequence[arb], right: Sequence[arb]) -> arb:
    return sum((x * y for x, y in zip(left, right, strict=True)), arb(0))


def norm_bound(matrix: acb_mat) -> arb:
    """A number no less than the Frobenius norm, and so the operator norm."""
    row = acb_mat([matrix.entries()])
    return (row * adjoint(row))[0, 0].abs_upper().sqrt().upper()


def rounded(matrix: acb_mat) -> Array:
    """The midpoints as floats, for computing approximations."""
    return np.array(matrix.tolist(), dtype=complex)


def unitary_near(guess: acb_mat) -> acb_mat:
    """Balls that contain an exactly unitary matrix. They are narrow if `guess` is nearly one."""
    size = guess.nrows()
    defect = adjoint(guess) * guess - 1
    for _ in range(_MAX_ORTHOGONALISING_STEPS):
        if not size * arb(2) ** (_ROUND_OFF_BITS - ctx.prec) < norm_bound(defect) < 1:
            break
        guess = (guess - guess * defect / 2).mid()  # Newton-Schulz, which squares the defect
        defect = adjoint(guess) * guess - 1
    # The polar factor differs by max |s − 1| ≤ max |s² − 1| over the singular values s.
    error = arb(0, norm_bound(defect))
    return guess + acb_mat(size, size, [acb(error, error)] * size**2)


def diagonalise(matrix: acb_mat, basis: acb_mat | None = None) -> Spectrum:
    """Enclose the spectrum of the Hermitian matrix in `matrix`; eigenvalues may repeat.

    A `basis`, if given, must contain a unitary matrix. A poor one only makes the balls wide.
    """
    if basis is None:
        basis = unitary_near(_rough_eigenvectors(matrix))
    rotated = in_basis(matrix, basis)
    centres = [entry.mid() for entry in diagonal(rotated)]
    error = arb(0, norm_bound(rotated - diagonal_matrix(centres)))
    return Spectrum([centre + error for centre in centres], basis)


def top_eigenvalue_above(matrix: acb_mat) -> arb:
    """A bound c + ‖R‖ on the largest eigenvalue of a Hermitian M = c − LL† + R, for any c and L."""
    guess = rounded(matrix)
    if not np.isfinite(guess).all():
        return arb.pos_inf()
    values, vectors = np.linalg.eigh(guess)
    top, factor = arb(values[-1]), acb_mat((vectors * np.sqrt(values[-1] - values)).tolist())
    return top + norm_bound(matrix - top + factor * adjoint(factor))


def entropy(law: Sequence[arb]) -> arb:
    """−Σ p ln p, for balls that contain probabilities."""
    # 0 ≤ −p ln p ≤ √p serves for the balls that reach zero.
    return sum((-p * p.log() if p > 0 else arb(0, p.abs_upper().sqrt()) for p in law), arb(0))


def _rough_eigenvectors(matrix: acb_mat) -> acb_mat:
    """Approximate unit eigenvectors, by ascending eigenvalue. No proof relies on their accuracy.

    FLINT's QR algorithm is for general matrices, so its vectors are orthogonal only where the
    eigenvalues differ. A random perturbation of the last quarter of the bits makes them all differ.
    """
    size = matrix.nrows()
    noise = np.random.default_rng(0).standard_normal((size, size))
    perturbation = acb_mat((noise + noise.T).tolist()) * arb(2) ** (-3 * ctx.prec // 4)
    scale = norm_bound(matrix)
    perturbed = perturbation + matrix / scale if scale > 0 else perturbation
    values, vectors = perturbed.mid().eig(right=True, algorithm="approx")
    columns = vectors.transpose().tolist()
    order = sorted(range(size), key=lambda i: values[i].real.mid())
    lengths = [norm_bound(acb_mat([column])) for column in columns]
    return acb_mat([[entry / lengths[i] for entry in columns[i]] for i in order]).transpose().mid()
