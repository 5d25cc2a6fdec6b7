"""The spectral collapse, its witness and saddle point, and the two regret floors."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

import quantumkinf as qk
from proofs_check import quantities
from proofs_check.cases import Case, mean_of
from proofs_check.claim import Control, claim
from proofs_check.claims.divergences import CLEARLY
from proofs_check.ensembles import hermitian, random_povm, random_state, small_rotation
from proofs_check.estimates import (
    Comparison,
    Estimate,
    around,
    at_most,
    below,
    equal,
    is_true,
    vanishes,
)
from proofs_check.quantities import is_finite, noise, outcome_divergence
from proofs_check.strategies import instances
from quantumkinf.arrays import Array, dagger, from_spectrum
from quantumkinf.measurement import basis_effects

_THEOREM = "arXiv:2609.40339, Theorem 1"
_SADDLE = "arXiv:2609.40339, Corollary 1"

Witness = Callable[[Case], Array]


def analytic_witness(case: Case) -> Array:
    return qk.k_inf(*case.problem).witness


def _dephased_witness(case: Case) -> Array:
    basis = np.linalg.eigh(case.effect)[1]
    return from_spectrum(np.diag(dagger(basis) @ analytic_witness(case) @ basis).real, basis)


def _sandwiched_witness(case: Case) -> Array:
    """ω⁻¹ ρ ω⁻¹, normalised: a state in the half-space, but too far in."""
    omega, basis, _ = qk.k_inf(*case.problem).certificate
    inverse = from_spectrum(1 / omega, basis)
    state = inverse @ case.rho @ inverse
    return state / np.trace(state).real


def _rivals(case: Case) -> Iterator[Array]:
    """States of the half-space: random ones, lifted to its boundary, and ones near the witness."""
    rng, witness = case.rng(), analytic_witness(case)
    values, basis = np.linalg.eigh(case.effect)
    top = basis_effects(basis[:, -1:])[0]
    for closeness in (0.0, 0.9, 0.9999):
        state = closeness * witness + (1 - closeness) * random_state(rng, case.dimension)
        shortfall = values[-1] - mean_of(state, case.effect)
        kept = case.room / max(shortfall, case.room)
        yield hermitian(kept * state + (1 - kept) * top)


@claim(
    statement="The least D_M from rho to the half-space is K_inf, and the witness attains it.",
    source=_THEOREM,
    control=Control("So does the witness without its coherences.", witness=_dephased_witness),
    strategy=instances(),
    draws=150,
)
def spectral_collapse(case: Case, witness: Witness = analytic_witness) -> Iterator[Comparison]:
    if not is_finite(case):
        return
    k_inf = quantities.k_inf(case)
    attained = quantities.measured_relative_entropy(case.rho, witness(case))
    yield equal("D_M against the witness, and K_inf", attained, k_inf)
    for rival in _rivals(case):
        elsewhere = quantities.measured_relative_entropy(case.rho, rival)
        yield at_most("K_inf, and D_M against another state", k_inf, elsewhere)


@claim(
    statement="Minimising D_M over the half-space from a random start, with no knowledge of the "
    "witness, ends at K_inf.",
    source=_THEOREM,
    control=Control("It ends at D_inf.", minimum=quantities.d_inf),
    strategy=instances(st.integers(2, 4), edges=False),
    draws=20,
    max_dimension=16,
)
def collapse_by_search(
    case: Case, minimum: Callable[[Case], Estimate] = quantities.k_inf
) -> Iterator[Comparison]:
    if not is_finite(case):
        return
    search = qk.verify_collapse(*case.problem, seed=case.seed)
    found = Estimate(search.numerical, search.lower, search.numerical)
    yield equal("the search's bracket, and the minimum", found, minimum(case))
    yield is_true("verify_collapse says that the collapse holds", search.holds)


def _bernoulli_divergence(mean: float, other: float, blur: float) -> Estimate:
    laws = np.array([[mean, 1 - mean], [other, 1 - other]]).clip(0)
    return quantities.law_divergence(laws[0], laws[1], blur)


@claim(
    statement="For a projector F, K_inf is the Bernoulli divergence kl(mean, threshold).",
    source=_THEOREM,
    control=Control("So is D_inf.", distance=quantities.d_inf),
    strategy=instances(),
    draws=150,
)
def projector_case(
    case: Case, distance: Callable[[Case], Estimate] = quantities.k_inf
) -> Iterator[Comparison]:
    if not case.is_interior(0.0):
        return
    # The projector on the levels above μ, with a threshold as far along from the mean to the top.
    values, basis = np.linalg.eigh(case.effect)
    projector = hermitian(from_spectrum(1.0 * (values > case.threshold), basis))
    mean = mean_of(case.rho, projector)
    threshold = mean + (1 - mean) * case.gap / (case.gap + case.room)
    binary = replace(case, effect=projector, threshold=threshold)
    expected = _bernoulli_divergence(mean, threshold, noise(case.dimension))
    yield equal("the divergence from the half-space, and kl", distance(binary), expected)


@claim(
    statement="For mean < threshold < top eigenvalue, the witnesses of K_inf and D_inf are states "
    "whose mean is the threshold.",
    source=_THEOREM,
    control=Control("So is rho between two factors 1/omega.", witness=_sandwiched_witness),
    strategy=instances(),
    draws=250,
)
def witness_on_boundary(case: Case, witness: Witness = analytic_witness) -> Iterator[Comparison]:
    blur = noise(case.dimension)
    if not case.is_interior(2 * blur):
        return
    closest = qk.d_inf(*case.problem)
    for name, state in {"K_inf": witness(case), "D_inf": closest.witness}.items():
        yield vanishes(f"the skew part of {name}'s witness", state - dagger(state), blur)
        yield equal(f"the trace of {name}'s witness", around(np.trace(state).real), around(1, blur))
        least = around(np.linalg.eigvalsh(state)[0], blur)
        yield at_most(f"0, and the least eigenvalue of {name}'s witness", around(0), least)
        mean = around(mean_of(state, case.effect), blur * case.scale)
        yield equal(f"the mean of {name}'s witness", mean, around(case.threshold))
    attained = quantities.relative_entropy(case.rho, closest.witness)
    yield equal("D against D_inf's witness", attained, quantities.from_half_space(closest, case))


@claim(
    statement="Against the witness, no POVM extracts more than K_inf.",
    source=_SADDLE,
    control=Control("Nor against the witness without its coherences.", witness=_dephased_witness),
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
    for rival in _rivals(case):
        yield at_most(
            "K_inf, and F against a state", k_inf, outcome_divergence(povm, case.rho, rival)
        )
    attained = outcome_divergence(povm, case.rho, result.witness)
    yield equal("K_inf, and F against the witness", k_inf, attained)


@claim(
    statement="K_inf <= D_inf. For mean < threshold < top eigenvalue, they are equal exactly when "
    "the arm commutes with F.",
    source="arXiv:2609.40339, Corollary 4",
    control=Control("K_inf = D_inf for every arm.", coherence_counts=False),
    strategy=instances(),
    draws=300,
)
def two_floors(case: Case, coherence_counts: bool = True) -> Iterator[Comparison]:
    single_copy, memory = quantities.k_inf(case), quantities.d_inf(case)
    yield at_most("K_inf and D_inf", single_copy, memory)
    # Reweighting the dephased ρ gives a state of the half-space at K_inf plus the coherence.
    lost = quantities.coherence(case.rho, case.effect).times(coherence_counts)
    yield at_most("D_inf, and K_inf plus the coherence", memory, single_copy + lost)
    if case.is_interior(CLEARLY) and quantities.commutator_size(case.rho, case.effect) > CLEARLY:
        yield below("K_inf and D_inf, for an arm that does not commute", single_copy, memory)
