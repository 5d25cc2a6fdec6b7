import itertools

import numpy as np
import pytest
import xarray as xr

import quantumkinf as qk
from bandits import spectral
from bandits.experiments import confidence_band
from bandits.spectral import simulation
from quantumkinf.base.errors import InputError, LimitError
from quantumkinf.base.linear_algebra import random_isometry
from tests.spectral.instances import (
    AWKWARD,
    QUBITS,
    REFERENCE,
    UP,
    assert_same_law,
    bernoulli,
    random_quantum,
)

#: Mean regret at T = 1e4 on A, B and C, with its standard error, from an independent simulation.
REGRETS = {
    "kl-ucb": [(7.48, 0.10), (186.2, 1.0), (101.0, 0.6)],
    "kl-ucb-log": [(5.74, 0.08), (136.2, 0.9), (64.2, 0.5)],
    "kl-ucb-plus": [(4.04, 0.07), (69.8, 0.8), (35.4, 0.4)],
    "imed": [(4.00, 0.10), (69.7, 1.1), (35.2, 0.6)],
    "thompson": [(3.42, 0.12), (80.9, 1.1), (31.9, 0.7)],
    "kl-ucb-binary": [(4.64, 0.08), (112.9, 0.9), (80.8, 0.5)],
    "ucb1": [(34.6, 0.3), (502.1, 0.9), (268.1, 0.8)],
}


@pytest.mark.parametrize("policy", spectral.POLICIES)
def test_regret_agrees_with_an_independent_simulation(policy):
    for instance, (expected, error) in zip(REFERENCE.values(), REGRETS[policy], strict=True):
        band = confidence_band(instance.simulate(policy, 10_000, 300).regret[0, :, -1])
        assert abs(band["mean"] - expected) < 3 * np.hypot(error, band["standard_error"])


def test_dataset_carries_the_instance_and_its_origin():
    results = spectral.simulate(QUBITS, UP, ["kl-ucb", "imed"], horizon=12_345, runs=3, seed=7)
    assert results.regret.dims == ("policy", "run", "time")
    assert results.pulls.dims == ("policy", "run", "arm")
    assert results.time[-1] == 12_345
    assert (results.tracked_pulls.sum("tracked") == results.time).all()
    np.testing.assert_allclose(results.regret[..., -1], 0.45 * results.pulls.sel(arm="coherent"))
    np.testing.assert_allclose(results.state.values @ [1, 1j], list(QUBITS.values()))
    np.testing.assert_allclose(results.effect.values @ [1, 1j], UP)
    assert (results.seed, results.format_version, results.package_version) == (7, 1, qk.__version__)
    assert results.single_copy.item() == pytest.approx(qk.regret_constants(QUBITS, UP).single_copy)


def test_a_run_depends_only_on_its_seed_and_index():
    instance = REFERENCE["C"]
    few = instance.simulate("imed", 1000, 3)
    many = instance.simulate(["thompson", "imed"], 1000, 20)
    xr.testing.assert_identical(few, many.sel(policy=["imed"], run=few.run))
    other = instance.simulate("imed", 1000, 20, seed=1)
    rows = np.concatenate([many.pulls.sel(policy="imed"), other.pulls[0]])
    assert len(np.unique(rows, axis=0)) == 40


@pytest.mark.parametrize("policy", spectral.POLICIES)
def test_shifting_and_scaling_the_reward_only_scales_the_regret(policy):
    arms, effect = REFERENCE["C"].arms, REFERENCE["C"].effect
    unit = spectral.simulate(arms, effect, policy, 2000, 3)
    moved = spectral.simulate(arms, 64 * effect - 80 * np.eye(3), policy, 2000, 3)
    np.testing.assert_allclose(moved.regret, 64 * unit.regret)


@pytest.mark.parametrize("policy", spectral.POLICIES)
@pytest.mark.parametrize("effect", [UP, np.eye(2)])
@pytest.mark.parametrize("state", [np.eye(2) / 2, UP])
def test_identical_arms_are_treated_alike(policy, effect, state):
    results = spectral.simulate([state] * 3, effect, policy, horizon=7, runs=300)
    assert results.single_copy == 0
    assert not results.regret.any()
    np.testing.assert_allclose(results.tracked_pulls[0, :, 0].mean("run"), 1 / 3, atol=0.1)
    np.testing.assert_allclose(results.pulls[0].mean("run"), 7 / 3, atol=0.35)


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_instances_are_learnt(name):
    results = AWKWARD[name].simulate(spectral.POLICIES, 100_000, 2)
    assert (results.pulls.sum("arm") == 100_000).all()
    assert (results.regret[..., -1] <= 0.1 * 100_000 * results.gap.max()).all()


def test_pulls_at_a_billion_rounds_meet_the_prediction():
    results = REFERENCE["C"].simulate("kl-ucb", 1e9, 6)
    assert results.sizes["time"] < 200
    predicted = spectral.predicted_pulls(results.k_inf[1:], 1e9, levels=3)
    np.testing.assert_allclose(results.pulls[0, :, 1:].mean("run"), predicted, rtol=0.3)


def test_the_longest_horizon_is_counted_exactly():
    results = REFERENCE["A"].simulate(["kl-ucb", "imed"], 10**12, 1)
    assert (results.pulls.sum("arm") == 10**12).all()
    assert (results.regret[..., -1] < 50).all()


@pytest.mark.parametrize("seed", range(12))
def test_bound_is_above_the_simulated_regret(seed):
    arms, effect = random_quantum(seed)
    results = spectral.simulate(arms, effect, horizon=100_000, runs=30)
    for horizon in (10, 1000, 100_000):
        regret = results.regret.sel(time=horizon).mean()
        assert regret <= spectral.regret_bound(arms, effect, horizon)
    assert (results.pulls[0].mean("run") <= spectral.pull_bounds(arms, effect, 100_000)).all()


def test_summary_of_one_policy_or_all():
    results = spectral.simulate(QUBITS, UP, ["kl-ucb", "imed"], runs=5)
    summary = spectral.summarise(results)
    assert summary.policies[1].regret == pytest.approx(results.regret[1, :, -1].mean().item())
    assert summary.regret_bound == spectral.regret_bound(QUBITS, UP, 10_000)
    assert summary.asymptote == pytest.approx(0.54193 * np.log(10_000), rel=1e-5)
    assert spectral.summarise(results.sel(policy="imed")).policies == summary.policies[1:]
    assert "imed" in repr(summary)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"policies": ["klucb"]}, InputError, "'klucb' is unknown; choose from kl-ucb"),
        ({"policies": []}, InputError, "at least one policy"),
        ({"policies": ["imed", "imed"]}, InputError, "listed 2 times"),
        ({"policies": [3]}, InputError, "found 3"),
        ({"horizon": 0}, InputError, "horizon must be at least 1"),
        ({"horizon": 2.5}, InputError, "horizon must be a whole number"),
        ({"horizon": 1e13}, LimitError, "horizon"),
        ({"runs": 0}, InputError, "runs"),
        ({"runs": 10**6}, LimitError, "the result would hold"),
        ({"seed": -1}, InputError, "seed"),
        ({"workers": 0}, InputError, "workers"),
    ],
)
def test_bad_arguments_are_named(options, error, message):
    with pytest.raises(error, match=message):
        spectral.simulate(QUBITS, UP, **options)


def test_too_many_arms_are_refused():
    with pytest.raises(LimitError, match="number of arms"):
        bernoulli(*[0.5] * 10_001).simulate()
    with pytest.raises(LimitError, match="number of arms"):
        spectral.simulate(itertools.repeat(UP), UP)


def test_limits_come_before_the_search_for_a_measurements_constants(monkeypatch):
    monkeypatch.setattr(simulation, "constants_of", None)
    with pytest.raises(LimitError, match="the result would hold"):
        spectral.simulate(QUBITS, UP, "fixed-tilted", runs=10**6)


def test_a_summary_of_selected_results_is_about_the_selection():
    results = spectral.simulate(QUBITS, UP, horizon=np.float32(10_000), runs=3)
    for early in results.sel(time=slice(100)), results.sel(time=100, run=1, policy="kl-ucb"):
        summary = spectral.summarise(early)
        (policy,) = summary.policies
        assert sum(policy.pulls) == pytest.approx(100)
        assert np.dot(policy.pulls, results.gap) == pytest.approx(policy.regret)
    with pytest.raises(InputError, match="all their arms"):
        spectral.summarise(results.isel(arm=[1]))


def test_results_are_not_saved_to_a_folder(tmp_path):
    with pytest.raises(InputError, match="is a folder; name a file"):
        spectral.simulate(QUBITS, UP, save_to=tmp_path)


@pytest.mark.parametrize("decimals", [4, 8, 12, 14])
def test_a_rounded_effect_behaves_as_the_exact_one(decimals):
    ket = random_isometry(np.random.default_rng(0), 8, 1)
    exact = ket @ ket.conj().T
    arms = [weight * exact + (1 - weight) * np.eye(8) / 8 for weight in (0.9, 0.8)]
    rounded = exact.round(decimals)
    one, other = (
        spectral.simulate(arms, f, spectral.POLICIES, 2000, 200) for f in (exact, rounded)
    )
    assert other.sizes["eigenvalue"] == 2
    for policy in spectral.POLICIES:
        assert_same_law(one.pulls.sel(policy=policy), other.pulls.sel(policy=policy))
    bounds = [spectral.regret_bound(arms, f, 10**4, "exact") for f in (exact, rounded)]
    assert bounds[1] == pytest.approx(bounds[0], rel=5e-3)
    learner = spectral.Learner.from_dict(spectral.Learner("imed", 1, rounded).to_dict())
    learner.update(0, 1, copies=3)
    learner.update(0, 0)
    assert learner.counts.tolist() == [[1, 3]]
    if decimals <= 12:
        assert f"rounded to {decimals} decimals" in repr(spectral.summarise(other))


def test_a_large_offset_costs_no_digits():
    plain, offset = (spectral.simulate(QUBITS, UP + x * np.eye(2), runs=1) for x in (0, 5e9))
    for name in "single_copy", "regret_bound":
        expected = getattr(spectral.summarise(plain), name)
        assert getattr(spectral.summarise(offset), name) == pytest.approx(expected, rel=1e-12)
