"""K_inf and D_inf."""

import numpy as np
import pytest
from pytest import approx

import quantumkinf as qk
from tests.problems import (
    I2,
    RUNNING,
    RUNNING_D_INF,
    RUNNING_K_INF,
    X,
    Z,
    assert_in_half_space,
    awkward_half_space,
    classical_divergence,
    half_space,
    rotated,
    state,
    unitary,
)

both = pytest.mark.parametrize("solve", [qk.k_inf, qk.d_inf])
TOP = np.diag([1.0, 0.0])


def test_the_running_instance():
    single, memory = qk.k_inf(*RUNNING), qk.d_inf(*RUNNING)
    coherence = 19 * np.log(19) / 400
    assert single.value == approx(RUNNING_K_INF, abs=1e-15)
    assert single.witness == approx(np.array([[0.95, coherence], [coherence, 0.05]]), abs=1e-15)
    assert memory.value == approx(RUNNING_D_INF, abs=1e-12)
    assert 2 * memory.witness[0, 1] == approx(0.255924326, abs=1e-9)
    assert 1 - single.value / memory.value == approx(0.256830513, abs=1e-9)


@both
@pytest.mark.parametrize("gap", [1e-10, 1e-6, 0.2, 0.5 - 1e-8])
def test_a_fair_coin_keeps_its_digits(solve, gap):
    threshold = 0.5 + gap
    gap, room = threshold - 0.5, 1 - threshold
    expected = -0.5 * (np.log1p(-4 * gap**2) if gap < 0.1 else np.log(4 * room * threshold))
    assert solve(I2 / 2, TOP, threshold).value == approx(
        expected, rel=1e-5 if gap < 1e-9 else 1e-9, abs=0
    )


@both
def test_the_ends_of_the_range(solve):
    rho = RUNNING[0]
    found = solve(rho, TOP, [-5, 0.5, 1, 1.1])
    for bound in found.value, found.lower, found.upper:
        assert bound.tolist() == [0, 0, np.inf, np.inf]
    assert found.witness[0] == approx(rho)
    assert solve(TOP, TOP, [1, 1.1]).value.tolist() == [0, np.inf]
    assert solve(rho, 3 * I2, [3, 3.1]).value.tolist() == [0, np.inf]


@both
def test_a_threshold_within_round_off_of_the_top_is_the_top(solve):
    rng = np.random.default_rng(0)
    for _ in range(20):
        basis = unitary(rng, 4)
        effect = (basis * [0, 0.3, 1, 1]) @ basis.conj().T
        assert solve(basis[:, 3], effect, 1).value == 0
        assert solve(state(rng, 4), effect, 1).value == np.inf


@both
def test_no_population_on_the_top_eigenspace(solve):
    found = solve([0, 1], TOP, 0.3)
    assert found.value == approx(-np.log(0.7), abs=1e-12)
    assert found.witness == approx(np.diag([0.3, 0.7]), abs=1e-9)


@both
def test_units_and_bases_do_not_matter(solve):
    rng = np.random.default_rng(1)
    rho, effect, threshold = half_space(rng, 5, 2)
    turn, expected = unitary(rng, 5), solve(rho, effect, threshold).value
    rho, effect = (turn @ matrix @ turn.conj().T for matrix in (rho, effect))
    for scale, offset in (1e-20, 0), (1e12, 0), (2, 100):
        found = solve(rho, scale * effect + offset * np.eye(5), scale * threshold + offset)
        assert found.value == approx(expected, abs=1e-11)


@both
def test_the_multiplier_is_the_slope_in_the_threshold(solve):
    rho, effect, threshold = half_space(np.random.default_rng(2), 4, 2)
    found = solve(rho, effect, threshold + np.array([-1e-4, 0, 1e-4]))
    assert (found.value[2] - found.value[0]) / 2e-4 == approx(found.multiplier[1], rel=1e-6)


@both
def test_stacks_and_thresholds_broadcast(solve):
    rng = np.random.default_rng(3)
    states = np.stack([state(rng, 3, rank) for rank in (1, 2, 3)])
    effect, thresholds = rotated(rng, [0, 0.4, 1]), [0, 0.6, 0.9, 1, 2]
    found = solve(states[:, None], effect, thresholds)
    expected = [[solve(rho, effect, threshold).value for threshold in thresholds] for rho in states]
    assert found.value == approx(np.array(expected), abs=1e-11)
    assert found.witness.shape == (3, 5, 3, 3)


def test_k_inf_is_the_divergence_of_its_saddle_point():
    rho, effect, threshold = half_space(np.random.default_rng(4), 5, 2)
    found = qk.k_inf(rho, effect, threshold)
    laws = qk.outcome_law(found.measurement, [rho, found.witness])
    assert classical_divergence(*laws) == approx(found.value, abs=1e-13)
    assert qk.measured_relative_entropy(rho, found.witness).value == approx(found.value, abs=1e-11)


@pytest.mark.parametrize("seed", range(120))
def test_awkward_problems(seed):
    problem = awkward_half_space(seed)
    single, memory = qk.k_inf(*problem), qk.d_inf(*problem)
    for found in single, memory:
        assert found.lower <= found.value <= found.upper <= found.lower + 1e-10
        assert_in_half_space(found.witness, *problem[1:])
    assert single.lower <= memory.upper + 1e-10


@pytest.mark.parametrize(
    ("dimension", "rank"), [(16, 1), (16, 7), (32, 3), (32, 31), (64, 1), (64, 20), (64, 64)]
)
def test_brackets_are_narrow_at_any_rank(dimension, rank):
    rng = np.random.default_rng([dimension, rank])
    rho, effect, threshold = half_space(rng, dimension, rank)
    for found in (
        qk.k_inf(rho, effect, threshold),
        qk.d_inf(rho, effect, threshold),
        qk.measured_relative_entropy(rho, state(rng, dimension)),
    ):
        assert 0 <= found.upper - found.lower <= 1e-10


@pytest.mark.parametrize("threshold", [0, 1e-15, -1e-12, 1e-9, -1e-7])
@pytest.mark.parametrize("bloch", [(0.4, 0, -0.4), (0.48, 0.64, -0.6), (0.999, 0, -1e-3)])
@pytest.mark.parametrize("spectator", [[[1]], [[0.7, 0.2j], [-0.2j, 0.3]]])
def test_d_inf_in_the_middle_of_the_spectrum(threshold, bloch, spectator):
    """At the threshold 0, the closest state is ρ averaged with its mirror image in z."""
    x, y, z = bloch
    rho = np.array([[1 + z, x - 1j * y], [x + 1j * y, 1 - z]]) / 2
    closest = rho - np.diag([z, -z]) / 2
    effect = np.kron(np.diag([1, -1]), np.eye(len(spectator)))
    found = qk.d_inf(np.kron(rho, spectator), effect, threshold)
    exact = qk.relative_entropy(rho, closest) + found.multiplier * threshold
    assert found.value == pytest.approx(exact, abs=1e-12)
    assert found.upper - found.lower < 1e-11


@pytest.mark.parametrize("tilt", [5.82e-5, 4e-3])
def test_d_inf_of_two_spins_just_below_the_equator(tilt):
    ket, spin = np.sqrt([0.5 - tilt / 2, 0.5 + tilt / 2]), np.diag([1, -1])
    thresholds = np.outer([1, -1], np.geomspace(1e-8, 3e-5, 15))
    problem = np.kron(ket, ket), (np.kron(spin, I2) + np.kron(I2, spin)) / 2, thresholds
    found, proved = qk.d_inf(*problem), qk.certify.d_inf(*problem)
    assert found.value == approx(proved.lower, abs=1e-12)
    assert found.value == approx(proved.upper, abs=1e-12)


def test_d_inf_of_pure_spins_at_tiny_gaps():
    """Among these are problems on which the first pass loses its path."""
    tilts = 10 ** -np.random.default_rng(0).uniform(1, 5, 250)
    spins = (I2 + np.multiply.outer(np.cos(tilts), X) - np.multiply.outer(np.sin(tilts), Z)) / 2
    pairs, effect = [np.kron(spin, spin) for spin in spins], (np.kron(Z, I2) + np.kron(I2, Z)) / 2
    found = qk.d_inf(pairs, effect, -1e-3)
    assert (found.upper - found.lower).max() <= 1e-10
    assert (qk.k_inf(pairs, effect, -1e-3).lower <= found.upper + 1e-15).all()
    assert (found.lower <= 2 * qk.d_inf(spins, Z, -1e-3).upper).all()
