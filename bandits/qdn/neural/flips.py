"""Eq. 11 for a network with one hidden layer, without forming any arm's gradient.

An active neuron j adds B_j z to g/√m, where B_j stacks its output weight times the identity on its
input weights. So ‖g/√m‖² in V⁻¹ is zᵀQz with Q = Σ a_j a_k M_jk, where M_jk = B_jᵀ V⁻¹_jk B_k and
a marks the active neurons. From one arm to the next Q changes by Σ (a′ − a)_j (a′ + a)_k M_jk, and
between neighbours few neurons j flip. M and Q are packed, as the coefficients of z_a z_b for b ≤ a.
"""

import numpy as np

from bandits.experiments.compiling import compiled, jitable
from bandits.qdn.routes import Floats


@jitable
def _pair_terms(weights: Floats, inverse: Floats, j: int, half: Floats, terms: Floats) -> None:
    """Set terms[:, k] = M_jk for every k. `half` is scratch."""
    last, width = len(weights) - 1, weights.shape[1]
    for entry in range(len(terms)):
        for k in range(width):
            terms[entry, k] = 0.0
    for a in range(last):
        outward, inward = weights[last, j], weights[a, j]
        for k in range(width):
            half[k] = outward * inverse[a, j, last, k] + inward * inverse[last, j, last, k]
        for b in range(last):
            entry = max(a, b) * (max(a, b) + 1) // 2 + min(a, b)
            for k in range(width):
                left = outward * inverse[a, j, b, k] + inward * inverse[last, j, b, k]
                terms[entry, k] += left * weights[last, k] + half[k] * weights[b, k]


@jitable
def _changes(weights: Floats, inverse: Floats, active: Floats) -> Floats:
    """(arm, entry): how Q differs from the previous arm's. `active` starts with a row of zeros."""
    arms, width = len(active) - 1, weights.shape[1]
    size = len(weights) * (len(weights) - 1) // 2
    changes, terms, scratch = np.zeros((arms, size)), np.empty((size, width)), np.empty(width)
    for j in range(width):
        known = False
        for arm in range(arms):
            sign = active[arm + 1, j] - active[arm, j]
            if sign == 0:
                continue
            if not known:
                _pair_terms(weights, inverse, j, scratch, terms)
                known = True
            for k in range(width):
                scratch[k] = active[arm + 1, k] + active[arm, k]
            for entry in range(size):
                total = 0.0
                for k in range(width):
                    total += terms[entry, k] * scratch[k]
                changes[arm, entry] += sign * total
    return changes


def _shallow_variances(
    weights: Floats, inverse: Floats, inputs: Floats, active: Floats, variances: Floats
) -> None:
    """Fill in ‖g/√m‖² in V⁻¹ for each input; `inverse` is shaped weights.shape twice."""
    changes = _changes(weights, inverse, active)
    form = np.zeros(changes.shape[1])
    for arm in range(len(inputs)):
        variance, entry = 0.0, 0
        for a in range(inputs.shape[1]):
            for b in range(a + 1):
                form[entry] += changes[arm, entry]
                variance += form[entry] * inputs[arm, a] * inputs[arm, b]
                entry += 1
        variances[arm] = variance


shallow_variances = compiled(_shallow_variances, "shallow_variances", fastmath=True)
