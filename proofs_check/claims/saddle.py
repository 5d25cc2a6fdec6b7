"""The witness and its saddle point with the spectral measurement, and D_inf's closest state."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import quantumkinf as qk
from proofs_check import quantities
from proofs_check.cases import Case, mean_of
from proofs_check.definition import Control, claim
from proofs_check.ensembles import random_povm, small_rotation
from proofs_check.estimates import Comparison, Estimate, around, at_most, equal, vanishes
from proofs_check.quantities import is_finite, noise, outcome_divergence
from proofs_check.strategies import instances
from proofs_check.witnesses import (
    Witness,
    analytic_witness,
    dephased_witness,
    other_states,
    sandwiched_witness,
)
from quantumkinf.base.linear_algebra import Array, dagger
from quantumkinf.base.observables import basis_effects

_SADDLE = "arXiv:2609.40339, Corollary 1"


def _is_state(state: Array) -> Iterator[Comparison]:
    tolerance = noise(len(state))
    yield vanishes("the skew part", state - dagger(state), tolerance)
    yield equal("the trace", around(np.trace(state).real), around(1, tolerance))
    yield at_most(
        "0, and the least eigenvalue", around(0), around(np.linalg.eigvalsh(state)[0], tolerance)
    )


def _excess(state: Array, case: Case) -> Estimate:
    """Tr σF − μ."""
    return around(mean_of(state, case.effect) - case.threshold, noise(case.dimension) * case.scale)


@claim(
    statement="For mean < threshold < top eigenvalue, the witness is a state whose mean is the "
    "threshold.",
    source="arXiv:2609.40339, Theorem 1",
    control=Control("So is rho between two factors 1/omega.", witness=sandwiched_witness),
    strategy=instances(),
    draws=250,
)
def witness_on_boundary(case: Case, witness: Witness = analytic_witness) -> Iterator[Comparison]:
    if case.is_interior(2 * noise(case.dimension)):
        state = witness(case)
        yield from _is_state(state)
        yield equal("the mean less the threshold", _excess(state, case), around(0))


@claim(
    statement="The closest state of D_inf is in the half-space, and no other is closer to rho.",
    source="arXiv:2609.40339, Theorem 5",
    control=Control("So is the witness of K_inf.", solver=qk.k_inf),
    strategy=instances(),
    draws=150,
)
def closest_state(case: Case, solver: Callable[..., Any] = qk.d_inf) -> Iterator[Comparison]:
    if not is_finite(case):
        return
    state, d_inf = solver(*case.problem).witness, quantities.d_inf(case)
    yield from _is_state(state)
    yield at_most("0, and the mean less the threshold", around(0), _excess(state, case))
    yield equal("D against that state", quantities.relative_entropy(case.rho, state), d_inf)
    for other in other_states(case):
        elsewhere = quantities.relative_entropy(case.rho, other)
        yield at_most("D_inf, and D against another state", d_inf, elsewhere)


@claim(
    statement="Against the witness, no POVM extracts more than K_inf.",
    source=_SADDLE,
    control=Control("Nor against the witness without its coherences.", witness=dephased_witness),
    strategy=instances(),
    draws=150,
)
def saddle_measurements(case: Case, witness: Witness = analytic_witness) -> Iterator[Comparison]:
    if not is_finite(case):
        return
    rng, size, sigma = case.rng(), case.dimension, witness(case)
    best = qk.measured_relative_entropy(case.rho, sigma)
    povms = {
        "a random POVM": random_povm(rng, size, 2 * size),
        "a coarse POVM": random_povm(rng, size, 2, rank=size),
        "the solver's best basis": best.measurement,
        "a basis close to that": basis_effects(best.basis @ small_rotation(rng, size, 1e-3)),
    }
    k_inf = quantities.k_inf(case)
    for name, povm in povms.items():
        yield at_most(f"{name}, and K_inf", outcome_divergence(povm, case.rho, sigma), k_inf)


@claim(
    statement="Against every state of the half-space, measuring F extracts at least K_inf.",
    source=_SADDLE,
    control=Control("So does a basis tilted a little from that of F.", tilt=0.1),
    strategy=instances(),
    draws=150,
)
def saddle_states(case: Case, tilt: float = 0.0) -> Iterator[Comparison]:
    if not is_finite(case):
        return
    result = qk.k_inf(*case.problem)
    povm = basis_effects(result.basis @ small_rotation(case.rng(), case.dimension, tilt))
    k_inf = quantities.from_half_space(result, case)
    for other in other_states(case):
        yield at_most(
            "K_inf, and F against a state", k_inf, outcome_divergence(povm, case.rho, other)
        )
    attained = outcome_divergence(povm, case.rho, result.witness)
    yield equal("K_inf, and F against the witness", k_inf, attained)
