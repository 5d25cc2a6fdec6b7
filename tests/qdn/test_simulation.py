from itertools import cycle

import numpy as np
import pytest
import xarray as xr

from bandits import experiments, qdn
from bandits.experiments import workers
from quantumkinf.base.errors import InputError, LimitError
from tests.qdn.networks import final, shared_links

AGENTS = ["link-model", "exp-ucb"]


@pytest.mark.parametrize(
    ("scenario", "agent", "runs", "mean", "deviation"),
    [
        ("all-busy", "exp-neural-ucb", 3, 2130, 82),
        ("all-idle", "exp-neural-ucb", 2, 2656, 82),
        ("adaptive", "exp-neural-ucb", 1, 2478, 38),
        ("all-busy", "g-neural-ucb", 2, 2195, 111),
        ("adaptive", "g-neural-ucb", 1, 2, 1),
        ("all-busy", "neural-ucb-random", 2, 1900, 79),
        ("half-half", "exp-ucb", 3, 1249, 25),
        ("attack-shift", "exp-ucb", 2, 2799, 80),
    ],
)
@pytest.mark.slow
def test_rewards_agree_with_an_independent_prototype(scenario, agent, runs, mean, deviation):
    reward = final(qdn.simulate(scenario, agent, runs)).item()
    assert reward == pytest.approx(mean, abs=3 * deviation * np.sqrt(1 / runs + 1 / 10))


def test_the_dataset():
    results = qdn.simulate("half-half", AGENTS, runs=3, horizon=1001, points=7)
    assert results.reward.dims == results.regret.dims == ("agent", "run", "time")
    assert results.agent.values.tolist() == AGENTS
    assert results.sizes["time"] == 7 and results.time[-1] == 1001
    np.testing.assert_allclose(results.probability.sum("path"), 1)
    assert (abs(results.successes - results.reward) < 60).all()
    assert (results.oracle[0] == results.oracle[1]).all()


def test_a_run_depends_on_neither_its_company_nor_the_times_kept():
    both = qdn.simulate("half-half", AGENTS, runs=3, horizon=200)
    alone = qdn.simulate("half-half", "exp-ucb", runs=2, horizon=200, points=1)
    np.testing.assert_array_equal(alone.reward, both.reward[1:, :2, -1:])
    assert (qdn.simulate("half-half", AGENTS, 3, seed=1, horizon=200).reward != both.reward).any()


def test_workers_change_nothing():
    settings = {"runs": 3, "horizon": 100, "attacker": lambda past, rng: rng.integers(4)}
    one, two = (qdn.simulate("half-half", "exp-ucb", workers=n, **settings) for n in (1, 2))
    xr.testing.assert_identical(one, two)


def test_stored_runs_are_not_made_again(tmp_path, monkeypatch):
    first = qdn.simulate("all-busy", AGENTS, 2, horizon=50, store=tmp_path, save_to=tmp_path / "r")
    other = qdn.simulate("all-busy", AGENTS, 2, horizon=50, store=tmp_path, attacker="none")
    assert other.attacked.max() == 0 < first.attacked.max()
    monkeypatch.setattr(workers, "run_generator", None)
    xr.testing.assert_equal(qdn.simulate("all-busy", AGENTS, 2, horizon=50, store=tmp_path), first)
    xr.testing.assert_equal(experiments.load(tmp_path / "r"), first)


def test_states_follow_their_law_across_a_change():
    states = qdn.load_scenario("state-shift").draw_states(np.random.default_rng(0))
    np.testing.assert_allclose([states[:3000].mean(), states[3000:].mean()], [0.2, 0.8], atol=0.02)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "must be one of the network's states"),
        ({"states": "bussy"}, "did you mean 'busy'"),
        ({"states": {"busy": 0.5}}, "must sum to 1"),
        ({"states": "busy", "changes": {-1: "idle"}}, "slot of a change"),
        ({"states": "busy", "changes": ["idle"]}, "changes must map"),
        ({"states": "busy", "horizon": 0}, "horizon"),
    ],
)
def test_bad_scenarios_name_the_cause(settings, message):
    with pytest.raises(InputError, match=message):
        qdn.Scenario(qdn.paper_network(), **settings)


@pytest.mark.parametrize("settings", [{"horizon": 10**9}, {"runs": 10**6}])
def test_limits(settings):
    with pytest.raises(LimitError):
        qdn.simulate("all-busy", **settings)


def test_results_record_the_allocations_played():
    class Alternating:
        def __init__(self, routes, horizon, rng):
            self.choices = cycle([(0, [1, 3]), (1, [2, 1, 3]), (0, [2, 2])])

        def select(self, state):
            return next(self.choices)

        def update(self, success, attacked):
            pass

    scenario = qdn.Scenario(shared_links(), horizon=6)
    results = qdn.simulate(scenario, Alternating, runs=1).isel(agent=0, run=0)
    assert results.channels.sel(link="s - a").values.tolist() == [1, 2, 2] * 2
    assert results.channels.sel(link="b - t").values.tolist() == [0, 3, 0] * 2
    expected = [[1.5, 2.5, np.nan], [2, 1, 3], *[[np.nan] * 3] * 2]
    np.testing.assert_array_equal(results.allocation[0], expected)
    coarse = qdn.simulate(scenario, Alternating, runs=1, points=1)
    assert coarse.channels.sel(link="s - a").item() == pytest.approx(5 / 3)
