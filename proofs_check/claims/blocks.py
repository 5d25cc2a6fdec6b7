"""Measurements on several copies at once, and two ways to be misled about them."""

from collections.abc import Callable, Iterator

import numpy as np
from hypothesis import strategies as st

import quantumkinf as qk
from proofs_check import quantities
from proofs_check.cases import Case, mean_of
from proofs_check.definition import Control, claim
from proofs_check.ensembles import random_povm
from proofs_check.estimates import Comparison, Estimate, around, at_most, below, equal, vanishes
from proofs_check.quantities import is_finite, noise
from proofs_check.strategies import instances
from quantumkinf import blocks
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.observables import basis_effects
from quantumkinf.blocks.tensor_powers import tensor_power

#: The documented accuracy of the many-copy searches and quadratures.
_SEARCH_ERROR = 1e-9
_PAULI_Y = np.array([[0, -1j], [1j, 0]])


def _searched(value: float, case: Case) -> Estimate:
    return around(value, _SEARCH_ERROR * (1 + value) + quantities.half_space_error(case))


def _per_copy(povm: Array, case: Case, sigma: Array, copies: int) -> Estimate:
    states = (tensor_power(state, copies) for state in (case.rho, sigma))
    return quantities.outcome_divergence(povm, *states).times(1 / copies)


def _attained(worst: blocks.WorstCase, povm: Array, case: Case) -> Iterator[Comparison]:
    """The hardest state is in the half-space and attains the value that is reported."""
    mean = around(mean_of(worst.witness, case.effect), noise(case.dimension) * case.scale)
    yield at_most("the threshold, and the worst state's mean", around(case.threshold), mean)
    direct = _per_copy(povm, case, worst.witness, worst.copies)
    yield equal("the worst case, and its state's divergence", _searched(worst.value, case), direct)


@claim(
    statement="K_inf <= V_2 <= K^(2) <= D_inf: measuring F twice guarantees K_inf a copy, and the "
    "envelope, which is K_inf at one copy, grows with the block but stays below D_inf.",
    source="arXiv:2609.40339, Remark 6",
    control=Control("The envelope stays at K_inf.", ceiling=quantities.k_inf),
    strategy=instances(st.integers(2, 3), edges=False),
    draws=10,
    max_dimension=4,
)
def block_chain(
    case: Case, ceiling: Callable[[Case], Estimate] = quantities.d_inf
) -> Iterator[Comparison]:
    if not is_finite(case):
        return
    k_inf = quantities.k_inf(case)
    product = basis_effects(tensor_power(qk.k_inf(*case.problem).basis, 2))
    guaranteed = _searched(blocks.worst_case(product, *case.problem, copies=2).value, case)
    yield equal("the worst case of measuring F twice, and K_inf", guaranteed, k_inf)
    smaller = guaranteed
    for copies in (1, 2, 4) if case.dimension == 2 else (1, 2):
        envelope = _searched(blocks.block_envelope(*case.problem, copies=copies).value, case)
        relation = equal if copies == 1 else at_most
        yield relation(f"the term before K^({copies}), and K^({copies})", smaller, envelope)
        smaller = envelope
    yield at_most("the last envelope, and the end of the chain", smaller, ceiling(case))


@claim(
    statement="On average over the orbit, whose mean is the witness, no n-copy POVM gets more than "
    "K_inf a copy. So V_n = K_inf.",
    source="docs/many-copies.md",
    control=Control("Nor does any against the witness itself.", on_orbit=False),
    strategy=instances(st.integers(2, 3)),
    draws=30,
    max_dimension=8,
)
def orbit_inequality(case: Case, on_orbit: bool = True) -> Iterator[Comparison]:
    if not is_finite(case):
        return
    rng, orbit, result = case.rng(), blocks.orbit(*case.problem), qk.k_inf(*case.problem)
    k_inf, tolerance = quantities.from_half_space(result, case), noise(case.dimension)
    means = [mean_of(state, case.effect) for state in orbit.at(rng.normal(size=3))]
    least = around(min(means), 2 * tolerance * case.scale)
    yield at_most("the threshold, and a mean on the orbit", around(case.threshold), least)
    capped = quantities.measured_relative_entropy(case.rho, orbit.witness)
    yield equal("D_M against the orbit's mean, and K_inf", capped, k_inf)
    copies = int(rng.integers(2, 4)) if case.dimension == 2 else 2
    pair = (tensor_power(state, copies) for state in (case.rho, result.witness))
    size = case.dimension**copies
    for name, povm in {
        "a random POVM": random_povm(rng, size, size + 1),
        "the best basis against the witness": qk.measured_relative_entropy(*pair).measurement,
    }.items():
        rate = _per_copy(povm, case, result.witness, copies)
        if on_orbit:
            # The chances of rare outcomes are as uncertain on the orbit as at its mean.
            if not rate.upper - rate.lower < _SEARCH_ERROR:
                continue
            rate = _searched(orbit.average(povm, copies), case)
        yield at_most(f"{name} on {copies} copies, and K_inf", rate, k_inf)


@claim(
    statement="On the built-in instance, a state of the half-space mimics rho exactly in the basis "
    "tilted by pi/4, so that measurement guarantees nothing.",
    source="arXiv:2609.40339, Section VIII",
    control=Control("So does one in the basis tilted by pi/8.", angle=np.pi / 8),
)
def tilted_measurement(case: Case, angle: float = np.pi / 4) -> Iterator[Comparison]:
    cosine, sine = np.cos(angle / 2), np.sin(angle / 2)
    povm = basis_effects(np.array([[cosine, -sine], [sine, cosine]]))
    worst = blocks.worst_case(povm, *case.problem, copies=1)
    yield from _attained(worst, povm, case)
    yield vanishes("the worst case", worst.value, _SEARCH_ERROR)
    best_arm = quantities.outcome_divergence(povm, case.rho, case.sigma)
    yield equal("the divergence from the best arm", best_arm, around(0))


@claim(
    statement="On the built-in instance, a two-copy basis beats K_inf on the slice y = 0, yet a "
    "state off the slice holds it below K_inf.",
    source="arXiv:2609.40339, Section VII",
    control=Control("A state of the slice holds it below K_inf.", stay_on_slice=True),
)
def slice_trap(case: Case, stay_on_slice: bool = False) -> Iterator[Comparison]:
    best = blocks.max_min_search(*case.problem, copies=2, fixed=[(_PAULI_Y, 0.0)], starts=3)
    k_inf = quantities.k_inf(case)
    yield below("K_inf, and the worst case on the slice", k_inf, _searched(best.value, case))
    worst = best if stay_on_slice else blocks.worst_case(best.measurement, *case.problem, copies=2)
    yield from _attained(worst, best.measurement, case)
    yield below("the worst case of all, and K_inf", _searched(worst.value, case), k_inf)
