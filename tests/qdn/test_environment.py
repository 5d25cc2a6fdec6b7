import gymnasium
import networkx as nx
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from bandits import qdn
from bandits.qdn.environment import ENVIRONMENT_ID, RoutingEnv
from quantumkinf.base.errors import InputError


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["half-half", "adaptive"])
def test_it_passes_the_checker(name):
    check_env(gymnasium.make(ENVIRONMENT_ID, scenario=name).unwrapped)


def test_an_episode_earns_what_the_simulator_gives_for_the_same_choices():
    scenario = qdn.Scenario(qdn.paper_network(), qdn.MostUsed(3), 50, states="idle")
    results = qdn.simulate(scenario, "exp-ucb", runs=1).isel(agent=0, run=0)
    environment, total = RoutingEnv(scenario), 0.0
    environment.reset(seed=0)
    for slot, channels in enumerate(results.channels.values.astype(int)):
        links = scenario.network.routes.links
        path = int(channels[links[:, 0]].argmax())
        action = [path, *(channels[links[path]] - 1).clip(min=0)]
        observation, reward, terminated, truncated, info = environment.step(action)
        total += info["expected_reward"]
        assert total == pytest.approx(results.reward[slot])
        assert (observation[1], terminated, truncated) == (reward, False, slot == 49)
    with pytest.raises(InputError, match="call reset"):
        environment.step(action)


def test_an_allocation_is_cut_to_fit_and_a_closed_path_earns_nothing():
    graph = nx.Graph([("s", "t", {"channels": 0}), ("s", "r"), ("r", "t")])
    network = qdn.Network(graph, paths=[["s", "t"], ["s", "r", "t"]], probability=0.5, qubits=4)
    environment = RoutingEnv(qdn.Scenario(network))
    environment.reset(seed=0)
    assert environment.step(np.array([0, 1, 1]))[4] == {"allocation": (), "expected_reward": 0}
    info = environment.step([1, 2, 2])[4]
    assert (info["allocation"], info["expected_reward"]) == ((3, 1), pytest.approx(0.875 * 0.5))
    with pytest.raises(InputError, match="the action must be"):
        environment.step([2, 0, 0])
