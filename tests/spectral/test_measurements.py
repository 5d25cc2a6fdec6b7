"""Users' policies, the Born rule, and the baselines that choose measurements."""

import numpy as np
import pytest
from scipy import optimize, special

from bandits import spectral
from bandits.spectral.policies.likelihood_index import Likelihood
from quantumkinf.base.errors import InputError, LimitError
from tests.spectral import plain
from tests.spectral.instances import QUBITS, REFERENCE, UP, random_quantum

PAULIS = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
X_BASIS, Y_BASIS = ((np.eye(2) + np.multiply.outer([1, -1], pauli)) / 2 for pauli in PAULIS[:2])


def outcomes(arms, effect, choose, horizon):
    """What a policy that selects `choose(outcomes so far)` is told."""
    seen = []

    class Scripted:
        def __init__(self, problem, rng):
            pass

        def select(self):
            return choose(seen)

        def update(self, arm, outcome):
            seen.append(outcome)

    spectral.simulate(arms, effect, Scripted, horizon, runs=1)
    return np.array(seen)


class RoundRobin:
    def __init__(self, problem, rng):
        self.arms, self.time = problem.arms, 0

    def select(self):
        return self.time % self.arms

    def update(self, arm, outcome):
        self.time += 1


def stepwise(problem, rng):
    return spectral.Learner("imed", problem.arms, problem.effect, seed=rng.integers(2**32))


def test_a_users_policy_runs_beside_the_built_in_ones():
    results = spectral.simulate(QUBITS, UP, ["imed", RoundRobin, stepwise], horizon=200, runs=30)
    assert list(results.policy) == ["imed", "RoundRobin", "stepwise"]
    np.testing.assert_allclose(results.regret[1, 0], 0.45 * ((results.time + 1) // 2))
    built_in, _, learner = results.regret[..., -1].mean("run")
    assert learner == pytest.approx(built_in, abs=1)


def test_a_python_policy_gets_its_outcomes_in_whole_jobs_and_late():
    arrived = []

    class Watching(RoundRobin):
        def select(self):
            arrived.append(self.time)
            return len(arrived) % 2

    results = spectral.simulate(QUBITS, UP, Watching, horizon=23, runs=1, batch=4, delay=5)
    assert arrived == [0, 0, 0, 4, 8, 12]
    assert results.pulls[0, 0].values.tolist() == [11, 12]


def test_baselines_learn_from_late_jobs():
    results = spectral.simulate(QUBITS, UP, spectral.BASELINES, 10**5, 1, batch=50, delay=200)
    assert (results.pulls % 50 == 0).all()
    assert (results.regret[..., -1] < 500).all()


def test_a_bare_arm_gives_eigenvalues():
    seen = outcomes([np.diag([0.2, 0.8])], np.diag([-3.0, 5.0]), lambda seen: 0, 4000)
    assert set(seen) == {-3, 5}
    assert np.mean(seen == 5) == pytest.approx(0.8, abs=0.025)


def test_outcomes_follow_the_born_rule_of_a_measurement_chosen_from_history():
    state, effects = (np.eye(2) + 0.8 * PAULIS[1]) / 2, np.zeros((2, 2, 2), dtype=complex)

    def choose(seen):
        effects[:] = X_BASIS if seen and seen[-1] else Y_BASIS  # One array, rewritten in place.
        return 0, effects

    seen = outcomes([state], UP, choose, 6000)
    assert seen[1:][seen[:-1] == 0].mean() == pytest.approx(0.1, abs=0.02)
    assert seen[1:][seen[:-1] == 1].mean() == pytest.approx(0.5, abs=0.06)


def test_effects_are_not_kraus_operators_and_copies_stop_at_the_horizon():
    pull = spectral.Pull(0, [np.diag([0.7, 0.2]), np.diag([0.3, 0.8])], copies=600_000)
    counts = outcomes([[1, 0]], UP, lambda seen: pull, 10**6)
    assert counts.sum(1).tolist() == [600_000, 400_000]
    assert counts[:, 0].sum() / 1e6 == pytest.approx(0.7, abs=0.002)


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        (2, "integer from 0 to 1, not 2"),
        (-1, "not -1"),
        (None, "not None"),
        ((0, []), "measurement is empty"),
        ((0, [np.eye(2), np.eye(3)]), "ragged"),
        ((0, [UP]), "do not sum to the identity"),
        ((0, [np.eye(3)]), "dimension 3"),
        ((0, X_BASIS, 0), "copies"),
    ],
)
def test_a_bad_choice_is_refused(choice, message):
    with pytest.raises(InputError, match=message):
        outcomes(QUBITS, UP, lambda seen: choice, 5)


@pytest.mark.parametrize("counts", [(3, 9, 1), (400, 0, 30), (0, 0, 7), (2e8, 3e8, 5e8)])
def test_likelihood_index_of_spectral_outcomes_is_the_hedged_kl_index(counts):
    values, hedged = np.array([0, 0.5, 1]), np.array(counts) + 0.5
    known = Likelihood(np.diag(1 - values))
    known.add(spectral.spectral_basis(np.diag(values)), np.array(counts, dtype=float))
    expected = plain.kl_index(hedged / hedged.sum(), values, np.array(6 / hedged.sum()))
    assert 1 - known.shortfall(6) == pytest.approx(expected, abs=1e-6)


def test_information_of_the_spectral_measurement_is_k_inf():
    arms, effect = random_quantum(1)
    constants = spectral.measurement_constants(arms, effect, spectral.spectral_basis(effect))
    np.testing.assert_allclose(constants.information, constants.k_inf, rtol=1e-7)
    assert not constants.blind.any()


def test_information_of_the_complete_povm_matches_a_search_on_the_bloch_ball():
    def divergence(x):  # Only the X and Z thirds of the POVM see a difference.
        laws = (1 + np.multiply.outer([[0.9, 0], [x, 0.9]], [1, -1])) / 2
        return special.rel_entr(*laws).sum() / 3

    expected = optimize.minimize_scalar(divergence, bounds=(0, 0.19**0.5), options={"xatol": 1e-12})
    constants = spectral.measurement_constants(QUBITS, UP, spectral.complete_povm(UP))
    assert constants.information[0] == pytest.approx(expected.fun, rel=1e-6)


def test_complete_povm_spans_all_matrices():
    effects = spectral.complete_povm(REFERENCE["C"].effect)
    np.testing.assert_allclose(effects.sum(0), np.eye(3), atol=1e-15)
    assert np.linalg.matrix_rank(effects.reshape(-1, 9)) == 9


def test_a_blind_measurement_is_reported():
    halfway = spectral.tilted_basis(UP, np.pi / 4)  # Both arms give the same law.
    constants = spectral.measurement_constants(QUBITS, UP, halfway)
    assert (constants.blind.tolist(), constants.constant) == ([True, False], np.inf)
    with pytest.warns(spectral.BlindMeasurementWarning, match="cannot tell the arm 'coherent'"):
        results = spectral.simulate(QUBITS, UP, spectral.FixedMeasurement(halfway), 100, 1)
    assert spectral.summarise(results).policies[0].blind_to == ["coherent"]


def test_baselines_rank_as_their_information_does():
    results = spectral.simulate(QUBITS, UP, spectral.BASELINES, horizon=10_000, runs=16)
    regret = results.regret[..., -1].mean("run").to_series()
    assert regret["fixed-spectral"] < regret["fixed-complete"] < 40
    assert regret["fixed-spectral"] < regret["fixed-tilted"] < 40
    assert regret["adaptive-basis"] < regret["fixed-complete"]


@pytest.mark.filterwarnings("ignore::bandits.spectral.BlindMeasurementWarning")
@pytest.mark.parametrize(
    "instance", [random_quantum(3), ([[1, 0], [0, 1]], UP), (list(QUBITS.values()), np.eye(2))]
)
def test_baselines_reach_a_long_horizon_on_any_states(instance):
    results = spectral.simulate(*instance, spectral.BASELINES, horizon=10**6, runs=1)
    assert (results.pulls.sum("arm") == 10**6).all()
    assert results.regret.sel(policy="adaptive-basis")[0, -1] <= 1e4 * results.gap.max()


def test_baselines_refuse_a_large_dimension():
    with pytest.raises(LimitError, match="limit is 16"):
        spectral.simulate([np.eye(17) / 17], np.eye(17), "fixed-complete")
