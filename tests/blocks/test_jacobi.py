"""Blocks whose weights span more digits than LAPACK's eigenvectors have."""

import mpmath as mp
import numpy as np
import pytest

import quantumkinf as qk
from quantumkinf.base.linear_algebra import complex_gaussian
from quantumkinf.blocks.jacobi import graded_eigh
from tests.blocks.plain import BUILT_IN, EFFECT, RHO


def test_jacobi_keeps_the_digits_of_tiny_entries():
    factor, scales = complex_gaussian(np.random.default_rng(0), 6, 12), 1e-7 ** np.arange(6)
    matrix = np.outer(scales, scales) * (factor @ factor.conj().T)
    matrix = matrix + matrix.conj().T
    (eigenvalues,), (eigenvectors,) = graded_eigh(matrix[None])
    with mp.workdps(150):
        values, vectors = mp.eigh(mp.matrix(matrix))
    assert np.allclose(eigenvalues, np.array(values.tolist(), float).ravel(), rtol=1e-12, atol=0)
    assert np.allclose(abs(eigenvectors), abs(np.array(vectors.tolist(), complex)), 1e-10, 0)


@pytest.mark.parametrize(("problem", "copies"), [(BUILT_IN, 16), ((RHO, EFFECT, 0.999), 32)])
def test_the_bracket_holds_and_the_envelope_keeps_rising(problem, copies):
    half, whole = (qk.block_envelope(*problem, n) for n in (copies // 2, copies))
    low, high = whole.witness_bounds
    assert copies * (high - low) < 1e-8
    # Pinching loses at most the logarithm of the number of distinct eigenvalues of the power.
    assert max(half.upper, whole.d_inf - np.log(copies + 1) / copies) < low < whole.d_inf
