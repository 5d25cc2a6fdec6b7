"""Blocks whose weights span more digits than LAPACK's eigenvectors have."""

import numpy as np
import pytest

import quantumkinf as qk
from tests.blocks.plain import BUILT_IN, EFFECT, RHO


@pytest.mark.parametrize(("problem", "copies"), [(BUILT_IN, 16), ((RHO, EFFECT, 0.999), 32)])
@pytest.mark.slow
def test_the_bracket_holds_and_the_envelope_keeps_rising(problem, copies):
    half, whole = (qk.block_envelope(*problem, n) for n in (copies // 2, copies))
    low, high = whole.witness_bounds
    assert copies * (high - low) < 1e-8
    # Pinching loses at most the logarithm of the number of distinct eigenvalues of the power.
    assert max(half.upper, whole.d_inf - np.log(copies + 1) / copies) < low < whole.d_inf
