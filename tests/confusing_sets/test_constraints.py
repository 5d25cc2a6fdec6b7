"""Several constraints, against closed forms, cvxpy and the unconstrained divergences."""

from math import inf, log

import numpy as np
import pytest

import quantumkinf as qk
from quantumkinf.base.pauli import pauli_sum
from tests.problems import I2, RUNNING, RUNNING_D_INF, RUNNING_K_INF, X, Y, Z, mean, rotated, state

RHO = RUNNING[0]
BELL = 0.4 * np.outer([1, 0, 0, 1], [1, 0, 0, 1]) + 0.05 * np.eye(4)
QUTRIT = (
    np.array([[0.3, 0.1 + 0.1j, 0.15], [0.1 - 0.1j, 0.3, -0.1j], [0.15, 0.1j, 0.4]]),
    np.diag([1, 0.5, 0]),
    0.8,
)
HOPPING = np.array([[0, 1, 0], [1, 0, 0], [0, 0, 0]])
BOTH = pytest.mark.parametrize("function", [qk.k_inf, qk.d_inf])


def random_problem(seed):
    rng = np.random.default_rng(seed)
    dimension = rng.integers(3, 6)
    rho, inside = state(rng, dimension, [1, 2, dimension][seed % 3]), state(rng, dimension)
    observables = [rotated(rng, rng.normal(size=dimension)) for _ in range(4)]
    pairs = [(observable, mean(inside, observable)) for observable in observables]
    return (rho, *pairs[0]), {"fixed": pairs[1:2], "at_least": pairs[2:3], "at_most": pairs[3:]}


@pytest.mark.parametrize(
    ("instance", "further", "measured", "umegaki"),
    [
        # From two separate prototypes. QICS agrees to 3e-8.
        (RUNNING, {"at_most": [(X, 0.1)]}, 0.9366178908, 1.202733528),
        (RUNNING, {"at_most": [(X, 0.28)]}, RUNNING_K_INF, RUNNING_D_INF),
        (QUTRIT, {"at_least": [(np.diag([0, 1, 0]), 0.3)]}, 0.5998196502, 0.6423397540),
        (QUTRIT, {"at_least": [(HOPPING, 0.5)]}, 0.4781884393, 0.5109456049),
        ((RHO, Y, 0.4), {"fixed": [(Z, 0.5)]}, 0.263816371041, 0.389492334458),
        (
            (BELL, "XI + IZ", 0.9),
            {"fixed": {"ZI": 0.3}, "at_least": [("YX", 0.2)]},
            0.241534637464,
            0.328554895221,
        ),
    ],
)
def test_reference_values(instance, further, measured, umegaki):
    assert qk.k_inf(*instance, **further).value == pytest.approx(measured, abs=1e-10)
    assert qk.d_inf(*instance, **further).value == pytest.approx(umegaki, rel=3e-10)


@pytest.mark.parametrize("seed", range(9))
def test_the_witnesses_meet_the_constraints_and_attain_the_values(seed):
    instance, further = random_problem(seed)
    single, joint = qk.k_inf(*instance, **further), qk.d_inf(*instance, **further)
    for found in single, joint:
        assert found.lower <= found.value <= found.upper <= found.lower + 1e-9
        assert np.linalg.eigvalsh(found.witness)[0] > -1e-14
        signed = [instance[1:], *further["at_least"], *further["fixed"]]
        signed += [(-f, -mu) for f, mu in further["at_most"] + further["fixed"]]
        assert all(mean(found.witness, f) >= mu - 1e-11 for f, mu in signed)
    attained = qk.measured_relative_entropy(instance[0], single.witness_spectrum)
    assert attained.value == pytest.approx(single.value, abs=1e-9)
    attained = qk.relative_entropy(instance[0], joint.witness_spectrum)
    assert attained == pytest.approx(joint.value, abs=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_no_state_of_the_set_is_closer_in_the_optimal_measurement(seed):
    cp = pytest.importorskip("cvxpy")
    (rho, effect, threshold), further = random_problem(seed)
    found = qk.k_inf(rho, effect, threshold, **further)
    sigma = cp.Variable(rho.shape, hermitian=True)

    def excess(observable, value):
        return cp.real(cp.trace(sigma @ observable)) - value

    conditions = [sigma >> 0, excess(np.eye(len(rho)), 1) == 0, excess(effect, threshold) >= 0]
    conditions += [excess(*further["fixed"][0]) == 0, excess(*further["at_least"][0]) >= 0]
    conditions += [excess(*further["at_most"][0]) <= 0]
    law = cp.hstack([excess(outcome, 0) for outcome in found.measurement])
    divergence = cp.sum(cp.rel_entr(qk.outcome_law(found.measurement, rho), law))
    least = cp.Problem(cp.Minimize(divergence), conditions).solve(cp.CLARABEL)
    assert least == pytest.approx(found.value, abs=1e-6)


@BOTH
def test_the_multipliers_are_the_derivatives(function):
    def value(shifts):
        pairs = [("ZI", 0.3 + shifts[1])], [("YX", 0.2 + shifts[2])], [("IY", -0.1 + shifts[3])]
        further = dict(zip(("fixed", "at_least", "at_most"), pairs, strict=True))
        return function(BELL, "XI + IZ", 0.9 + shifts[0], **further)

    found = value(np.zeros(4))
    slopes = [(value(h).value - value(-h).value) / 2e-5 for h in 1e-5 * np.eye(4)]
    expected = [found.multiplier, *np.concatenate(found.constraint_multipliers)]
    assert slopes == pytest.approx(expected, abs=1e-7)


@BOTH
@pytest.mark.parametrize(
    "further",
    [
        {"fixed": [(X, 0.1)] * 3},
        {"at_least": [(X, 0.1)], "at_most": [(X, 0.1)]},
        {"at_most": [(X, 0.1), (2 * X, 0.2), (X, 0.3), (I2, 1), (0 * X, 0)]},
        {"at_least": [(Z - X, 0.8), (Z, 0.9), (-X, -0.1)], "fixed": [(I2, 1), (Y, 0)]},
        {"fixed": [(Z, 0.9), (X, 0.1), (X + Z, 1.0), (X - Z, -0.8)]},
        {"at_most": [(1e-9 * X, 1e-10)]},
        {"at_most": [(X + 1024 * I2, 1024.1)]},
    ],
)
def test_dependent_and_rescaled_constraints(function, further):
    expected = function(*RUNNING, at_most=[(X, 0.1)]).value
    assert function(*RUNNING, **further).value == pytest.approx(expected, abs=1e-10)


@BOTH
@pytest.mark.parametrize("rho", [RHO, [0.6, 0.8j]])
@pytest.mark.parametrize(
    "further",
    [
        {"at_least": [(X, 0.5)]},  # outside the Bloch ball
        {"at_least": [(X, 0.436)]},  # by 1e-4
        {"at_most": [(Z, 0.8)]},
        {"fixed": [(X, 0.1), (X, 0.2)]},
        {"fixed": [(X, 1)]},
        {"fixed": [(X, -1.5)]},
        {"fixed": [(I2, 2)]},
    ],
)
def test_an_empty_set_is_infinitely_far(function, rho, further):
    found = function(rho, *RUNNING[1:], **further)
    assert found.lower == found.value == inf and np.isnan(found.witness).all()


@BOTH
def test_a_mean_at_the_end_of_its_range_confines_the_set(function):
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(4, 4)))[0]

    def turned(left, right):
        return basis @ np.kron(left, right) @ basis.T

    effect, confining = turned(I2, RUNNING[1]), {"fixed": [(turned(Z, I2), 1)]}
    found = function(turned(np.diag([1, 0]), RHO), effect, 0.95, **confining)
    assert found.value == pytest.approx(function(*RUNNING).value, abs=1e-10)
    assert found.witness == pytest.approx(turned(np.diag([1, 0]), function(*RUNNING).witness))
    outside = function(turned(np.diag([0.999, 0.001]), RHO), effect, 0.95, **confining)
    assert outside.value == inf and mean(outside.witness, turned(Z, RUNNING[1])) >= 0.95 - 1e-12


@BOTH
def test_a_set_of_one_pure_state_is_refused(function):
    with pytest.raises(qk.ConvergenceError, match="no interior"):
        function(RHO, Z, 0.6, at_least=[(X, 0.8)])
    assert function(RHO, Z, 0.6, at_least=[(X, 0.799)]).value < inf


@BOTH
def test_mass_that_moves_to_empty_levels(function):
    found = function([0, 0, 1], np.diag([1, 0, 0]), 0.3, fixed=[(np.diag([0, 1, 0]), 0.2)])
    assert found.lower <= log(2) <= found.upper < found.lower + 1e-9
    assert found.witness == pytest.approx(np.diag([0.3, 0.2, 0.5]), abs=1e-9)


def test_fixing_every_mean_leaves_one_state():
    rng = np.random.default_rng(1)
    rho, sigma = state(rng, 4, 2), state(rng, 4)
    words = [left + right for left in "IXYZ" for right in "IXYZ"]
    means = {word: mean(sigma, pauli_sum(word, "word")) for word in words}
    expected = qk.measured_relative_entropy(rho, sigma).value
    assert qk.k_inf(rho, "ZZ", -1, fixed=means).value == pytest.approx(expected, abs=1e-10)
    expected = qk.relative_entropy(rho, sigma)
    assert qk.d_inf(rho, "ZZ", -1, fixed=means).value == pytest.approx(expected, abs=1e-10)


@BOTH
def test_stacks(function):
    thresholds = [[0.2, 0.95], [1, 1.5]]
    found = function(RHO, RUNNING[1], thresholds, at_most=[(X, 0.95)])
    assert found.value == pytest.approx(function(RHO, RUNNING[1], thresholds).value, abs=1e-10)
    assert found.constraint_multipliers.at_most.shape == (2, 2, 1)
    assert found.to_json() and found.gradients.rho.shape == (2, 2, 2, 2)


def test_the_note_on_joint_measurements():
    assert "single copies" in repr(qk.k_inf(*RUNNING, at_most=[(X, 0.28)]))
    assert not qk.k_inf(*QUTRIT, at_least=[(np.diag([0, 1, 0]), 0.3)]).notes


@pytest.mark.parametrize(
    ("further", "message"),
    [
        ({"fixed": ("XX", 0.5)}, "fixed must be a list of pairs"),
        ({"at_least": (X, 0.5)}, "at_least must be a list of pairs"),
        ({"at_most": [("XX", 0.5)]}, r"at_most\[0\]"),
        ({"fixed": [(X, 0), ([[0, 1], [0, 0]], 0)]}, r"fixed\[1\].*Hermitian"),
        ({"fixed": [(X, [0, 1])]}, "must be one number"),
        ({"fixed": [(X, np.nan)]}, r"value of fixed\[0\]"),
        ({"fixed": [(X, 0)] * 257}, "the limit is 256"),
        ({"fixed": [(X, 0)], "alpha": 2}, "1 if there are further constraints"),
    ],
)
def test_refusals(further, message):
    with pytest.raises(qk.InputError, match=message):
        qk.k_inf(*RUNNING, **further)


@pytest.mark.parametrize(
    ("instance", "further"),
    [
        random_problem(0),
        random_problem(2),
        (([0, 0, 1], np.diag([1, 0, 0]), 0.3), {"fixed": [(np.diag([0, 1, 0]), 0.2)]}),
        ((np.kron(np.diag([1, 0]), RHO), "IZ", [-0.5, 0.9, 2]), {"fixed": {"ZI": 1}}),
    ],
)
def test_the_collapse_check(instance, further):
    report = qk.verify_collapse(*instance, **further)
    assert np.all(report.holds)
    assert report.numerical == pytest.approx(qk.k_inf(*instance, **further).value, abs=1e-8)


def test_the_collapse_check_notices_a_constraint_that_was_ignored(monkeypatch):
    def unconstrained(problem, further):
        return qk.k_inf(*RUNNING)

    monkeypatch.setattr("quantumkinf.collapse.verify.solve_constrained_k_inf", unconstrained)
    assert not qk.verify_collapse(*RUNNING, at_most=[(X, 0.1)]).holds
