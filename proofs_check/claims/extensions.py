"""The collapse at other Rényi orders and under several constraints, and where each ends."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar

import quantumkinf as qk
from proofs_check import quantities
from proofs_check.cases import BUILT_IN_CASE, Case, mean_of
from proofs_check.definition import Control, claim
from proofs_check.ensembles import gaussian, hermitian
from proofs_check.estimates import Comparison, Estimate, around, at_most, below, equal, is_true
from proofs_check.strategies import instances
from proofs_check.witnesses import other_states
from quantumkinf.base.linear_algebra import Array, random_state

_SOURCE = "docs/extensions.md"
#: Thresholds closer than this share of ‖F‖ to the mean or the top are left out.
_INTERIOR = 1e-3
#: States are mixed with this share of I/d. Below order 1 a divergence has no bounded derivative in
#: an eigenvalue at zero, so round-off there would need a tolerance of its own.
_MIXED = 1e-4
#: What round-off and the solvers' widths can then explain, in nats.
_ERROR = 1e-8


def _mixed(state: Array) -> Array:
    return (1 - _MIXED) * state + _MIXED * np.eye(len(state)) / len(state)


def _estimate(found: qk.Bracket) -> Estimate:
    return Estimate(found.value, found.lower, found.upper).widened(_ERROR)


@claim(
    statement="From order 1/2 on, the least measured Renyi divergence over the half-space is the "
    "classical one, and the witness of that order attains it.",
    source=_SOURCE,
    control=Control("So does the witness of order 1.", witness_order=1.0),
    strategy=instances(st.integers(2, 4), edges=False),
    draws=40,
    max_dimension=16,
)
def renyi_collapse(case: Case, witness_order: float | None = None) -> Iterator[Comparison]:
    if not case.is_interior(_INTERIOR):
        return
    rho, others = _mixed(case.rho), list(other_states(case))
    for alpha in 0.5, case.rng().uniform(0.55, 1), 2.0, 1 / case.rng().uniform(0.05, 1):
        classical = _estimate(qk.k_inf(rho, case.effect, case.threshold, alpha=alpha))
        found = qk.k_inf(rho, case.effect, case.threshold, alpha=witness_order or alpha)
        reached = around(mean_of(found.witness, case.effect), _ERROR * case.scale)
        yield at_most("the threshold, and the witness's mean", around(case.threshold), reached)
        attained = _estimate(qk.renyi_divergence(rho, found.witness, alpha))
        yield equal(f"order {alpha:.3g} at the witness, and classically", attained, classical)
        # Mixing lowers the mean, and so the bound, by an amount that is known exactly.
        other = _mixed(others[1])
        bound = _estimate(qk.k_inf(rho, case.effect, mean_of(other, case.effect), alpha=alpha))
        elsewhere = _estimate(qk.renyi_divergence(rho, other, alpha))
        yield at_most(f"order {alpha:.3g} classically, and at another state", bound, elsewhere)


@claim(
    statement="Below order 1/2, k_inf raises exactly when the least measured Renyi divergence is "
    "above the classical one.",
    source=_SOURCE,
    control=Control("The two are equal at every order.", always_collapses=True),
    examples=[(0.9, 0.2), (0.9, 0.4)],
    strategy=st.tuples(st.floats(0.1, 0.99), st.floats(0.05, 0.49)),
    draws=10,
)
def renyi_collapse_fails(
    case: tuple[float, float], always_collapses: bool = False
) -> Iterator[Comparison]:
    """For ρ = (I + xX)/2. By symmetry and convexity, the closest state is real and has mean μ."""
    (coherence, alpha), (_, effect, threshold) = case, BUILT_IN_CASE.problem
    rho = np.array([[1, coherence], [coherence, 1]]) / 2

    def measured(share: float) -> float:
        entry = share * np.sqrt(threshold * (1 - threshold))
        return float(qk.renyi_divergence(rho, [[threshold, entry], [entry, 1 - threshold]], alpha))

    search = minimize_scalar(measured, bounds=(0, 1 - _MIXED), options={"xatol": 1e-6})
    least = around(min(search.fun, measured(1)), _ERROR)
    try:
        classical, collapses = qk.k_inf(rho, effect, threshold, alpha=alpha).value, True
    except qk.CollapseError as error:
        classical, collapses = error.classical, always_collapses
    # The two differ by the square of the distance from the order at which the collapse ends.
    factor = np.sinh((1 / alpha - 1) * alpha * np.log(19) / 2) / np.sinh(alpha * np.log(19) / 2)
    if abs(coherence * factor / (1 / alpha - 1) - 1) < 0.02:
        return
    if collapses:
        yield equal("the least measured divergence, and the classical", least, around(classical))
    else:
        yield below("the classical divergence, and the least measured", around(classical), least)


@claim(
    statement="Under several constraints, commuting or not, the least D_M is k_inf. Its witness "
    "meets them and attains it, and its measurement gets at least that against other such states.",
    source=_SOURCE,
    control=Control("The same is true of d_inf.", solve=qk.d_inf),
    strategy=instances(st.integers(2, 4), edges=False),
    draws=40,
    max_dimension=16,
)
def constrained_collapse(case: Case, solve: Callable[..., Any] = qk.k_inf) -> Iterator[Comparison]:
    if not case.is_interior(_INTERIOR):
        return
    rng, dimension, rho = case.rng(), case.dimension, _mixed(case.rho)
    # A state of full rank, well inside the half-space, keeps the set from being empty.
    top = np.linalg.eigh(case.effect)[1][:, -1]
    share = case.room / (4 * case.scale)
    inside = share * random_state(rng, dimension) / 2 + share * np.eye(dimension) / (2 * dimension)
    inside = inside + (1 - share) * np.outer(top, top.conj())
    observables = hermitian(gaussian(rng, 3, dimension, dimension))
    pairs = [(observable, mean_of(inside, observable)) for observable in observables]
    further = {"fixed": pairs[:1], "at_least": pairs[1:2], "at_most": pairs[2:]}
    found = solve(rho, case.effect, case.threshold, **further)

    signed = [(case.effect, case.threshold), *pairs[:2], *((-f, -mu) for f, mu in pairs[::2])]
    for observable, value in signed:
        reached = around(mean_of(found.witness, observable), _ERROR * np.linalg.norm(observable))
        yield at_most("a constraint's value, and the witness's mean", around(value), reached)
    attained = quantities.measured_relative_entropy(rho, found.witness)
    yield equal("D_M against the witness, and the value", attained, _estimate(found))
    if solve is qk.k_inf:
        for weight in 1, 0.01:
            other = weight * inside + (1 - weight) * found.witness
            got = quantities.outcome_divergence(found.measurement, rho, other)
            yield at_most("the value, and the measurement elsewhere", _estimate(found), got)


@claim(
    statement="With the further constraint <X> <= 0.28 on the built-in instance, measuring pairs "
    "has a better rate than any measurement of single copies.",
    source=_SOURCE,
    control=Control("The same measurement is valid without that constraint.", most_x=1.0),
    examples=[0],
    strategy=st.integers(0, 2**32),
    draws=10,
)
def pairs_beat_single_copies(seed: int, most_x: float = 0.28) -> Iterator[Comparison]:
    """A W > 0 with Tr Wσ⊗σ ≤ 1 on the set gives the rate ½ Tr ρ⊗ρ ln W, by Markov's inequality."""
    x, y, z = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
    first, second, vector = z - 0.9 * np.eye(2), 0.28 * np.eye(2) - x, [0.403, 1.758]
    terms = [
        (first, np.array([[3.61, 9.83], [9.83, 48.16]])),
        (second, np.outer(vector, vector)),
        (first, 11.6 * second),
    ]
    test = np.eye(4) - sum(np.kron(a, b) + np.kron(b, a) for a, b in terms) / 2
    values, basis = np.linalg.eigh(test)
    yield is_true("W is positive", values[0] > 0)
    rate = quantities.populations(np.kron(BUILT_IN_CASE.rho, BUILT_IN_CASE.rho), basis)
    single = _estimate(qk.k_inf(*BUILT_IN_CASE.problem, at_most=[(x, most_x)]))
    yield below(
        "the rate of single copies, and of pairs", single, around(rate @ np.log(values) / 2)
    )
    rng = np.random.default_rng(seed)
    for _ in range(20):
        height, angle = 0.9 + 0.1 * rng.random() ** 4, rng.uniform(0, 2 * np.pi)
        across = np.sqrt(1 - height**2) * np.array([np.cos(angle), np.sin(angle)])
        sigma = (np.eye(2) + min(across[0], most_x) * x + across[1] * y + height * z) / 2
        mean = around(mean_of(np.kron(sigma, sigma), test), _ERROR)
        yield at_most("the mean of W on a state of the set, and 1", mean, around(1))
