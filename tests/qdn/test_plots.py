import io

import networkx as nx
import numpy as np
import pytest

from bandits import plots, qdn
from bandits.plots.qdn import plot_paths, plot_regret, plot_reward
from tests.qdn.networks import fan


def labels(legend):
    return [text.get_text() for text in legend.get_texts()]


def test_negative_regret_keeps_its_band():
    results = qdn.simulate("adaptive", "link-model", runs=3)
    (panel,) = plot_regret(results).axes
    mean = results.regret.mean("run")[0]
    np.testing.assert_allclose(panel.lines[-1].get_ydata(), mean)
    assert panel.collections[0].get_paths()[0].vertices[:, 1].min() < mean.min() < 0


@pytest.mark.parametrize(
    ("scenario", "label"),
    [("all-busy", "oracle"), ("adaptive", "oracle for exp-ucb")],
)
def test_the_oracle_says_whose_attacks_it_faced(scenario, label):
    results = qdn.simulate(scenario, ["exp-ucb", "link-model"], runs=2, horizon=50)
    assert labels(plot_reward(results).axes[0].get_legend())[-1] == label


def test_only_the_most_used_of_many_paths_are_drawn():
    scenario = qdn.Scenario(fan([0.1] * 11 + [0.9]), horizon=500)
    shown = labels(plot_paths(qdn.simulate(scenario, "link-model", runs=2)).legends[0])
    assert len(shown) == 8 and shown[-1] == "11: s - 11 - t"


def test_one_agent_one_run_one_slot_and_names_that_look_like_formulas():
    network = qdn.Network(nx.Graph([("$\\a", "b$")]), "$\\a", "b$", probability=0.5, qubits=1)
    scenario = qdn.Scenario(network, horizon=1, name="$\\x$")
    results = qdn.simulate(scenario, {"_$\\y$": "exp-ucb"}, runs=1).isel(agent=0)
    assert qdn.summarise(results).agents[0][:2] == ("_$\\y$", 0.5)
    for figure in plots.figures(results).values():
        figure.savefig(io.BytesIO(), dpi=20)


def test_a_shift_is_marked_and_no_curve_lies_on_the_axis():
    results = qdn.simulate("attack-shift", "oracle", runs=1, horizon=3100, points=10)
    for figure in (plot_reward(results), plot_paths(results)):
        panel = figure.axes[0]
        assert [3000, 3000] in [list(line.get_xdata()) for line in panel.lines]
        assert panel.get_xlabel() == "slot (shift at 3000)"
    assert panel.get_ylim()[0] < -0.02
    beaten = qdn.simulate("adaptive", ["g-neural-ucb", "oracle"], runs=1, horizon=100)
    assert plot_reward(beaten).axes[0].get_ylim()[0] < -2
