"""Quantum memory does not lower the regret: the orbit inequality for policies, and the floors."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from math import log

import numpy as np
from hypothesis import strategies as st

import quantumkinf as qk
from proofs_check import quantities, transcripts
from proofs_check.cases import BUILT_IN_CASE, Case
from proofs_check.definition import Control, Evidence, claim
from proofs_check.estimates import Comparison, Estimate, around, at_most, equal
from proofs_check.joint_tests import least_error
from proofs_check.strategies import instances
from proofs_check.transcripts import Parameters, Round, Transcripts, enumerate_transcripts
from quantumkinf.base.linear_algebra import Array
from quantumkinf.blocks.tensor_powers import tensor_power
from quantumkinf.divergences.umegaki import kl_terms

_SOURCE = "docs/memory.md"
_SMALL_INSTANCES = instances(st.integers(2, 3), edges=False)
#: Thresholds closer than this share of ‖F‖ to the mean or the top are left out: the orbit then
#: turns too fast to integrate, or a sequential test runs too long to enumerate.
_INTERIOR = 0.02
#: Orbits that turn faster than this, in radians for each unit of t, are left out too.
_FASTEST = 3.0
#: The relative error that is allowed for the floors, and for the sums that they are compared with.
_FLOOR_ERROR = 1e-8


def _density(times: Array) -> Array:
    return 1 / (np.cosh(np.pi * times) + 1)


def _slow_density(times: Array) -> Array:
    return 1 / np.cosh(np.pi * times / 2)


def _quadrature(density: Callable[[Array], Array], last: float, step: float) -> tuple[Array, Array]:
    """The trapezoid rule for a density on |t| ≤ `last`. Every second node is a rule too."""
    half = 2 * int(np.ceil(last / step / 2))
    times = step * np.arange(-half, half + 1)
    return times, density(times) / density(times).sum()


def _mixture(states: Array, weights: Array, copies: int) -> Array:
    return np.tensordot(weights, [tensor_power(state, copies) for state in states], 1)


@claim(
    statement="For every policy with quantum memory and a random number N of pulls, the "
    "divergence, averaged over the orbit with the density beta, is at most E[N] K_inf.",
    source=f"{_SOURCE}, Theorem 1",
    evidence=Evidence.ENUMERATION,
    control=Control("The bound holds against the witness alone.", averaged_first=True),
    further_controls=[
        Control("It holds against the orbit's state at t = 0 alone.", width=0.0),
        Control("It holds with beta 20% narrower.", width=0.8),
        Control("It holds with beta 25% wider.", width=1.25),
    ],
    strategy=_SMALL_INSTANCES,
    draws=15,
    max_dimension=4,
)
def memory_orbit_inequality(
    case: Case, width: float = 1.0, averaged_first: bool = False
) -> Iterator[Comparison]:
    if not case.is_interior(_INTERIOR):
        return
    orbit, k_inf, rng = qk.orbit(*case.problem), quantities.k_inf(case), case.rng()
    if np.ptp(orbit.frequencies) > _FASTEST:
        return

    def alternatives(times: Array) -> Array:
        return np.array([orbit.witness] * len(times)) if averaged_first else orbit.at(width * times)

    times, weights = _quadrature(_density, last=8, step=0.08)
    states, dimension = alternatives(times), case.dimension

    def rate(policy: list[Round]) -> Estimate:
        """Its error is estimated from the rule with every second node."""
        (law,), others, (pulls,) = enumerate_transcripts(policy, case.rho, states, case.sigma)
        divergences = kl_terms(law, others[:, 0] + quantities.noise(dimension)).sum(-1) / pulls
        fine, coarse = weights @ divergences, 2 * weights[::2] @ divergences[::2]
        return around(fine, 3 * abs(fine - coarse) + 1e-9)

    spectral = transcripts.in_one_basis(orbit.basis, Parameters(rng), 2)
    yield equal("measuring F, per pull, and K_inf", rate(spectral), k_inf)
    for copies in range(1, 4 if dimension == 2 else 3):
        blocks = tensor_power(case.rho, copies), _mixture(states, weights, copies)
        basis = qk.measured_relative_entropy(*blocks).basis
        policy = transcripts.in_one_block(basis, dimension, copies)
        yield at_most(f"the best {copies}-copy measurement, and K_inf", rate(policy), k_inf)

    def make(parameters: Parameters) -> list[Round]:
        return transcripts.keeping_a_memory(parameters, dimension, 2)

    yield at_most("a random policy with memory, and K_inf", rate(make(Parameters(rng))), k_inf)
    if dimension == 2 and width == 1 and not averaged_first:
        few_times, few_weights = _quadrature(_density, last=1.6, step=0.8)
        few_states = alternatives(few_times)

        def play(policy: list[Round]) -> Transcripts:
            """With t as part of the transcript, the divergence is the average over t."""
            laws, others, pulls = enumerate_transcripts(policy, case.rho, few_states, case.sigma)
            shares = few_weights[:, None, None]
            return Transcripts(np.hstack([*shares * laws]), np.hstack([*shares * others]), pulls)

        best = transcripts.optimised(make, play, rng)
        yield at_most("an optimised policy with memory, and K_inf", rate(best), k_inf)


class _SequentialTest:
    """Wald's test of ρ against the threshold, with a measurement of two outcomes.

    Its effect is F, scaled to the range from 0 to 1, so an arm is a coin. The test stops once the
    log-likelihood ratio reaches `level`, and gives up after `longest` copies.
    """

    level, longest = 20.0, 400

    def __init__(self, case: Case) -> None:
        low, high = np.linalg.eigvalsh(case.effect)[[0, -1]]
        self.width, self.threshold = high - low, (case.threshold - low) / (high - low)
        self.bias = max(self.threshold - case.gap / self.width, 0.0)

    def outcomes(self, biases: Array) -> tuple[Array, Array, Array]:
        """For each coin, the chances of stopping and of giving up, and the mean copies used."""
        tested = max(self.bias, 0.01 * self.threshold)
        gains = log(tested / self.threshold), log((1 - tested) / (1 - self.threshold))
        alive, coins = np.zeros((len(biases), self.longest + 1)), biases[:, None]
        alive[:, 0], ones = 1, np.arange(self.longest + 1)
        stopped, copies = np.zeros((2, len(biases)))
        for count in range(1, self.longest + 1):
            copies += alive.sum(-1)
            alive = (1 - coins) * alive + coins * np.roll(alive, 1, -1)
            ends = ones * gains[0] + (count - ones) * gains[1] >= self.level
            stopped += alive @ ends
            alive *= ~ends
        return stopped, alive.sum(-1), copies


@claim(
    statement="A policy whose regret is at most B wherever the arm is best pulls it at least "
    "pull_floor times on average.",
    source=_SOURCE,
    evidence=Evidence.ENUMERATION,
    control=Control("It pulls it at least ln T / K_inf times.", asymptotic=True),
    strategy=instances(edges=False),
    draws=20,
)
def pull_floor(case: Case, asymptotic: bool = False) -> Iterator[Comparison]:
    """The policy pulls the arm until the test stops, or for ever. The other arm's mean is μ."""
    if not case.is_interior(_INTERIOR):
        return
    test, horizon = _SequentialTest(case), 1e12
    leads = (1 - test.threshold) * np.append(0, np.geomspace(1e-3, 1, 40))
    stopped, given_up, copies = test.outcomes(np.append(test.bias, test.threshold + leads))
    # A better coin stops less often, which bounds the regret between any two of these leads.
    budget = horizon * test.width * (leads[1:] * stopped[1:-1]).max()
    pulls = copies[0] + (horizon - test.longest) * given_up[0]
    floor = qk.pull_floor(*case.problem, horizon, max(budget, 1e-9))
    if asymptotic:
        floor = log(horizon) / qk.k_inf(*case.problem).value
    yield at_most(
        "the floor, and the mean pulls", around(floor, _FLOOR_ERROR * floor), around(pulls)
    )


@claim(
    statement="A sequential test with errors epsilon and b uses at least "
    "kl(1 - epsilon, b) / K_inf copies on average.",
    source=_SOURCE,
    evidence=Evidence.ENUMERATION,
    control=Control("It uses at least 10% more.", factor=1.1),
    strategy=instances(edges=False),
    draws=20,
)
def sequential_floor(case: Case, factor: float = 1.0) -> Iterator[Comparison]:
    if not case.is_interior(_INTERIOR):
        return
    test = _SequentialTest(case)
    stopped, given_up, copies = test.outcomes(np.array([test.bias, test.threshold]))
    if stopped[0] > 0.01:
        errors = max(stopped[1], 1e-300), max(given_up[0], 1e-300)
        floor = factor * qk.sequential_floor(*case.problem, *errors)
        used = around(copies[0])
        yield at_most("the floor, and the mean copies", around(floor, _FLOOR_ERROR * floor), used)


@claim(
    statement="No joint test on n copies has a type-II error below error_floor, even against one "
    "mixture of the orbit's states.",
    source=f"{_SOURCE}, Theorem 2",
    evidence=Evidence.ENUMERATION,
    control=Control("Nor against the orbit's state at t = 0 alone.", width=0.0),
    examples=[BUILT_IN_CASE, replace(BUILT_IN_CASE, threshold=0.8)],
    strategy=_SMALL_INSTANCES,
    draws=20,
    max_dimension=4,
)
def error_floor(case: Case, width: float = 1.0) -> Iterator[Comparison]:
    if not case.is_interior(_INTERIOR):
        return
    orbit = qk.orbit(*case.problem)
    if np.ptp(orbit.frequencies) > _FASTEST:
        return
    times, weights = _quadrature(_slow_density, last=16, step=0.16)
    for copies in 1, 4 if case.dimension == 2 else 2:
        blocks = tensor_power(case.rho, copies), _mixture(orbit.at(width * times), weights, copies)
        for epsilon in 0.05, 0.5:
            floor = qk.error_floor(*case.problem, copies, epsilon)
            least = around(least_error(*blocks, epsilon), _FLOOR_ERROR)
            yield at_most(
                f"the floor, and the least error on {copies} copies", around(floor), least
            )
