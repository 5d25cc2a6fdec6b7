"""Every transcript of a short run, with its exact probability in two worlds.

There are two arms. The first is ρ in the true world and σ in the other; the second is the same
in both. A policy holds a quantum register, and is a list of rounds. Every array has a leading
axis of policies, so that many are enumerated at once.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from quantumkinf.arrays import Array, dagger


class Round(NamedTuple):
    """Choose an arm, append a fresh copy to the register, and apply an instrument to it all.

    Both steps depend on the record so far. An axis of length 1 stands for "whatever it is".
    """

    #: (policies, records): the chance of the first arm. None for a round without a pull.
    chances: Array | None
    #: (policies, records, arms, outcomes, new register, old register ⊗ copy)
    kraus: Array


class Transcripts(NamedTuple):
    true_laws: Array  #: (policies, transcripts)
    other_laws: Array
    pulls: Array  #: (policies,): E[N], of the first arm in the true world


def enumerate_transcripts(
    policy: Sequence[Round], rho: Array, sigma: Array, second_arm: Array
) -> Transcripts:
    """A transcript lists each round's arm and outcome."""
    copies = np.array([[rho, second_arm], [sigma, second_arm]])
    # (worlds, policies, records, m, m), each with the record's probability as its trace.
    registers = np.ones((2, 1, 1, 1, 1))
    pulls = np.zeros(1)
    for chances, kraus in policy:
        if chances is None:
            held = registers[:, :, :, None]
        else:
            pulls = pulls + (chances * _traces(registers[0])).sum(-1)
            held = np.einsum("wprij,wakl->wpraikjl", registers, copies)
            size = registers.shape[-1] * len(rho)
            held = held.reshape(*held.shape[:4], size, size)
            held = held * np.stack([chances, 1 - chances], -1)[..., None, None]
        after = kraus @ held[..., None, :, :] @ dagger(kraus)
        registers = after.reshape(*after.shape[:2], -1, *after.shape[-2:])
    true_laws, other_laws = _traces(registers).clip(0)
    return Transcripts(true_laws, other_laws, pulls)


def _traces(matrices: Array) -> Array:
    return np.einsum("...ii->...", matrices).real
