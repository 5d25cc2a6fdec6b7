"""The key step of each converse: how much a whole transcript can tell ρ from σ, per pull of ρ."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from hypothesis import strategies as st

import quantumkinf as qk
from proofs_check import quantities, transcripts
from proofs_check.cases import BUILT_IN_CASE, Case
from proofs_check.definition import Control, Evidence, claim
from proofs_check.estimates import Comparison, Estimate, at_most, equal
from proofs_check.quantities import is_finite, noise
from proofs_check.strategies import instances
from proofs_check.transcripts import Family, Parameters, Round, Transcripts, enumerate_transcripts
from quantumkinf.base.linear_algebra import Array
from quantumkinf.blocks.tensor_powers import tensor_power

_SMALL_INSTANCES = instances(st.integers(2, 3))
#: The number of transcripts grows as a power of the dimension.
_MAX_DIMENSION = 8


class _HypothesisTest:
    """Telling ρ from an alternative in a few pulls, with the case's σ as a second arm."""

    def __init__(self, case: Case, alternative: Array) -> None:
        self.case, self.alternative, self.rng = case, alternative, case.rng()
        self.pulls = 3 if case.dimension <= 3 else 2

    def play(self, policy: list[Round]) -> Transcripts:
        return enumerate_transcripts(policy, self.case.rho, self.alternative, self.case.sigma)

    def rate(self, policy: list[Round]) -> Estimate:
        """The transcripts' divergence over E[N]."""
        (law,), (other,), (pulls,) = self.play(policy)
        tolerance = self.pulls * noise(self.case.dimension)
        return quantities.law_divergence(law, other, tolerance).times(1 / pulls)

    def members(self, family: Family) -> Iterator[tuple[str, list[Round]]]:
        """A random policy, which is far below every bound, and for qubits an optimised one."""
        yield "a random policy", family(Parameters(self.rng), self.case.dimension, self.pulls)
        if self.case.dimension == 2:
            best = transcripts.optimised(
                lambda parameters: family(parameters, 2, 2), self.play, self.rng
            )
            yield "an optimised policy", best

    def in_basis(self, basis: Array) -> list[Round]:
        return transcripts.in_one_basis(basis, Parameters(self.rng), self.pulls)

    def best_basis(self, copies: int) -> Array:
        blocks = (tensor_power(state, copies) for state in (self.case.rho, self.alternative))
        return qk.measured_relative_entropy(*blocks).basis

    def best_block(self, copies: int) -> tuple[str, list[Round]]:
        policy = transcripts.in_one_block(self.best_basis(copies), self.case.dimension, copies)
        return f"the best {copies}-copy measurement", policy


@claim(
    statement="If each copy is measured as it arrives, the transcripts' divergence against the "
    "witness is at most E[N] K_inf, with equality for the spectral measurement.",
    source="arXiv:2609.40339, Theorem 2",
    evidence=Evidence.ENUMERATION,
    control=Control("The bound holds if two copies are measured together.", copies=2),
    strategy=_SMALL_INSTANCES,
    draws=40,
    max_dimension=_MAX_DIMENSION,
)
def single_copy_converse(case: Case, copies: int = 1) -> Iterator[Comparison]:
    if not is_finite(case):
        return
    result = qk.k_inf(*case.problem)
    test, k_inf = _HypothesisTest(case, result.witness), quantities.from_half_space(result, case)
    yield equal("measuring F, per pull, and K_inf", test.rate(test.in_basis(result.basis)), k_inf)
    for name, policy in [
        test.best_block(copies),
        ("adaptive pulls in the solver's best basis", test.in_basis(test.best_basis(1))),
        *test.members(transcripts.measuring_at_once),
    ]:
        yield at_most(f"{name}, per pull, and K_inf", test.rate(policy), k_inf)


@claim(
    statement="The same bound holds if copies are stored, and each is measured alone later.",
    source="arXiv:2609.40339, Remark 3",
    evidence=Evidence.ENUMERATION,
    control=Control("It holds if stored copies interact.", family=transcripts.keeping_a_memory),
    # One optimisation in four ends at K_inf, so the control gets several.
    examples=[replace(BUILT_IN_CASE, seed=seed) for seed in range(3)],
    strategy=_SMALL_INSTANCES,
    draws=20,
    max_dimension=_MAX_DIMENSION,
)
def stored_copies_converse(
    case: Case, family: Family = transcripts.measuring_later
) -> Iterator[Comparison]:
    if not is_finite(case):
        return
    result = qk.k_inf(*case.problem)
    test, k_inf = _HypothesisTest(case, result.witness), quantities.from_half_space(result, case)
    for name, policy in test.members(family):
        yield at_most(f"{name}, per pull, and K_inf", test.rate(policy), k_inf)


@claim(
    statement="With a quantum memory, the transcripts' divergence is at most E[N] D(rho||sigma), "
    "which is E[N] D_inf at the closest state.",
    source="arXiv:2609.40339, Theorem 5",
    evidence=Evidence.ENUMERATION,
    control=Control(
        "It is at most E[N] D_M(rho||sigma).", divergence=quantities.measured_relative_entropy
    ),
    strategy=_SMALL_INSTANCES,
    draws=20,
    max_dimension=_MAX_DIMENSION,
)
def memory_converse(
    case: Case, divergence: Callable[[Array, Array], Estimate] = quantities.relative_entropy
) -> Iterator[Comparison]:
    if not is_finite(case):
        return
    test = _HypothesisTest(case, qk.d_inf(*case.problem).witness)
    ceiling = divergence(case.rho, test.alternative)
    for name, policy in [test.best_block(test.pulls), *test.members(transcripts.keeping_a_memory)]:
        yield at_most(f"{name}, per pull, and the divergence", test.rate(policy), ceiling)
