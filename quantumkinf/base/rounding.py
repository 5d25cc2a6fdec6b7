"""The one rounding rule.

A matrix of dimension d, given in a float type of precision eps, is known to within
4 · d · eps times its norm. What is smaller than that is zero: an eigenvalue, a population outside
a support, the gap between two means, the distance from the threshold to the top of the spectrum.
"""

import numpy as np

from quantumkinf.base.linear_algebra import Array

DOUBLE = 2.0**-52
SINGLE = 2.0**-23
_TINY = 1e-300

#: A chain of float64 operations drifts further than one does, so a defect in symmetry, trace or
#: positivity is refused only beyond this or the rule's tolerance, whichever is larger.
DRIFT = 1e-12


def round_off(dimension: int, precision: float = DOUBLE) -> float:
    """The size, relative to a matrix's norm, below which a quantity derived from it is zero."""
    return 4 * dimension * precision


def rounded_spectrum(eigenvalues: Array, tolerance: float) -> Array:
    """Ascending eigenvalues of states, with round-off set to zero and the sum to one."""
    # The tiny terms keep a zero or negative matrix, which is then refused, from dividing by zero
    # and from passing as its own rounding.
    kept = (eigenvalues + _TINY) * (eigenvalues >= tolerance * eigenvalues[..., -1:])
    return kept / np.add.reduce(kept, -1, keepdims=True, initial=_TINY)


def level_starts(eigenvalues: Array, resolution: float) -> Array:
    """Where each distinct level begins among ascending `eigenvalues`."""
    return np.flatnonzero(np.diff(eigenvalues, prepend=-np.inf) > resolution)
