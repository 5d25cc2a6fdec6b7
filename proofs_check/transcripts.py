"""Every transcript of a short run with its exact probability, and families of policies to try.

There are two arms and two hypotheses. The first arm is ρ under the true hypothesis and σ under the
other; the second arm is the same under both. A policy holds a quantum register, and is a list of
rounds. Every array has a leading axis of policies, so that many are enumerated at once.

A family builds adaptive, randomised policies from free real `Parameters`, which it takes as it
needs them. `optimised` searches a family for its best policy.
"""

from collections.abc import Callable, Sequence
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.optimize import minimize
from scipy.special import expit

from proofs_check.ensembles import orthonormalised
from quantumkinf.base.linear_algebra import Array, dagger
from quantumkinf.divergences.umegaki import kl_terms

#: L-BFGS gets this many evaluations, which take a qubit policy to within 0.1% of its bound.
_MOST_EVALUATIONS = 40
#: How strongly a policy with memory is biased, at the start, towards storing its copies unmeasured.
#: Without a bias the search ends at a single-copy optimum.
_STORING_BIAS = 20.0
#: The step of the finite differences that give the gradient.
_DIFFERENCE_STEP = 1e-6


class Round(NamedTuple):
    """Choose an arm, append a fresh copy to the register, and apply an instrument to it all.

    Both steps depend on the record so far. An axis of length 1 is broadcast.
    """

    #: (policies, records): the chance of the first arm. None for a round without a pull.
    chances: Array | None
    #: (policies, records, arms, outcomes, new register, old register ⊗ copy)
    kraus: Array


class Transcripts(NamedTuple):
    true_laws: Array  #: (policies, transcripts)
    other_laws: Array  #: likewise, after any leading axis of σ
    pulls: Array  #: (policies,): E[N], of the first arm under the true hypothesis


def enumerate_transcripts(
    policy: Sequence[Round], rho: Array, sigma: Array, second_arm: Array
) -> Transcripts:
    """A transcript lists each round's arm and outcome. `sigma` may be a stack of alternatives."""
    copies = np.array([[state, second_arm] for state in (rho, *sigma.reshape(-1, *rho.shape))])
    # (hypotheses, policies, records, m, m), each with the record's probability as its trace.
    registers = np.ones((len(copies), 1, 1, 1, 1))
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
    laws = _traces(registers).clip(0)
    return Transcripts(laws[0], laws[1:] if sigma.ndim > 2 else laws[1], pulls)


def _traces(matrices: Array) -> Array:
    return np.einsum("...ii->...", matrices).real


class Parameters:
    """Supplies the columns of `settings` (policies, parameters) in turn, then random ones."""

    def __init__(self, rng: Generator, settings: Array | None = None) -> None:
        self.rng, self.used = rng, 0
        self.settings = np.empty((1, 0)) if settings is None else settings

    def take(self, *shape: int) -> Array:
        first, self.used = self.used, self.used + prod(shape)
        if (missing := self.used - self.settings.shape[1]) > 0:
            self.settings = np.hstack([self.settings, self.rng.normal(size=(1, missing))])
        return self.settings[:, first : self.used].reshape(-1, *shape)

    def chances(self, *shape: int) -> Array:
        """Bounded away from 0, so that the first arm is pulled and a rate per pull exists."""
        return 0.05 + 0.95 * expit(self.take(*shape))

    def instruments(
        self, records: int, arms: int, outcomes: int, kept: int, held: int, idle: float = 0.0
    ) -> Array:
        """Kraus operators from a register of dimension `held` to one of dimension `kept`.

        `idle` shifts the parameters towards leaving the register alone.
        """
        shape = records, arms, outcomes * kept, held
        isometries = orthonormalised(
            self.take(*shape) + 1j * self.take(*shape) + idle * np.eye(*shape[2:])
        )
        return isometries.reshape(-1, records, arms, outcomes, kept, held)


#: Makes a policy from parameters, the dimension of a copy and the number of pulls.
Family = Callable[[Parameters, int, int], list[Round]]


def measuring_at_once(parameters: Parameters, dimension: int, pulls: int) -> list[Round]:
    """Each copy is measured by a POVM of d + 1 outcomes as it arrives."""
    outcomes = dimension + 1
    return [
        Round(
            parameters.chances(records), parameters.instruments(records, 2, outcomes, 1, dimension)
        )
        for records in _records(outcomes, pulls)
    ]


def measuring_later(parameters: Parameters, dimension: int, pulls: int) -> list[Round]:
    """One copy is always in store. Each round measures it or the fresh one, and keeps the other."""
    identity = np.eye(dimension)
    rounds, records = [Round(parameters.chances(1), _for_all(identity[None]))], 2
    for _ in range(pulls - 1):
        bras = [parameters.instruments(records, 2, dimension, 1, dimension) for _ in range(2)]
        share = parameters.chances(records, 2, 1, 1, 1)
        stored = np.sqrt(share) * np.kron(bras[0], identity)
        fresh = np.sqrt(1 - share) * np.kron(identity, bras[1])
        rounds.append(Round(parameters.chances(records), np.concatenate([stored, fresh], axis=3)))
        records *= 4 * dimension
    return [*rounds, Round(None, parameters.instruments(records, 1, dimension, 1, dimension))]


def keeping_a_memory(parameters: Parameters, dimension: int, pulls: int) -> list[Round]:
    """Any instrument of two outcomes acts on all copies so far; the last measures them jointly."""
    rounds, records = [], 1
    for count in range(1, pulls + 1):
        size = dimension**count
        outcomes, kept, idle = (2, size, _STORING_BIAS) if count < pulls else (size, 1, 0.0)
        instruments = parameters.instruments(records, 2, outcomes, kept, size, idle)
        rounds.append(Round(parameters.chances(records), instruments))
        records *= 2 * outcomes
    return rounds


def in_one_basis(basis: Array, parameters: Parameters, pulls: int) -> list[Round]:
    """Arms are chosen adaptively, and every copy is measured in `basis` as it arrives."""
    bras = _for_all(dagger(basis)[:, None])
    return [Round(parameters.chances(records), bras) for records in _records(len(basis), pulls)]


def in_one_block(basis: Array, dimension: int, pulls: int) -> list[Round]:
    """Only the first arm is pulled, and all its copies are measured together in `basis`."""
    always = np.ones((1, 1))
    stores = [_for_all(np.eye(dimension**count)[None]) for count in range(1, pulls)]
    return [Round(always, kraus) for kraus in [*stores, _for_all(dagger(basis)[:, None])]]


def optimised(
    make: Callable[[Parameters], list[Round]],
    play: Callable[[list[Round]], Transcripts],
    rng: Generator,
) -> list[Round]:
    """Maximise the divergence per pull locally, starting from a random policy."""

    def loss_and_gradient(setting: Array) -> tuple[float, Array]:
        shifted = setting + _DIFFERENCE_STEP * np.eye(len(setting) + 1, len(setting), -1)
        true_laws, other_laws, pulls = play(make(Parameters(rng, shifted)))
        losses = -kl_terms(true_laws, other_laws + _DIFFERENCE_STEP**2).sum(-1) / pulls
        return losses[0], (losses[1:] - losses[0]) / _DIFFERENCE_STEP

    make(start := Parameters(rng))
    options = {"maxfun": _MOST_EVALUATIONS}
    best = minimize(
        loss_and_gradient, start.settings[0], jac=True, method="L-BFGS-B", options=options
    )
    return make(Parameters(rng, best.x[None]))


def _records(outcomes: int, pulls: int) -> list[int]:
    """How many records there can be before each pull."""
    return [(2 * outcomes) ** before for before in range(pulls)]


def _for_all(kraus: Array) -> Array:
    """One instrument for every policy, record and arm."""
    return kraus[None, None, None]
