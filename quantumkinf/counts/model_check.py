"""Whether shot noise explains the difference between counts and the state fitted to them."""

from functools import cache
from math import erfc, sqrt
from typing import NamedTuple

import numpy as np

from quantumkinf.base.linear_algebra import Array

#: Counts are flagged below this p-value, so that one sound data set in a thousand is.
SIGNIFICANCE = 1e-3


class ModelCheck(NamedTuple):
    """A likelihood-ratio test of the model: one state, known effects and shot noise alone.

    Attributes
    ----------
    deviance : float
        2 Σ n ln(n/m), over the counts n and the fit's expected counts m.
    expected : float
        The mean deviance if the model holds. For large counts, it is the degrees of freedom.
    p_value : float
        The approximate probability of a deviance this large if the model holds.
    passed : bool
        Whether `p_value` is at least 0.001.

    Examples
    --------
    >>> from quantumkinf import fit_state
    >>> fit_state({"X": [100, 0], "Y": [50, 50], "Z": [100, 0]}).check.passed
    False
    """

    deviance: float
    expected: float
    p_value: float
    passed: bool

    def __str__(self) -> str:
        figures = f"deviance {self.deviance:,.1f}, where about {self.expected:,.0f} is expected"
        if self.passed:
            return f"shot noise explains the counts: {figures}"
        return (
            f"shot noise does not explain the counts: {figures}. The source may have drifted, or "
            "the detectors or settings are not as stated, so the intervals may be too narrow"
        )


def check_model(counts: Array, expected: Array, parameters: int) -> ModelCheck:
    """Test counts `(groups, cells)` against their fit. The fit has each group's total right.

    The deviance is compared with a scaled χ² of the right mean and variance. Those are summed over
    the cells from the Poisson law, since the usual 1 and 2 a cell hold only for large counts.
    """
    expected = np.maximum(expected, np.finfo(float).tiny)
    deviance = max(2 * float(np.vdot(counts, np.log(counts + (counts == 0)) - np.log(expected))), 0)
    grid, means, variances = _deviance_moments()
    roots = np.sqrt(expected)
    # A fixed total takes one degree of freedom from a group, or less if its cells are mostly empty.
    fixed = parameters + float(
        (np.vecdot(expected, np.minimum(expected, 1)) / expected.sum(-1)).sum()
    )
    mean = max(float(np.interp(roots, grid, means).sum()) - fixed, 1.0)
    variance = max(float(np.interp(roots, grid, variances).sum()) - 2 * fixed, 2 * mean)
    # The cube root of a χ² is close to normal (Wilson and Hilferty).
    spread = variance / (9 * mean**2)
    score = ((deviance / mean) ** (1 / 3) - 1 + spread) / sqrt(spread)
    p_value = 0.5 * erfc(score / sqrt(2))
    return ModelCheck(deviance, mean, p_value, p_value >= SIGNIFICANCE)


@cache
def _deviance_moments() -> tuple[Array, Array, Array]:
    """√m up to 10, with the mean and variance of the deviance of a Poisson count of mean m."""
    roots = np.linspace(1e-4, 10, 101)
    m, n = roots[:, None] ** 2, np.arange(200)
    log_n = np.log(n.clip(1))
    law = np.exp(n * np.log(m) - m - log_n.cumsum())
    deviances = 2 * (n * (log_n - np.log(m)) - n + m)
    means = np.vecdot(law, deviances)
    return roots, means, np.vecdot(law, deviances**2) - means**2
