"""Eq. 11 for a network with one hidden layer, without forming any arm's gradient.

An active neuron j adds B_j z to g/√m, where B_j stacks its output weight times the identity on its
input weights. So ‖g/√m‖² in V⁻¹ is zᵀQz, with Q the sum of B_jᵀ V⁻¹_jk B_k over active j and k.
From one arm to its neighbour few neurons flip, and Q changes by their terms alone. A symmetric
matrix such as Q is packed, as the coefficients of z_a z_b for b ≤ a.
"""

import numpy as np
from numpy.typing import NDArray

from bandits.experiments.compiling import compiled, jitable
from bandits.qdn.neural.layers import forward
from bandits.qdn.routes import Floats, Integers

Bytes = NDArray[np.uint8]


@jitable
def _activity(weights: Floats, inputs: Floats, outputs: Floats) -> Bytes:
    """(arm, neuron): 1 where the neuron is active. Fills `outputs` on the way."""
    width = weights.shape[1]
    active, hidden = np.empty((len(inputs), width), np.uint8), np.empty((1, width))
    for arm in range(len(inputs)):
        outputs[arm] = forward(weights, inputs, arm, hidden)
        for neuron in range(width):
            active[arm, neuron] = hidden[0, neuron] > 0
    return active


@jitable
def _flipping(active: Bytes) -> tuple[Bytes, Integers]:
    """Which neurons are active for some arms and not for others: as a mask, and as a list."""
    width = active.shape[1]
    flips, listed, count = np.zeros(width, np.uint8), np.empty(width, np.int64), 0
    for arm in range(1, len(active)):
        for neuron in range(width):
            flips[neuron] |= active[arm, neuron] ^ active[0, neuron]
    for neuron in range(width):
        listed[count] = neuron
        count += flips[neuron]
    return flips, listed[:count]


@jitable
def _pair_terms(weights: Floats, inverse: Floats, j: int, half: Floats, terms: Floats) -> None:
    """terms[:, k] = B_jᵀ V⁻¹_jk B_k for every k, packed. `half` is scratch."""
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
def _tabulate(
    weights: Floats, inverse: Floats, first: Bytes, flips: Bytes, listed: Integers
) -> tuple[Floats, Floats, Floats]:
    """The terms between flipping neurons; and at the first arm, their sums over j, and Q."""
    dimension, width = len(weights) - 1, weights.shape[1]
    size = dimension * (dimension + 1) // 2
    pairs, sums = np.empty((len(listed), len(listed) * size)), np.empty(len(listed) * size)
    half, terms, total = np.empty(width), np.empty((size, width)), np.zeros((size, width))
    place = 0
    for j in range(width):
        if first[j] or flips[j]:
            _pair_terms(weights, inverse, j, half, terms)
        if first[j]:
            for entry in range(size):
                for k in range(width):
                    total[entry, k] += terms[entry, k]
        if flips[j]:
            for column in range(len(listed)):
                for entry in range(size):
                    pairs[place, column * size + entry] = terms[entry, listed[column]]
            place += 1
    form = np.zeros(size)
    for entry in range(size):
        for k in range(width):
            form[entry] += first[k] * total[entry, k]
        for column in range(len(listed)):
            sums[column * size + entry] = total[entry, listed[column]]
    return pairs, sums, form


@jitable
def _flip(pairs: Floats, place: int, sign: float, sums: Floats, form: Floats) -> None:
    """Turn one neuron on (+1) or off (−1)."""
    start = place * len(form)
    for entry in range(len(form)):
        form[entry] += 2 * sign * sums[start + entry] + pairs[place, start + entry]
    for entry in range(len(sums)):
        sums[entry] += sign * pairs[place, entry]


def _shallow_scores(
    weights: Floats, inverse: Floats, inputs: Floats, outputs: Floats, variances: Floats
) -> None:
    """Fill in f and ‖g/√m‖² in V⁻¹ for each input; `inverse` is shaped weights.shape twice."""
    active = _activity(weights, inputs, outputs)
    flips, listed = _flipping(active)
    pairs, sums, form = _tabulate(weights, inverse, active[0], flips, listed)
    changed = np.empty(len(listed) + 1, np.int64)
    for arm in range(len(inputs)):
        count, before = 0, max(arm - 1, 0)
        for place in range(len(listed)):
            changed[count] = place
            count += active[arm, listed[place]] ^ active[before, listed[place]]
        for number in range(count):
            place = changed[number]
            _flip(pairs, place, 2.0 * active[arm, listed[place]] - 1, sums, form)
        variance, entry = 0.0, 0
        for a in range(inputs.shape[1]):
            for b in range(a + 1):
                variance += form[entry] * inputs[arm, a] * inputs[arm, b]
                entry += 1
        variances[arm] = variance


shallow_scores = compiled(_shallow_scores, "shallow_scores", fastmath=True)
