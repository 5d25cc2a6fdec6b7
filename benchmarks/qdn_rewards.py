"""Rewards in the paper's scenarios and in hard cases: python -m benchmarks.qdn_rewards [TABLE ...].

The tables are `paper`, `cases` and `attackers`.
"""

import sys
from collections.abc import Iterator

import networkx as nx

from bandits import qdn
from bandits.qdn.results import AgentSummary
from benchmarks.qdn_attackers import ATTACKERS
from benchmarks.timing import print_table

SEED = 2027
OURS = "link-model"
BASELINES = ["even-thompson", "even-exp3", "random"]


def outcomes(scenario: qdn.Scenario, agents: list[str], runs: int, **options) -> list[AgentSummary]:
    return qdn.summarise(qdn.simulate(scenario, agents, runs, SEED, points=1, **options)).agents


def reward_table(title: str, scenarios: dict[str, qdn.Scenario], runs: int) -> None:
    def row(name: str) -> list[str]:
        agents = outcomes(scenarios[name], [OURS, *BASELINES], runs)
        informed = qdn.informed_reward(scenarios[name])
        cells = [f"{agent.reward:.0f} ± {agent.reward_error:.0f}" for agent in agents]
        share = f"{agents[0].reward / informed:.1%}"
        return [name, f"{informed:.0f}", cells[0], share, f"{agents[0].regret:.0f}", *cells[1:]]

    header = ["scenario", "informed", OURS, "of informed", "its regret", *BASELINES]
    print_table(f"{title}: total expected reward, {runs} runs", header, map(row, scenarios))


def paper() -> None:
    scenarios = {name: qdn.load_scenario(name) for name in qdn.SCENARIOS}
    reward_table("The paper's scenarios", scenarios, 100)


def four_paths(first: float | dict[int, float]) -> qdn.Network:
    """Paths of successes `first`, 0.4, 0.3 and 0.3, with nothing to allocate."""
    graph = nx.Graph([(number, "t", {"probability": 1.0}) for number in range(4)])
    for number, success in enumerate([first, 0.4, 0.3, 0.3]):
        graph.add_edge("s", number, probability=success)
    return qdn.Network(graph, paths=[["s", number, "t"] for number in range(4)], channels=1)


def two_paths(crosstalk: float, qubits: int) -> qdn.Network:
    graph = nx.Graph()
    links = [("s", "a", 0.6), ("a", "t", 0.5), ("s", "b", 0.4), ("b", "t", 0.7)]
    graph.add_weighted_edges_from(links, "probability")
    return qdn.Network(graph, "s", "t", qubits=qubits, crosstalk=crosstalk)


def cases() -> None:
    bursts = qdn.Periodic([0, None], [5, 15])
    scenarios = {
        "crosstalk 0.5, 32 qubits": qdn.Scenario(two_paths(0.5, 32)),
        "crosstalk 0.7, 16 qubits": qdn.Scenario(two_paths(0.7, 16)),
        "crosstalk 1, 16 qubits": qdn.Scenario(two_paths(1.0, 16)),
        "best path hit in 5 slots of 20": qdn.Scenario(four_paths(0.9), bursts),
        "the same, 40,000 slots": qdn.Scenario(four_paths(0.9), bursts, 40_000),
        "best path repaired at slot 1000": qdn.Scenario(four_paths({0: 0.05, 1000: 0.95})),
        "best path fails at slot 2000": qdn.Scenario(four_paths({0: 0.9, 2000: 0.05})),
    }
    reward_table("Hard cases", scenarios, 20)


def attackers() -> None:
    idle, agents = qdn.load_scenario("all-idle"), [OURS, "even-thompson", "even-exp3"]

    def row(name: str) -> Iterator[str]:
        yield name
        for agent in outcomes(idle, agents, 3, attacker=ATTACKERS[name], horizon=2000):
            yield f"{agent.reward:.0f} ± {agent.reward_error:.0f}"

    title = "Attackers that react: total expected reward in 2000 slots of all-idle, 3 runs"
    print_table(title, ["attacker", *agents], map(row, ATTACKERS))


if __name__ == "__main__":
    tables = {table.__name__: table for table in (paper, cases, attackers)}
    for name in sys.argv[1:] or tables:
        tables[name]()
