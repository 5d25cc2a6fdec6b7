import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure

import quantumkinf as qk
from bandits import experiments, spectral
from bandits.plots.identification import plot_intervals, plot_shots
from bandits.spectral.identification.decision import decision_on
from bandits.spectral.identification.simulation import replay
from tests.spectral.identification.plain import BELL, BELL_PROJECTOR, white


def test_shots_beside_the_baselines():
    results = spectral.identify([0.99, 0.98], [0, 1], runs=150, rules="all")
    shots = results.shots.mean("run").to_series()
    assert results.wrong.sum() == 0
    assert results.least_shots < shots["best-arm"] < 8100
    # An independent prototype needed 8100 shots, and these multiples of that for the baselines.
    multiples = {"uniform": 106, "elimination": 106, "lucb": 196, "kl-lucb": 5.2}
    assert (shots / 8100).drop("best-arm").to_dict() == pytest.approx(multiples, rel=0.12)


def test_elimination_saves_the_shots_of_poor_arms():
    results = spectral.identify([0.9, 0.8, 0.1], [0, 1], runs=5, rules=["uniform", "elimination"])
    uniform, elimination = results.pulls.mean("run").values
    assert uniform[2] == uniform[0] > 10 * elimination[2]


def test_shots_approach_the_lower_bound_in_the_optimal_shares():
    results = spectral.identify([0.9, 0.85, 0.7], [0, 1], delta=1e-100, runs=20)
    assert 1 < results.shots.mean() / results.least_shots < 1.08
    shares = (results.pulls / results.shots).mean(["rule", "run"])
    np.testing.assert_allclose(shares, results.optimal_share, atol=0.02)


@pytest.mark.parametrize("settings", [None, "pauli"])
@pytest.mark.parametrize(("second", "epsilon"), [(0.9, 0), (0.899, 0), (0.89, 0.01 - 1e-12)])
def test_errors_at_ties_stay_below_delta(settings, second, epsilon):
    options = {"runs": 100, "max_shots": 20_000, "every_job": True, "settings": settings}
    results = spectral.identify([white(0.9), white(second)], BELL, 0.2, epsilon, **options)
    assert results.wrong.mean() <= 0.2
    assert ((results.chosen == -1) == (results.shots == 20_000)).all()


@pytest.mark.parametrize("settings", [None, "pauli"])
def test_a_run_stops_when_decide_does(settings):
    arms = [white(0.8), white(0.95), white(0.9)]
    results = spectral.identify(arms, BELL, runs=1, settings=settings, every_job=True)
    looks = list(replay(results, 0, 300))[-4:]
    assert looks[-1].tally.counts.sum() == results.shots.item()
    decisions = [decision_on(look._replace(settings=[None] * 9), 0.05) for look in looks]
    assert [decision.best for decision in decisions] == [None] * (len(looks) - 1) + [1]
    for (low, high), mean in zip(decisions[-1].intervals.values(), (0.8, 0.95, 0.9), strict=True):
        assert low < mean < high


def test_local_measurements_cost_more_and_the_baselines_find_the_best():
    arms = {"poor": white(0.85), "good": white(0.95)}
    rules = ["best-arm", "kl-lucb"]
    joint = spectral.identify(arms, BELL_PROJECTOR, 1e-20, runs=20, rules=rules)
    local = spectral.identify(arms, BELL_PROJECTOR, 1e-20, runs=20, rules=rules, settings="pauli")
    assert (local.chosen == 1).all()
    # A white Bell state passes a stabiliser's test with the chance (1 + 2f)/3.
    price = spectral.characteristic_time([0.9, 2.9 / 3], [0, 1]).value / joint.characteristic_time
    np.testing.assert_allclose(local.shots.mean("run") / joint.shots.mean("run"), price, rtol=0.15)


def test_stored_runs_over_several_deltas_are_the_same(tmp_path):
    options = {"arms": [0.9, 0.7], "effect": [0, 1], "delta": [0.05, 1e-6]}
    spectral.identify(**options, runs=2, store=tmp_path)
    results = spectral.identify(**options, runs=4, store=tmp_path)
    xr.testing.assert_equal(experiments.load(tmp_path).shots, results.shots)
    alone = spectral.identify([0.9, 0.7], [0, 1], 1e-6, runs=4)
    assert (results.shots.sel(delta=1e-6) == alone.shots).all()
    one = spectral.summarise_identification(results.sel(delta=1e-6, rule="best-arm"))
    assert one.rules == spectral.summarise_identification(alone).rules
    assert one.rules == spectral.summarise_identification(results).rules[1:]


def test_a_tie_at_the_default_budget_is_undecided():
    results = spectral.identify([0.5, 0.5], [0, 1], 1e-6, runs=2, rules=["best-arm", "lucb"])
    assert (results.chosen == -1).all()
    assert "over 1,000,000,000" in str(spectral.summarise_identification(results))


@pytest.mark.parametrize(
    "options", [{"rules": "z-test"}, {"delta": 0}, {"delta": []}, {"batch": 0}, {"settings": "X"}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(qk.InputError):
        spectral.identify([0.9, 0.7], [0, 1], **options)


def test_the_plots_show_the_results_on_the_given_axes():
    options = {"runs": 3, "max_shots": 3000, "rules": ["best-arm", "lucb"]}
    results = spectral.identify({"$a": 0.9, "b": 0.7}, [0, 1], [0.05, 1e-6], **options)
    left, right = Figure().subplots(1, 2)
    assert plot_shots(results, ax=left) is plot_intervals(results, 2, ax=right)
    np.testing.assert_allclose(left.lines[0].get_ydata(), results.shots[:, 0].mean("run"))
    np.testing.assert_allclose(left.lines[-1].get_ydata(), results.least_shots)
    assert "some runs undecided" in [text.get_text() for text in left.get_legend().get_texts()]
    assert right.lines[0].get_xdata()[-1] == results.shots[0, 0, 2]
