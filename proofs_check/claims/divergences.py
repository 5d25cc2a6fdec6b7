"""What D, D_M, K_inf and D_inf obey, whatever the states."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

import quantumkinf as qk
from proofs_check import quantities
from proofs_check.cases import Case
from proofs_check.definition import Control, claim
from proofs_check.ensembles import applied, random_channel, random_povm, random_unitary
from proofs_check.estimates import Comparison, at_most, below, equal, is_true
from proofs_check.quantities import measured_relative_entropy, relative_entropy
from proofs_check.strategies import instances
from quantumkinf.base.linear_algebra import Array

#: Gaps between divergences are quadratic in the commutator, so from this size on they stand far
#: above any bracket. Below it, only the bound by the coherence is checked.
CLEAR_COMMUTATOR = 0.03

_BETWEEN_STATES = {"D": relative_entropy, "D_M": measured_relative_entropy}
_FROM_HALF_SPACE = {"K_inf": quantities.k_inf, "D_inf": quantities.d_inf}


def _post_selected(kraus: Array, state: Array) -> Array:
    """The state, given that it passed a filter which nearly blocks the first level."""
    passed = applied(np.diag([0.1, *[1.0] * (len(state) - 1)])[None], state)
    return passed / np.trace(passed).real


@claim(
    statement="No channel raises D or D_M, and no POVM extracts more than D_M.",
    source="arXiv:2609.40339, Divergences",
    control=Control("Nor does post-selection raise them.", process=_post_selected),
    examples=[Case(np.array([np.diag([0.99, 0.01]), np.diag([0.999, 0.001])]), np.eye(2), 0.0)],
    strategy=instances(),
    draws=150,
)
def data_processing(
    case: Case, process: Callable[[Array, Array], Array] = applied
) -> Iterator[Comparison]:
    rng, size = case.rng(), case.dimension
    kraus = random_channel(rng, size, int(rng.integers(2, size + 2)), int(rng.integers(1, 4)))
    outputs = process(kraus, case.rho), process(kraus, case.sigma)
    before = {name: function(case.rho, case.sigma) for name, function in _BETWEEN_STATES.items()}
    for name, divergence in _BETWEEN_STATES.items():
        yield at_most(f"{name} after and before a channel", divergence(*outputs), before[name])
    povm = random_povm(rng, size, int(rng.integers(2, 3 * size)))
    extracted = quantities.outcome_divergence(povm, case.rho, case.sigma)
    yield at_most("a POVM's divergence, and D_M", extracted, before["D_M"])


@claim(
    statement="D_M <= D. Where D is finite, they are equal exactly for commuting states.",
    source="arXiv:2609.40339, Lemma 1",
    control=Control("D_M = D for all states.", coherence_counts=False),
    strategy=instances(),
    draws=250,
)
def measured_below_umegaki(case: Case, coherence_counts: bool = True) -> Iterator[Comparison]:
    rho, sigma = case.rho, case.sigma
    measured, umegaki = measured_relative_entropy(rho, sigma), relative_entropy(rho, sigma)
    if not quantities.is_undetermined(rho, sigma):
        agree = np.isinf(measured.value) == np.isinf(umegaki.value)
        yield is_true("both are finite or neither", agree)
    yield at_most("D_M and D", measured, umegaki)
    # Measuring σ's eigenspaces loses just the coherence, which is zero if the states commute.
    lost = quantities.coherence(rho, sigma).times(coherence_counts)
    yield at_most("D, and D_M plus the coherence", umegaki, measured + lost)
    if (
        quantities.commutator_size(rho, sigma) > CLEAR_COMMUTATOR
        and umegaki.upper - umegaki.lower < 1e-8
    ):
        yield below("D_M and D, for states that do not commute", measured, umegaki)


@claim(
    statement="One unitary applied to every matrix changes none of D, D_M, K_inf and D_inf.",
    source="arXiv:2609.40339, Divergences",
    control=Control("Nor does a unitary applied to rho alone.", turn_all=False),
    strategy=instances(),
    draws=100,
)
def unitary_invariance(case: Case, turn_all: bool = True) -> Iterator[Comparison]:
    unitary = random_unitary(case.rng(), case.dimension)[None]
    rho, sigma, effect = (applied(unitary, m) for m in (case.rho, case.sigma, case.effect))
    if not turn_all:
        sigma, effect = case.sigma, case.effect
    for name, divergence in _BETWEEN_STATES.items():
        yield equal(name, divergence(rho, sigma), divergence(case.rho, case.sigma))
    turned = replace(case, arms=np.stack([rho, sigma]), effect=effect)
    for name, distance in _FROM_HALF_SPACE.items():
        yield equal(name, distance(turned), distance(case))


@claim(
    statement="K_inf and D_inf are the same for (aF + b, a mu + b) as for (F, mu), if a > 0.",
    source="arXiv:2609.40339, Setting",
    control=Control("The same holds for a < 0.", sign=-1),
    strategy=instances(),
    draws=100,
)
def affine_invariance(case: Case, sign: int = 1) -> Iterator[Comparison]:
    rng = case.rng()
    stretch = sign * 10 ** rng.uniform(-9, 9)
    shift = stretch * case.scale * rng.normal() * 10 ** rng.uniform(-1, 2)
    effect = stretch * case.effect + shift * np.eye(case.dimension)
    moved = replace(case, effect=effect, threshold=stretch * case.threshold + shift)
    for name, distance in _FROM_HALF_SPACE.items():
        yield equal(name, distance(moved), distance(case))
    if quantities.is_finite(moved) and quantities.is_finite(case):
        witness = qk.k_inf(*moved.problem).witness
        capped = measured_relative_entropy(case.rho, witness)
        yield equal("D_M against the new witness, and K_inf", capped, quantities.k_inf(moved))
