from functools import partial

import networkx as nx
import numpy as np
import pytest

from bandits import qdn
from bandits.qdn.agents.neural import perceptron
from bandits.qdn.agents.neural.design import InverseDesign, KernelDesign
from quantumkinf.base.errors import InputError, LimitError
from tests.qdn.dense import DenseExpNeuralUCB, DenseNetwork, DenseNeuralUCB
from tests.qdn.networks import chain

NETWORK = qdn.paper_network()


def unit_rows(rng, count, dimension):
    rows = rng.normal(size=(count, dimension))
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@pytest.mark.parametrize("depth", [2, 3, 4])
def test_gradient_agrees_with_finite_differences(depth):
    rng = np.random.default_rng(depth)
    network = qdn.Perceptron(3, 8, depth, rng)
    network.weights += rng.normal(0, 0.2, network.weights.shape)
    inputs, start = unit_rows(rng, 5, 3), network.weights.copy()
    gradient = network.gradient(inputs)

    def moved(step):
        network.weights = start + step.reshape(start.shape)
        return network.output(inputs)

    differences = [(moved(step) - moved(-step)) / 2e-6 for step in 1e-6 * np.eye(start.size)]
    assert np.abs(gradient).max() > 0.1
    np.testing.assert_allclose(gradient, np.transpose(differences), atol=1e-8)


@pytest.mark.parametrize("depth", [2, 3])
def test_folded_network_starts_at_zero_with_the_papers_kernel(depth):
    inputs = unit_rows(np.random.default_rng(0), 6, 4)
    network = qdn.Perceptron(4, 128, depth, rng=1)
    dense = DenseNetwork(4, 128, depth, np.random.default_rng(1)).evaluate(inputs)[1]
    folded = network.gradient(inputs)
    np.testing.assert_allclose(network.output(inputs), 0, atol=1e-13)
    np.testing.assert_allclose(folded @ folded.T, dense @ dense.T, rtol=1e-12)


@pytest.mark.parametrize("form", [InverseDesign, KernelDesign])
@pytest.mark.parametrize("depth", [2, 3])
def test_both_forms_of_the_design_are_the_full_matrix(form, depth, monkeypatch):
    monkeypatch.setattr(perceptron, "BLOCK_ENTRIES", 100)
    rng = np.random.default_rng(0)
    network = qdn.Perceptron(3, 10, depth, rng)
    design, matrix = form(network, 0.5), 0.5 * np.eye(network.weights.size)
    for point in unit_rows(rng, 40, 3):
        design.add(point)
        matrix += np.outer(network.gradient(point), network.gradient(point)) / 10
        network.weights += rng.normal(0, 0.02, network.weights.shape)
    inputs = unit_rows(rng, 25, 3)
    gradients = network.gradient(inputs)
    expected = np.diag(gradients @ np.linalg.solve(matrix, gradients.T)) / 10
    np.testing.assert_allclose(design.variances(inputs), expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("slots", "settings"),
    [
        (40, {}),
        (500, {"width": 16}),
        (200, {"width": 12, "regularisation": 0.05}),
        (120, {"width": 6, "depth": 4}),
    ],
)
def test_fast_agent_takes_the_decisions_of_the_dense_one(slots, settings):
    fast = qdn.Composed(qdn.Exp3, partial(qdn.NeuralUCB, **settings))
    dense = partial(DenseExpNeuralUCB, **settings)
    agents = [qdn.make_agent(agent, NETWORK.routes, 4000, seed=3) for agent in (fast, dense)]
    rng, choices = np.random.default_rng(0), set()
    for state in rng.integers(2, size=slots):
        choice = agents[0].select(state)
        assert choice == agents[1].select(state)
        np.testing.assert_allclose(agents[0].probabilities, agents[1].probabilities)
        attacked = rng.random() < 0.25
        success = not attacked and rng.random() < NETWORK.success(*choice)
        for agent in agents:
            agent.update(success, attacked)
        choices.add(choice)
    assert len(choices) > 10


def test_screened_bounds_are_exact_at_the_top_and_upper_bounds_elsewhere():
    fast, dense = (
        learner(NETWORK.routes, 3, 4000, np.random.default_rng(0), width=16)
        for learner in (qdn.NeuralUCB, DenseNeuralUCB)
    )
    arms, rng = NETWORK.routes.allocations(1, 3), np.random.default_rng(1)
    for _ in range(150):
        bounds, exact = fast.upper_bounds(1, arms), dense.upper_bounds(1, arms)
        assert bounds.max() == pytest.approx(exact.max(), abs=1e-8)
        assert (bounds >= exact - 1e-8).all()
        arm = arms[exact.argmax()]
        success = rng.random() < NETWORK.success(3, arm)
        fast.learn(arm, success)
        dense.learn(arm, success)


def test_a_deep_network_of_the_papers_width_runs():
    deep = qdn.Composed(qdn.Exp3, partial(qdn.NeuralUCB, depth=3))
    assert qdn.simulate("all-busy", deep, runs=1, horizon=20).reward[0, 0, -1] > 0


@pytest.mark.parametrize("agent", ["exp-neural-ucb", "g-neural-ucb", "exp-ucb"])
def test_too_many_arms_are_refused_in_favour_of_link_model(agent):
    scenario = qdn.Scenario(chain(12, probability=0.4, qubits=20))
    with pytest.raises(LimitError, match="link-model"):
        qdn.simulate(scenario, agent)


def test_too_large_a_design_is_refused():
    wide = qdn.Composed(qdn.Exp3, partial(qdn.NeuralUCB, depth=3))
    network = qdn.Network(nx.path_graph(3), 0, 2, probability=0.5, qubits=4)
    with pytest.raises(LimitError, match="shorter horizon"):
        qdn.simulate(qdn.Scenario(network, horizon=100_000), wide)


@pytest.mark.parametrize("settings", [{"width": 7}, {"depth": 1}, {"width": 4096, "depth": 3}])
def test_impossible_networks_are_refused(settings):
    with pytest.raises(InputError):
        qdn.Perceptron(3, **settings)
