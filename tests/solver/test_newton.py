"""The solver itself: powers, several constraints, and the same source compiled and uncompiled."""

import subprocess
import sys

import mpmath as mp
import numpy as np
import pytest
from pytest import approx
from scipy.linalg import fractional_matrix_power, logm
from scipy.optimize import minimize_scalar

from quantumkinf.base.linear_algebra import complex_gaussian
from quantumkinf.solver import iterate, newton, path
from quantumkinf.solver.derivatives import apply_hessian, divided_differences, hessian_at
from quantumkinf.solver.matrices import eigh
from quantumkinf.solver.quadratic import multiplier_step
from tests.problems import I2, RUNNING, X, Y, Z, rotated, state

BELL = np.outer([1, 0, 0, 1], [1, 0, 0, 1]) / 2


def posed(rho, weights, constraints=None, inequalities=None, power=0.0):
    spectrum, vectors = np.linalg.eigh(rho)
    spectrum = spectrum * (spectrum > 1e-15)
    stack = None if constraints is None else np.array([constraints])
    factor = vectors * np.sqrt(spectrum)
    return newton.Problem(
        factor[None], spectrum[None], np.array([weights], float), stack, inequalities, power
    )


def constrained(rho, *constraints):
    """Each constraint is an observable, its value, and whether that is only a least value."""
    identity = np.eye(len(rho))
    matrices = [observable - value * identity for observable, value, _ in constraints]
    return posed(rho, np.ones(len(rho)), matrices, [kind for *_, kind in constraints])


def random_problems():
    rng = np.random.default_rng(0)
    for dimension, rank in (2, 2), (3, 1), (5, 5), (9, 9), (9, 2):
        rho, weights = state(rng, dimension, rank), np.sort(rng.dirichlet(np.ones(dimension)))
        yield from (posed(rho, weights, power=power) for power in (0, -0.5, 0.5))
        inside = state(rng, dimension)
        observables = [rotated(rng, rng.normal(size=dimension)) for _ in range(3)]
        yield constrained(
            rho, *((F, np.vdot(F, inside).real, j) for j, F in enumerate(observables))
        )
        yield newton.half_space_problem(
            *posed(rho, weights)[:2], 9 * dimension * (weights - weights[0])[None]
        )
    yield posed(state(rng, 4).real, np.geomspace(1e-60, 1, 4))


@pytest.mark.parametrize("power", [0, -0.5, 0.5])
@pytest.mark.parametrize("spectrum", [[0.3, 1, 2, 5], [1, 1, 1, 2], [1, 1 + 1e-12, 2, 2 + 1e-7]])
def test_the_derivatives_against_finite_differences(spectrum, power):
    rng, x, barrier = np.random.default_rng(1), np.array(spectrum, float), 0.1
    rho, direction = state(rng, 4), rotated(rng, [1, -1, 0.5, 0])

    def objective(step):
        matrix = np.diag(x) + step * direction
        function = fractional_matrix_power(matrix, power) / power if power else logm(matrix)
        return np.vdot(rho, function).real + barrier * np.linalg.slogdet(matrix)[1]

    below, centre, above = map(objective, (-1e-3, 0, 1e-3))
    differences = divided_differences(x, power)
    slope = np.vdot(differences * rho + np.diag(barrier / x), direction).real
    product = apply_hessian(hessian_at(rho, x, differences, power, barrier), direction)
    assert slope == approx((above - below) / 2e-3, abs=1e-5)
    assert np.vdot(direction, product).real == approx((2 * centre - above - below) / 1e-6, rel=2e-5)


def test_jacobi_keeps_the_digits_of_tiny_entries():
    factor, scales = complex_gaussian(np.random.default_rng(0), 6, 12), 1e-7 ** np.arange(6)
    matrix = np.outer(scales, scales) * (factor @ factor.conj().T)
    matrix = matrix + matrix.conj().T
    with mp.workdps(150):
        values, vectors = mp.eigh(mp.matrix(matrix))
    eigenvalues, eigenvectors = eigh(matrix, True)
    assert np.allclose(eigenvalues, np.array(values.tolist(), float).ravel(), rtol=1e-12, atol=0)
    assert np.allclose(abs(eigenvectors), abs(np.array(vectors.tolist(), complex)), 1e-10, 0)


@pytest.mark.parametrize("seed", range(10))
def test_the_quadratic_program_meets_its_optimality_conditions(seed):
    rng = np.random.default_rng(seed)
    root, slope, inequalities = rng.normal(size=(5, 5)), rng.normal(size=5), np.arange(5) > 0
    matrix, start = root @ root.T, rng.normal(size=5).clip(0)
    step = multiplier_step(matrix, slope, start, inequalities)
    gradient, moved = slope + matrix @ step, start + step
    assert gradient[0] == approx(0, abs=1e-9)
    assert np.minimum(gradient, moved)[1:] == approx(0, abs=1e-9)


@pytest.mark.parametrize("order", [0.55, 0.75, 1, 2, 5, 100])
@pytest.mark.parametrize("rho", [RUNNING[0], np.outer([0.6, 0.8], [0.6, 0.8])])
def test_a_qubit_against_a_search_over_the_angle_of_measurement(rho, order):
    sigma = np.diag([0.05, 0.95])

    def divergence(angle):
        basis = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        p, q = (np.diag(basis @ matrix @ basis.T).clip(1e-300) for matrix in (rho, sigma))
        return p @ np.log(p / q) if order == 1 else np.log(q @ (p / q) ** order) / (order - 1)

    start = max(np.linspace(0, np.pi / 2, 200), key=divergence)
    bounds, options = (start - 0.01, start + 0.01), {"xatol": 1e-10}
    best = -minimize_scalar(lambda angle: -divergence(angle), bounds=bounds, options=options).fun
    found = newton.solve(posed(rho, np.diag(sigma), power=1 - 1 / order))
    assert [found.lower[0], found.upper[0]] == approx([best, best], abs=1e-10)


@pytest.mark.parametrize(
    ("problem", "value"),
    [
        (constrained(RUNNING[0], (Z, 0.5, False), (Y, 0.4, True)), 0.389492334458),
        (
            constrained(
                RUNNING[0], (Z, 0.5, False), (2 * Z, 1, False), (Y, 0.4, True), (X, -0.9, True)
            ),
            0.389492334458,
        ),
        (
            constrained(
                0.8 * BELL + 0.05 * np.eye(4),
                (np.kron(Z, I2), 0.3, False),
                (np.kron(X, I2) + np.kron(I2, Z), 0.9, True),
                (np.kron(Y, X), 0.2, True),
            ),
            0.328554895221,
        ),
    ],
    ids=["qubit", "with a dependent and an idle constraint", "two qubits"],
)
def test_several_constraints(problem, value):
    """The values come from a separate solver in the multipliers, and agree with QICS to 3e-8."""
    found = newton.solve(problem)
    assert [found.lower[0], found.upper[0]] == approx([value, value], abs=1e-10)
    assert found.slacks.min() > -1e-12


def test_a_nearly_pure_state_against_weights_of_twelve_digits():
    """The Lyapunov preconditioner alone takes tens of thousands of products here."""
    rng = np.random.default_rng(2)
    rho, weights = state(rng, 48, 1) + 3e-12 * np.eye(48), np.geomspace(1e-12, 1, 48)
    found = newton.solve(posed(rho / rho.trace(), weights / weights.sum()))
    assert found.width < 2e-10
    assert newton.SolverStatistics.of(found.work, ()).hessian_products < 5000


def test_compiled_and_uncompiled_agree_within_their_brackets(monkeypatch):
    newton.compile_solver()
    compiled = [newton.solve(problem) for problem in random_problems()]
    monkeypatch.setattr(newton._kernel, "for_work", lambda *_: newton._solve_each)
    for problem, fast in zip(random_problems(), compiled, strict=True):
        plain = newton.solve(problem)
        assert max(fast.width, plain.width) < 1e-10
        assert max(fast.lower, plain.lower) <= min(fast.upper, plain.upper) + 1e-13
        assert fast.basis.dtype == plain.basis.dtype


def test_a_few_small_problems_start_no_compiler():
    script = (
        "import sys, numpy as np, quantumkinf as qk\n"
        "qk.d_inf(np.eye(4) / 4, 'XX + ZI', np.linspace(0, 1, 20))\n"
        "qk.measured_relative_entropy([0.6, 0.8], np.diag([1, 1e-40]))\n"
        "assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_basis_that_has_drifted_from_unitary_does_not_block_the_line_search():
    """The drift raises the merit, so every step that removes it seems to go downhill."""
    rng = np.random.default_rng(5)
    problem = posed(state(rng, 8, 1), np.geomspace(1e-12, 1e-10, 8))
    single = iterate.SingleProblem(
        problem.factor[0], np.diag(problem.weights[0]), np.empty((0, 8, 8)), [], 0.0, False
    )
    penalty = iterate.Penalty(np.empty(0), np.empty((0, 0)))
    frame = iterate.frame_of(single, newton.solve(problem).basis[0] * (1 + 1e-14))
    point = iterate.best_in_frame(single, frame, 1e-14, penalty)
    step = np.zeros((8, 8), complex)
    step[0, -1] = step[-1, 0] = 0.07 * np.log(point.eigenvalues[-1] / point.eigenvalues[0])
    moved, trials, _ = path._line_search(single, point, step, 1e-14, penalty)
    assert trials == path._MAX_TRIALS
    assert np.linalg.norm(moved.frame.basis, axis=0) == approx(1, abs=2e-15)


def test_a_matrix_on_which_lapack_fails_takes_jacobis_method(monkeypatch):
    matrix = state(np.random.default_rng(0), 8)
    expected = np.linalg.eigvalsh(matrix)

    def fail(_):
        raise np.linalg.LinAlgError

    monkeypatch.setattr(np.linalg, "eigh", fail)
    assert eigh(matrix, False)[0] == approx(expected, abs=1e-15)
    with pytest.raises(np.linalg.LinAlgError):
        eigh(matrix * np.nan, False)
