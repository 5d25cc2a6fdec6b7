"""The Rényi divergences, against their definitions in mpmath, closed forms and a search."""

from math import inf, log

import mpmath
import numpy as np
import pytest
from scipy.optimize import minimize_scalar

import quantumkinf as qk
from tests.problems import RUNNING, rotated, state, unitary

KINDS = "measured", "sandwiched", "petz"
ORDERS = 0, 1e-3, 0.3, 0.5, 0.6, 1 - 1e-10, 1, 1 + 1e-10, 2, 7, 1e4, inf
PAIR = RUNNING[0], np.diag([0.95, 0.05])


def classical(p, q, alpha):
    with mpmath.workdps(40):
        alpha = mpmath.mpf({0: 1e-20, 1: "1.00000000000000000001", inf: 1e20}.get(alpha, alpha))
        total = mpmath.fsum(p)
        terms = [
            (x / total) ** alpha * mpmath.mpf(y) ** (1 - alpha)
            for x, y in zip(p, q, strict=True)
            if x > 0 and y > 0
        ]
        return float(mpmath.log(sum(terms)) / (alpha - 1))


def by_definition(first, second, alpha, kind):
    """From the factors of the two states, so that their ranks are exact."""

    def spectrum(matrix, rank):
        values, vectors = mpmath.eigh(matrix)
        return [(values[i], vectors[:, i]) for i in range(len(values) - rank, len(values))]

    def power(factor, exponent):
        matrix = (
            mpmath.matrix(factor)
            * mpmath.matrix(factor).H
            / mpmath.mnorm(mpmath.matrix(factor), "f") ** 2
        )
        return sum(x**exponent * v * v.H for x, v in spectrum(matrix, factor.shape[1]))

    with mpmath.workdps(40 + int(4 / alpha)):
        alpha = mpmath.mpf(alpha)
        if kind == "petz":
            product = power(first, alpha) * power(second, 1 - alpha)
            trace = sum(product[i, i] for i in range(len(first))).real
        else:
            outer = power(second, (1 - alpha) / (2 * alpha))
            rank = min(first.shape[1], second.shape[1])
            trace = sum(x**alpha for x, _ in spectrum(outer * power(first, 1) * outer, rank))
        return float(mpmath.log(trace) / (alpha - 1))


@pytest.mark.parametrize(
    ("alpha", "expected"),
    # From a separate prototype. QICS agrees to 3e-8.
    [(0.25, 0.262022029392), (0.75, 0.786066088175), (2, 1.803878716040), (5, 2.194489444492)],
)
def test_reference_values(alpha, expected):
    assert qk.renyi_divergence(*PAIR, alpha).value == pytest.approx(expected, abs=1e-11)


@pytest.mark.parametrize("kind", KINDS[1:])
@pytest.mark.parametrize("alpha", [0.005, 0.05, 0.3, 0.5, 0.9, 1 + 1e-9, 3, 200])
@pytest.mark.parametrize("ranks", [(4, 4), (2, 4), (4, 3), (1, 2)])
def test_closed_forms_are_the_definitions(kind, alpha, ranks):
    rng = np.random.default_rng(ranks)
    factors = [rng.normal(size=(4, rank, 2)) @ [1, 1j] for rank in ranks]
    rho, sigma = (a @ a.conj().T / np.vdot(a, a).real for a in factors)
    expected = inf if alpha > 1 and ranks[1] < 4 else by_definition(*factors, alpha, kind)
    assert qk.renyi_divergence(rho, sigma, alpha, kind).value == pytest.approx(expected, abs=1e-11)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("alpha", ORDERS)
def test_commuting_states_in_any_basis_are_classical(kind, alpha):
    basis = unitary(np.random.default_rng(0), 4)
    p, q = np.array([0.7, 0.2, 0.1, 0]), np.array([0.05, 0.35, 0.6, 0])
    for first, second in (p, q), (p, p), (p, np.array([0.2, 0.3, 0.1, 0.4])):
        rho, sigma = ((basis * law) @ basis.conj().T for law in (first, second))
        found = qk.renyi_divergence(rho, sigma, alpha, kind)
        assert found.value == pytest.approx(classical(first, second, alpha), abs=1e-11)
        assert found.upper - found.lower < 1e-9


@pytest.mark.parametrize("alpha", [0.1, 0.45, 0.5, 0.52, 0.8, 3, 100, inf])
@pytest.mark.parametrize("rho", [PAIR[0], np.outer([0.6, 0.8], [0.6, 0.8])])
def test_a_qubit_against_a_search_over_angles(alpha, rho):
    def loss(angle):
        basis = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        p, q = (np.diag(basis @ matrix @ basis.T) for matrix in (rho, PAIR[1]))
        return -classical(p * (p > 1e-16), q, alpha)

    angles = [*np.linspace(0, np.pi / 2, 40), np.arctan2(0.8, 0.6)]
    best = min(angles, key=loss)
    search = minimize_scalar(loss, bounds=(best - 0.05, best + 0.05), options={"xatol": 1e-9})
    expected = -min(search.fun, loss(best))
    assert qk.renyi_divergence(rho, PAIR[1], alpha).value == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("ranks", [(5, 5), (1, 5), (3, 5), (5, 2), (2, 3)])
def test_the_measurement_attains_a_value_that_grows_with_the_order(ranks):
    rng = np.random.default_rng(ranks)
    rho, sigma = (state(rng, 5, rank) for rank in ranks)
    earlier = 0
    for alpha in ORDERS:
        found = qk.renyi_divergence(rho, sigma, alpha)
        assert earlier - 1e-9 <= found.lower <= found.value <= found.upper <= found.lower + 1e-9
        assert (
            found.value <= qk.renyi_divergence(rho, sigma, alpha, "petz").value * (1 + 1e-9) + 1e-9
        )
        p, q = (qk.outcome_law(found.measurement, matrix) for matrix in (rho, sigma))
        if found.value < 1e3:
            attained = classical(p * (p > 1e-15), q * (q > 1e-15), alpha)
            assert attained == pytest.approx(found.value, abs=1e-7)
        earlier = min(found.value, 1e3)


@pytest.mark.parametrize("rank", [1, 3, 8])
def test_the_orders_that_have_other_formulas(rank):
    rng = np.random.default_rng(rank)
    rho, q = state(rng, 8, rank), rng.dirichlet(np.ones(8))
    sigma = np.diag(q)

    def value(alpha, kind="measured"):
        return qk.renyi_divergence(rho, sigma, alpha, kind).value

    # At order 2 the variational formula is quadratic, and a Lyapunov equation solves it.
    assert value(2) == pytest.approx(log(np.sum(2 * abs(rho) ** 2 / np.add.outer(q, q))), abs=1e-11)
    assert value(1) == pytest.approx(qk.measured_relative_entropy(rho, sigma).value, abs=1e-11)
    for kind in KINDS[1:]:
        assert value(1, kind) == pytest.approx(qk.relative_entropy(rho, sigma), abs=1e-12)
    largest = log(np.linalg.eigvalsh(rho / np.sqrt(np.outer(q, q)))[-1])
    assert [value(inf), value(inf, "sandwiched")] == pytest.approx([largest] * 2, abs=1e-12)
    assert value(0.5) == pytest.approx(value(0.5, "sandwiched"), abs=1e-12)
    # For generic states Q tends to the sum of σ's largest eigenvalues, as many as ρ's rank.
    assert value(0, "sandwiched") == pytest.approx(-log(np.sort(q)[-rank:].sum()), abs=1e-12)
    assert value(1e-12, "sandwiched") == pytest.approx(value(0, "sandwiched"), abs=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_supports(kind):
    up, down = unitary(np.random.default_rng(2), 3).T[:2]
    for alpha in ORDERS:
        assert qk.renyi_divergence(up, down, alpha, kind).value == inf
        assert qk.renyi_divergence(up, up, alpha, kind).value < 1e-12
        expected = inf if alpha >= 1 else alpha / (1 - alpha) * log(3)
        assert qk.renyi_divergence(np.eye(3) / 3, up, alpha, kind).value == pytest.approx(expected)


@pytest.mark.parametrize("kind", KINDS)
def test_eigenvalues_that_run_into_round_off(kind):
    rng = np.random.default_rng(3)
    spectrum = 10.0 ** -np.arange(0, 24, 4)
    basis, rho = unitary(rng, 6), state(rng, 6)
    exact = qk.Spectrum(spectrum / spectrum.sum(), basis)
    dense = (basis * exact.eigenvalues) @ basis.conj().T
    for alpha in 0.9, 2:
        with pytest.warns(qk.UndeterminedWarning, match="Spectrum"):
            found = qk.renyi_divergence(rho, dense, alpha, kind)
        assert found.lower <= qk.renyi_divergence(rho, exact, alpha, kind).value <= found.upper


def test_stacks_and_refusals():
    rng = np.random.default_rng(4)
    states = np.array([rotated(rng, [0.2, 0.3, 0.5]) for _ in range(3)])
    found = qk.renyi_divergence(states[:, None], states, 3)
    assert found.basis.shape == (3, 3, 3, 3) and found.to_json()
    assert found.value[2, 1] == pytest.approx(qk.renyi_divergence(states[2], states[1], 3).value)
    assert not hasattr(qk.renyi_divergence(*PAIR, 2, "petz"), "measurement")
    for arguments, message in ((-1,), "alpha"), ((np.nan,), "alpha"), ((2, "geometric"), "kind"):
        with pytest.raises(qk.InputError, match=message):
            qk.renyi_divergence(*PAIR, *arguments)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("alpha", [0.1, 0.7, 3])
def test_single_precision_keeps_the_rank(kind, alpha):
    rng = np.random.default_rng(5)
    rho, sigma = state(rng, 4, 2), rotated(rng, [0.1, 0.2, 0.3, 0.4])
    found = qk.renyi_divergence(rho.astype(np.complex64), sigma.astype(np.complex64), alpha, kind)
    assert found.value == pytest.approx(
        qk.renyi_divergence(rho, sigma, alpha, kind).value, abs=1e-5
    )
