"""The evidence and the likelihood ratio from their definitions, with general optimisers."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

from bandits.spectral.identification.martingale import GAIN_PRIOR, GAINS, SCALE_PRIOR

BELL = np.array([1, 0, 0, 1]) / np.sqrt(2)
BELL_PROJECTOR = np.outer(BELL, BELL)


def white(fidelity):
    return fidelity * BELL_PROJECTOR + (1 - fidelity) * (np.eye(4) - BELL_PROJECTOR) / 3


def evidence(counts, levels, means):
    by_scale = np.log(SCALE_PRIOR)
    for row, outcomes, mean in zip(counts, levels, means, strict=True):
        by_gain = row @ np.log((1 + np.outer(outcomes, GAINS)) / (1 + mean * GAINS))
        by_scale = by_scale + logsumexp(by_gain[:, None] + np.log(GAIN_PRIOR), axis=0)
    return logsumexp(by_scale)


def least_evidence(hypothesis):
    counts, levels, widths, bound = hypothesis
    return (
        minimize(
            lambda means: evidence(counts, levels, means.clip(0, 1)) / counts.sum(),
            np.full(len(widths), bound / widths.sum()),
            method="SLSQP",
            bounds=[(0, 1)] * len(widths),
            constraints={"type": "ineq", "fun": lambda means: bound - widths @ means},
            options={"ftol": 1e-13, "maxiter": 300},
        ).fun
        * counts.sum()
    )
