import dataclasses

import numpy as np
import pytest
from pytest import approx

import quantumkinf as qk
from quantumkinf.collapse import minimiser, verify
from quantumkinf.solver import classical
from tests.problems import RUNNING, RUNNING_K_INF, awkward_half_space, half_space


def assert_agrees(found):
    assert found.holds
    assert found.numerical == approx(found.analytic, abs=1e-9)
    assert found.lower <= found.analytic + 1e-10
    assert found.witness_distance <= 1e-7


def test_the_running_instance():
    found = qk.verify_collapse(*RUNNING)
    assert_agrees(found)
    assert found.minimiser[0, 1] == approx(19 * np.log(19) / 400, abs=1e-9)
    assert (found.best_measurement, found.worst_state) == approx([RUNNING_K_INF] * 2, abs=1e-10)
    assert found.best_random_measurement < RUNNING_K_INF <= found.worst_random_state + 1e-14


@pytest.mark.parametrize(("dimension", "rank"), [(3, 1), (8, 3), (16, 1), (16, 16)])
def test_random_problems(dimension, rank):
    assert_agrees(qk.verify_collapse(*half_space(np.random.default_rng(rank), dimension, rank)))


@pytest.mark.parametrize("seed", range(20))
def test_awkward_problems(seed):
    assert_agrees(qk.verify_collapse(*awkward_half_space(seed), seed=seed))


def test_a_minimiser_that_is_not_unique():
    found = qk.verify_collapse([0.6, 0.8, 0, 0], np.diag([0, 0.1, 1, 1]), 0.8)
    assert_agrees(found)
    assert abs(found.minimiser - found.witness).max() > 0.1


def test_every_regime_in_one_call():
    found = qk.verify_collapse(*RUNNING[:2], [0.2, 0.95, 1, 2])
    assert found.holds.all()
    assert found.numerical == approx([0, RUNNING_K_INF, np.inf, np.inf])


def test_the_minimiser_never_solves_for_k_inf(monkeypatch):
    monkeypatch.setattr(classical, "solve_law", None)
    rng = np.random.default_rng(0)
    found = minimiser.minimise(*np.linalg.eigh(RUNNING[0]), np.array([20.0, 0.0]), rng)
    assert (found.lower, found.upper) == approx([RUNNING_K_INF] * 2, abs=1e-10)


@pytest.mark.parametrize(
    "wrong", [{"value": RUNNING_K_INF + 1e-6}, {"witness": np.diag([0.95, 0.05])}]
)
def test_a_false_theorem_is_rejected(monkeypatch, wrong):
    false = dataclasses.replace(qk.k_inf(*RUNNING), **wrong)
    monkeypatch.setattr(verify, "solve_k_inf", lambda *_: false)
    assert not qk.verify_collapse(*RUNNING).holds


@pytest.mark.parametrize("offset", [0, 1e-7, -1e-6])
def test_where_the_top_level_is_about_to_be_populated(offset):
    """At the threshold 1.5, λ reaches the end of its range just as the closest law sums to 1."""
    found = qk.verify_collapse(np.diag([0.2, 0.4, 0.4, 0]), np.diag([0, 1, 2, 3]), 1.5 + offset)
    assert found.holds
    exact = np.log([2, 4 / 3, 2 / 3]) @ [0.2, 0.4, 0.4] + offset / 1.5
    assert found.numerical == approx(exact, abs=1e-10)
    assert found.witness_distance < found.drift < 2e-6


def test_an_ordinary_minimiser_does_not_drift():
    assert qk.verify_collapse(*RUNNING).drift < 1e-10


def test_a_worse_search_gets_no_looser_verdict(monkeypatch):
    def rough(*arguments):
        found = minimiser.minimise(*arguments)
        return found._replace(stride=np.diag([0.01, -0.01]))

    monkeypatch.setattr(verify, "minimise", rough)
    with pytest.raises(qk.ConvergenceError, match=r"could be fixed only to 0\.01"):
        qk.verify_collapse(*RUNNING)


def test_a_singular_state_in_float32():
    rho, effect, threshold = half_space(np.random.default_rng(0), 4, 1)
    assert qk.verify_collapse(rho.astype(np.complex64), effect, threshold).holds


def test_a_large_pure_state_is_searched_on_a_subspace():
    found = qk.verify_collapse(*half_space(np.random.default_rng(2), 64, 1))
    assert_agrees(found)
    assert np.linalg.matrix_rank(found.minimiser, 1e-15) < 32


def test_a_subspace_that_misses_the_minimiser_gives_no_verdict(monkeypatch):
    monkeypatch.setattr(minimiser, "_RESIDUAL", 1e-2)
    with pytest.raises(qk.ConvergenceError, match="could be bracketed only to"):
        qk.verify_collapse(*half_space(np.random.default_rng(2), 64, 1))
