"""How well a floating-point or rounded matrix is known.

The rule is that rounding never changes an answer that the input determines, and that a result says
so where the input does not determine it. Nothing here alters a matrix. These are the error
estimates from which states, observables and divergences decide what is determined; see
docs/constants.md.
"""

import numpy as np

from quantumkinf.base.linear_algebra import Array

DOUBLE = 2.0**-52
SINGLE = 2.0**-23

#: A chain of float64 operations drifts further than one does, so a defect in symmetry, trace or
#: positivity is refused only beyond this or `round_off`, whichever is larger.
DRIFT = 1e-12

#: Entries with fewer decimals than this were typed, not rounded.
_FEWEST_DECIMALS = 4
_DECIMALS = np.arange(16)
#: The largest distinct entries are enough to tell how a matrix was printed.
_SAMPLE = 1000
#: Fewer distinct entries than this often have a common factor by chance.
_ENOUGH_FOR_A_FACTOR = 6


def round_off(dimension: int, precision: float = DOUBLE) -> float:
    """The largest error, relative to a matrix's norm, that computing it in `precision` explains."""
    return 4 * dimension * precision


def allowed_defect(dimension: int, precision: float) -> float:
    """The defect in symmetry, trace or positivity beyond which a matrix is refused."""
    return max(round_off(dimension, precision), DRIFT)


def relative_error(dimension: int, precision: float) -> float:
    """The error of a mean or an eigenvalue, relative to the norm, for entries of this precision.

    The work is done in float64, whose error grows with the dimension. Storing the entries in
    float32 adds an error that does not.
    """
    return round_off(dimension) + (0 if precision == DOUBLE else round_off(1, precision))


def level_starts(eigenvalues: Array, resolution: float) -> Array:
    """Where each distinct level begins among ascending `eigenvalues`."""
    return np.flatnonzero(np.diff(eigenvalues, prepend=-np.inf) > resolution)


def decimal_step(matrix: Array, precision: float) -> float:
    """The unit of the last decimal to which the entries were rounded, or 0 if they were not.

    Both fixed decimals ("%.4f") and significant digits ("%.6g") are recognised.
    """
    entries = np.unique(abs(np.stack([matrix.real, matrix.imag])))[-_SAMPLE:]
    error = 2 * precision * entries[-1]
    entries = entries[entries > error]
    powers = 10.0**_DECIMALS
    usable = powers[powers * error < 0.1]
    if not len(entries) or len(usable) <= _FEWEST_DECIMALS:
        return 0.0
    scaled = entries[:, None] * usable
    fits = abs(scaled - np.rint(scaled)) <= error * usable
    decimals = np.where(fits.any(-1), fits.argmax(-1), len(usable))
    digits = decimals + np.floor(np.log10(entries))
    last = int(decimals[digits == digits.max()].min())
    if decimals.max() == _FEWEST_DECIMALS and digits[decimals == _FEWEST_DECIMALS].max() > 0:
        last = _FEWEST_DECIMALS  # the larger entries happen to end in zeros
    if not _FEWEST_DECIMALS <= last < len(usable):
        return 0.0
    # Fractions such as 1/16 = 0.0625 have several decimals and are exact.
    binary = entries * 2.0**last
    if (abs(binary - np.rint(binary)) <= error * 2.0**last).all():
        return 0.0
    # A multiple of a rounded matrix, such as 2F − I, has a multiple of its step.
    factor = int(np.gcd.reduce(np.rint(entries * 10.0**last).astype(np.int64)))
    return 10.0**-last * (factor if factor < 10 and len(entries) >= _ENOUGH_FOR_A_FACTOR else 1)
