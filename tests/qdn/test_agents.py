import networkx as nx
import numpy as np
import pytest

from bandits import qdn
from quantumkinf.base.errors import InputError
from tests.qdn.networks import chain, fan, final

ROUTES = qdn.paper_network().routes


def test_eq_9_is_unbiased():
    law, outcomes = np.array([0.2, 0.5, 0.3]), [1.0, 0.0, 0.4]
    mean = sum(law[path] * qdn.importance_weighted(outcomes[path], path, law) for path in range(3))
    np.testing.assert_allclose(mean, outcomes)


def test_eq_10_survives_large_scores():
    law = qdn.exp3_law(1e6 + np.log([1, 3]) / 0.5, learning_rate=0.5, exploration=0.2)
    np.testing.assert_allclose(law, [0.3, 0.7])


def test_linucb_is_ridge_regression():
    rng, arms = np.random.default_rng(0), ROUTES.allocations(0, 2)
    learner = qdn.LinUCB(ROUTES, 2, 100, rng)
    played, outcomes = rng.choice(arms, 30), rng.random(30) < 0.5
    for arm, outcome in zip(played, outcomes, strict=True):
        learner.learn(arm, outcome)
    inverse = np.linalg.inv(np.eye(3) + played.T @ played)
    expected = arms @ inverse @ played.T @ outcomes + np.sqrt(np.diag(arms @ inverse @ arms.T))
    np.testing.assert_allclose(learner.upper_bounds(0, arms), expected)


def test_an_agent_is_told_nothing_but_the_feasible_set_and_two_truth_values():
    def told(probabilities):
        seen = []

        class Spy:
            def __init__(self, routes, horizon, rng):
                seen.append([[array.tolist() for array in routes], horizon, rng.random()])
                routes.channels[:] = 0

            def select(self, state):
                return 0, [1, 1]

            def update(self, *news):
                assert [type(item) for item in news] == [bool, bool]

        qdn.simulate(qdn.Scenario(fan(probabilities), "none", 20), Spy, runs=1)
        return seen

    assert told([0.9, 0.1]) == told([0.2, 0.6]) != []


@pytest.mark.parametrize("agent", qdn.AGENTS)
def test_no_agent_takes_a_closed_path(agent):
    graph = nx.Graph([("s", "t", {"channels": {"down": 0, "up": 2}}), ("s", "r"), ("r", "t")])
    network = qdn.Network(graph, paths=[["s", "t"], ["s", "r", "t"]], probability=0.5, qubits=3)
    scenario = qdn.Scenario(network, "adaptive", 200, states="down", changes={100: "up"})
    direct = qdn.simulate(scenario, agent, runs=1).probability.sel(path=0)
    assert direct.sel(time=slice(100)).max() == 0
    assert agent == "g-neural-ucb" or direct.max() > 0


@pytest.mark.parametrize("agent", qdn.AGENTS)
@pytest.mark.parametrize("horizon", [1, 2, 60])
def test_a_single_perfect_link_always_succeeds(agent, horizon):
    scenario = qdn.Scenario(chain(1, probability=1.0, qubits=1), horizon=horizon)
    assert final(qdn.simulate(scenario, agent, runs=1), "successes").item() == horizon


def test_steps_out_of_order_are_refused_and_change_nothing():
    agent, twin = (qdn.make_agent("link-model", ROUTES, horizon=2) for _ in range(2))
    with pytest.raises(InputError, match="call select first"):
        agent.update(True)
    with pytest.raises(InputError, match="state must be from 0 to 1"):
        agent.select(2)
    with pytest.raises(InputError, match="give the state"):
        agent.select()
    for _ in range(2):
        assert agent.select(1) == twin.select(1)
        with pytest.raises(InputError, match="called twice"):
            agent.select(1)
        with pytest.raises(InputError, match="must be 0 or 1"):
            agent.update(0.83)
        with pytest.raises(InputError, match="cannot be a success"):
            agent.update(True, attacked=True)
        agent.update(1)
        twin.update(True)
    with pytest.raises(InputError, match="horizon"):
        agent.select(1)


@pytest.mark.parametrize("choice", [(0, [5, 5]), (4, [1, 1]), (0, [1.5, 1]), (0, [1]), 0, None])
def test_an_infeasible_choice_is_refused(choice):
    class Greedy:
        def __init__(self, routes, horizon, rng):
            pass

        def select(self, state):
            return choice

    with pytest.raises(InputError, match=r"not feasible|must return"):
        qdn.simulate("all-busy", Greedy, runs=1)


def test_an_unknown_agent_gets_a_suggestion():
    with pytest.raises(InputError, match="did you mean 'exp-neural-ucb'"):
        qdn.simulate("all-busy", ["EXPNeuralUCB"])
