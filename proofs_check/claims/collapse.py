"""The spectral collapse, and the two regret floors."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
from hypothesis import strategies as st

import quantumkinf as qk
from proofs_check import quantities
from proofs_check.cases import BUILT_IN_CASE, Case, mean_of
from proofs_check.claims.divergences import CLEAR_COMMUTATOR
from proofs_check.definition import Control, claim
from proofs_check.ensembles import hermitian
from proofs_check.estimates import Comparison, Estimate, at_most, below, equal, is_true
from proofs_check.quantities import is_finite, noise
from proofs_check.strategies import instances
from proofs_check.witnesses import Witness, analytic_witness, dephased_witness, other_states
from quantumkinf.base.linear_algebra import from_spectrum

_THEOREM = "arXiv:2609.40339, Theorem 1"


@claim(
    statement="The least D_M from rho to the half-space is K_inf, and the witness attains it.",
    source=_THEOREM,
    control=Control("So does the witness without its coherences.", witness=dephased_witness),
    strategy=instances(),
    draws=150,
)
def spectral_collapse(case: Case, witness: Witness = analytic_witness) -> Iterator[Comparison]:
    if not is_finite(case):
        return
    k_inf = quantities.k_inf(case)
    attained = quantities.measured_relative_entropy(case.rho, witness(case))
    yield equal("D_M against the witness, and K_inf", attained, k_inf)
    for other in other_states(case):
        elsewhere = quantities.measured_relative_entropy(case.rho, other)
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


def _bernoulli_divergence(mean: float, other: float, tolerance: float) -> Estimate:
    laws = np.array([[mean, 1 - mean], [other, 1 - other]]).clip(0)
    return quantities.law_divergence(laws[0], laws[1], tolerance)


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
    statement="K_inf <= D_inf. For mean < threshold < top eigenvalue, they are equal exactly when "
    "the arm commutes with F.",
    source="arXiv:2609.40339, Corollary 4",
    control=Control("K_inf = D_inf for every arm.", coherence_counts=False),
    # In the second, the closest state's eigenbasis is unbiased to that of F.
    examples=[
        BUILT_IN_CASE,
        replace(BUILT_IN_CASE, effect=np.array([[0.5, -0.3], [-0.3, -0.5]]), threshold=0.0),
    ],
    strategy=instances(),
    draws=300,
)
def two_floors(case: Case, coherence_counts: bool = True) -> Iterator[Comparison]:
    single_copy, memory = quantities.k_inf(case), quantities.d_inf(case)
    yield at_most("K_inf and D_inf", single_copy, memory)
    # Reweighting the dephased ρ gives a state of the half-space at K_inf plus the coherence.
    lost = quantities.coherence(case.rho, case.effect).times(coherence_counts)
    yield at_most("D_inf, and K_inf plus the coherence", memory, single_copy + lost)
    if (
        case.is_interior(CLEAR_COMMUTATOR)
        and quantities.commutator_size(case.rho, case.effect) > CLEAR_COMMUTATOR
    ):
        yield below("K_inf and D_inf, for an arm that does not commute", single_copy, memory)
