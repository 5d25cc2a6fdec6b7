"""The witness of K_inf, false variants of it for controls, and other states to compare it with."""

from collections.abc import Callable, Iterator

import numpy as np

import quantumkinf as qk
from proofs_check.cases import Case, mean_of
from proofs_check.ensembles import hermitian, random_state
from proofs_check.quantities import populations
from quantumkinf.base.linear_algebra import Array, from_spectrum
from quantumkinf.base.observables import basis_effects

Witness = Callable[[Case], Array]


def analytic_witness(case: Case) -> Array:
    return qk.k_inf(*case.problem).witness


def dephased_witness(case: Case) -> Array:
    basis = np.linalg.eigh(case.effect)[1]
    return from_spectrum(populations(analytic_witness(case), basis), basis)


def sandwiched_witness(case: Case) -> Array:
    """ω⁻¹ ρ ω⁻¹, normalised: a state of the half-space whose mean is above the threshold."""
    omega, basis, _ = qk.k_inf(*case.problem).certificate
    inverse = from_spectrum(1 / omega, basis)
    state = inverse @ case.rho @ inverse
    return state / np.trace(state).real


def other_states(case: Case) -> Iterator[Array]:
    """States of the half-space: random ones and ones near the witness, mixed to reach μ."""
    rng, witness = case.rng(), analytic_witness(case)
    values, basis = np.linalg.eigh(case.effect)
    top = basis_effects(basis[:, -1:])[0]
    for closeness in (0.0, 0.9, 0.9999):
        state = closeness * witness + (1 - closeness) * random_state(rng, case.dimension)
        shortfall = values[-1] - mean_of(state, case.effect)
        kept = case.room / max(shortfall, case.room)
        yield hermitian(kept * state + (1 - kept) * top)
