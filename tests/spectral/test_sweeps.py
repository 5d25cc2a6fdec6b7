"""Sweeps, drawn instances, classical arms, and what is read back from their results."""

import numpy as np
import pytest
import xarray as xr
from scipy import special

from bandits import experiments, spectral
from bandits.plots import figures
from bandits.spectral.summary import digits_for_error
from quantumkinf.base.errors import InputError
from tests.spectral.instances import REFERENCE

SHORT = {"horizon": 300, "runs": 4}


def two_arms(delta):
    return {"arms": [0.5, 0.5 - delta], "effect": [0, 1]}


def lai_robbins(delta):
    return delta / special.rel_entr([0.5 - delta, 0.5 + delta], 0.5).sum()


def assert_same_summary(one, other):
    assert spectral.summarise(one).to_json() == spectral.summarise(other).to_json()


@pytest.mark.parametrize("as_first_released", [False, True])
def test_a_selection_from_concatenated_results_has_its_own_constant(as_first_released):
    parts = [spectral.simulate(**two_arms(delta), **SHORT) for delta in (0.1, 0.4)]
    if as_first_released:
        moved = ["single_copy", "best_mean"]
        parts = [
            part.drop_vars([*moved, "batch_size", "feedback_delay"]).assign_attrs(
                {name: part[name].item() for name in moved}
            )
            for part in parts
        ]
    second = xr.concat(parts, "delta", data_vars="all", coords="all").isel(delta=1)
    assert spectral.summarise(second).single_copy == pytest.approx(lai_robbins(0.4))
    ends = [line.get_ydata()[-1] for line in figures(second)["regret"].axes[0].lines]
    assert pytest.approx(lai_robbins(0.4) * np.log(300)) in ends


def test_concatenated_policies_are_summarised_together():
    names = ["imed", "kl-ucb"]
    parts = [REFERENCE["C"].simulate(name, **SHORT) for name in names]
    joined = xr.concat(parts, "policy", data_vars="all")
    assert_same_summary(joined, REFERENCE["C"].simulate(names, **SHORT))


def test_each_point_of_a_sweep_is_that_simulation():
    def vary(size, alpha):
        laws = np.random.default_rng(size).dirichlet(np.ones(size), 4 * size)
        return {
            "arms": laws,
            "effect": np.arange(size) / size,
            "policies": {"u": spectral.UCB1(alpha)},
        }

    results = spectral.sweep({"size": [2, 3], "alpha": [0.5, 2], "batch": [1, 5]}, vary, **SHORT)
    assert results.regret.dims == ("size", "alpha", "batch", "policy", "run", "time")
    for size, alpha, batch in (2, 2, 5), (3, 0.5, 1):
        alone = spectral.simulate(**vary(size, alpha), batch=batch, **SHORT)
        assert_same_summary(results.sel(size=size, alpha=alpha, batch=batch), alone)
    table = spectral.summarise(results).to_table()
    np.testing.assert_allclose(table["regret"], results.regret[..., -1].mean("run").values.ravel())


def test_a_sweep_is_saved_and_extended(tmp_path):
    places = {"store": tmp_path, "save_to": tmp_path / "results.nc"}
    spectral.sweep({"delta": [0.1]}, two_arms, **SHORT, **places)
    results = spectral.sweep({"delta": [0.1, 0.2]}, two_arms, **SHORT, **places)
    assert len(list((tmp_path / "runs").iterdir())) == 2
    xr.testing.assert_identical(experiments.load(tmp_path), results)
    np.testing.assert_allclose(results.single_copy, [lai_robbins(0.1), lai_robbins(0.2)])


def test_drawn_instances_are_shared_by_the_policies_and_recorded():
    results = spectral.simulate(lambda rng: rng.random(3), [0, 1], ["imed", "ucb1"], 3, runs=300)
    assert results.gap.dims == ("run", "arm")
    expected = (results.pulls * results.gap).sum("arm")
    np.testing.assert_allclose(results.regret[..., -1], expected)
    # Each arm is pulled once, and the best of three uniform means averages 3/4.
    summary = spectral.summarise(results)
    row = summary.policies[0]
    assert row.regret == pytest.approx(3 * (3 / 4 - 1 / 2), abs=3 * row.standard_error)
    assert np.isnan(summary.asymptote)
    one = spectral.summarise(results.isel(run=7))
    assert one.single_copy == results.single_copy[7]


@pytest.mark.parametrize(
    ("over", "vary", "message"),
    [
        ({"gap": [0.1]}, two_arms, "cannot name a dimension"),
        ({"delta": [0.1, 0.1]}, two_arms, "distinct"),
        ({"delta": 0.1}, two_arms, "lists of values"),
        ({"delta": [0.1]}, None, r"vary\(delta\)"),
        ({"delta": [0.1]}, lambda delta: [0.5, delta], "must return a mapping"),
        ({"delta": [0.1]}, lambda delta: {"arms": [0.5]}, "give effect once"),
        ({"a": [1, 3]}, lambda a: two_arms(0.1) | {"policies": spectral.UCB1(a)}, "same labels"),
    ],
)
def test_a_bad_sweep_is_refused(over, vary, message):
    with pytest.raises(InputError, match=message):
        spectral.sweep(over, vary)


def test_classical_laws_are_diagonal_states():
    instance = REFERENCE["C"]
    results = spectral.simulate(instance.laws, instance.values, **SHORT)
    xr.testing.assert_allclose(results, instance.simulate(**SHORT))
    named = spectral.simulate({"a": 0.25, "b": 0.5}, [1, -1], **SHORT)
    np.testing.assert_allclose(named.mean_reward.sel(arm=["a", "b"]), [0.5, 0])
    for arms in [[0.5, 0.6]], [1.5, 0.2], [[0.2, 0.3, 0.5]]:
        with pytest.raises(InputError, match="probabilities"):
            spectral.simulate(arms, [0, 1])


def test_quantiles_and_the_law_of_the_final_regret():
    results = REFERENCE["C"].simulate("kl-ucb", 300, 100)
    results["regret"][0, :, -1] = np.random.default_rng(0).permutation(100) + 1.0
    found = spectral.regret_quantiles(results, [0.5, 0.99]).isel(policy=0, time=-1)
    # P(Binomial(100, ½) ≤ 39) = 0.018 and P(≤ 40) = 0.028, so the median lies in ranks 40 to 61.
    assert found.sel(level=0.5).to_dataarray().values.tolist() == [50, 40, 61]
    assert found.high.sel(level=0.99) == np.inf
    assert spectral.final_regret_law(results).sel(policy="kl-ucb", tail=0.1) == 91
    (row,) = spectral.summarise(results).policies
    assert (row.median, row.quantile_95, row.maximum) == (50, 95, 100)


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (7.56123, 0.0712, "7.56"),
        (123456.7, 2345, "123,500"),
        (7.56123e-160, 7e-162, "7.56e-160"),
        (0.45, 1e-17, "0.45"),
        (1 / 3, np.nan, "0.333333"),
        (np.nan, np.nan, "-"),
    ],
)
def test_printed_digits_end_where_the_error_begins(value, error, text):
    assert digits_for_error(value, error) == text


def test_the_interval_of_the_regret_stops_at_zero():
    results = spectral.simulate([0.6, 0.4], [0, 1], horizon=300, runs=2)
    results["regret"][0, :, -1] = [1, 3]
    (policy,) = spectral.summarise(results).policies
    # With one degree of freedom, Student's law is Cauchy's.
    assert (policy.low, policy.high) == (0, pytest.approx(2 + np.tan(0.475 * np.pi)))
