"""`link-model` beside other learning agents, on scenarios that it was not tuned on.

python -m benchmarks.qdn_evaluation [--count 200]
"""

import argparse
import sys
from typing import NamedTuple

import numpy as np

from bandits import qdn
from bandits.qdn.attackers import BuiltIn
from benchmarks.qdn_scenarios import FAMILIES, allocation_count, draw_scenario
from benchmarks.timing import print_table

#: The agent was tuned on the seeds below 10,200.
FIRST_SEED = 20_000
OURS = "link-model"
BASELINES = ["even-thompson", "even-exp3", "random"]
PAPERS = ["exp-neural-ucb", "g-neural-ucb", "neural-ucb-random", "exp-ucb"]
#: The runs of link-model and the baselines; fewer where the attacker or the success is Python code.
RUNS, PYTHON_RUNS = 12, 4
#: Where link-model earns less than this fraction of a baseline, all get this many times the runs.
CLOSE, MORE_RUNS = 0.93, 4
#: Past these sizes the neural agents take several milliseconds a slot, and are left out.
MOST_ALLOCATIONS, MOST_HOPS = 10_000, 5


class Outcome(NamedTuple):
    seed: int
    family: str
    name: str
    rewards: dict[str, np.ndarray]
    """Each agent's total expected reward in each of its runs."""

    def mean(self, agent: str) -> float:
        return float(self.rewards[agent].mean())

    @property
    def best_rival(self) -> str:
        return max((agent for agent in self.rewards if agent != OURS), key=self.mean)

    @property
    def ratio(self) -> float:
        return self.mean(OURS) / self.mean(self.best_rival)

    @property
    def ratio_error(self) -> float:
        """The standard error of `ratio`, which counts no error for a rival that had one run."""
        both = [self.rewards[OURS], self.rewards[self.best_rival]]
        squares = [
            np.var(runs, ddof=1) / len(runs) / runs.mean() ** 2 for runs in both if runs[1:].size
        ]
        return self.ratio * float(np.sqrt(sum(squares)))


def play(scenario: qdn.Scenario, agents: list[str], runs: int, seed: int) -> dict:
    results = qdn.simulate(scenario, agents, runs, seed, points=1, progress=False)
    return dict(zip(agents, results.reward.values[..., -1], strict=True))


def against_baselines(seed: int, family: str, scenario: qdn.Scenario) -> Outcome:
    is_compiled = scenario.network.factors is not None and isinstance(scenario.attacker, BuiltIn)
    agents, runs = [OURS, *BASELINES], RUNS if is_compiled else PYTHON_RUNS
    outcome = Outcome(seed, family, scenario.name, play(scenario, agents, runs, seed))
    if outcome.ratio < CLOSE:
        outcome.rewards.update(play(scenario, agents, MORE_RUNS * runs, seed))
    return outcome


def suits_papers_agents(network: qdn.Network) -> bool:
    return allocation_count(network) <= MOST_ALLOCATIONS and network.routes.hops.max() <= MOST_HOPS


def evaluate(seed: int) -> Outcome:
    """A run of one of the paper's agents costs a hundred of ours, so each gets one at first."""
    family, scenario = draw_scenario(seed)
    outcome = against_baselines(seed, family, scenario)
    if suits_papers_agents(scenario.network):
        outcome.rewards.update(play(scenario, PAPERS, 1, seed))
        ahead = [name for name in PAPERS if outcome.mean(OURS) < CLOSE * outcome.mean(name)]
        if ahead:
            outcome.rewards.update(play(scenario, ahead, MORE_RUNS, seed))
    print(f"seed {seed}: {outcome.ratio:.2f} of {outcome.best_rival}", file=sys.stderr)
    return outcome


def lead(outcomes: list[Outcome], rival: str) -> float:
    """Our mean reward over the rival's, in the scenarios that the rival played."""
    shared = [each for each in outcomes if rival in each.rewards]
    ours, theirs = (sum(each.mean(agent) for each in shared) for agent in (OURS, rival))
    return ours / theirs if shared else np.inf


def print_tables(outcomes: list[Outcome]) -> None:
    groups = {name: [each for each in outcomes if each.family == name] for name in FAMILIES}
    groups = {name: group for name, group in groups.items() if group} | {"all": outcomes}

    def family_row(name: str) -> list[str]:
        group, ratios = groups[name], [each.ratio for each in groups[name]]
        rival = min(BASELINES + PAPERS, key=lambda rival: lead(group, rival))
        reward = np.mean([each.mean(OURS) for each in group])
        spread = (f"{ratio:.2f}" for ratio in np.quantile(ratios, [0, 0.5, 1]))
        return [name, f"{reward:.0f}", rival, f"{lead(group, rival):.3f}", *spread]

    def agent_row(agent: str) -> list[object]:
        shared = [each for each in outcomes if agent in each.rewards]
        means = (f"{np.mean([each.mean(name) for each in shared]):.0f}" for name in (agent, OURS))
        wins = sum(each.best_rival == agent and each.ratio < 1 for each in shared)
        return [agent, len(shared), *means, wins]

    header = ["family", "reward", "best rival", "ratio to it", "least", "median", "greatest"]
    print_table(
        "By family, with the ratios to each scenario's best rival", header, map(family_row, groups)
    )
    header = ["rival", "scenarios", "its mean reward", f"{OURS}'s there", "scenarios that it wins"]
    played = [name for name in BASELINES + PAPERS if any(name in each.rewards for each in outcomes)]
    print_table("By rival", header, map(agent_row, played))
    edges = [0, 0.85, 0.9, 0.95, 1, 1.05, 1.1, 1.25, 1.5, np.inf]
    counts = np.histogram([each.ratio for each in outcomes], edges)[0]
    header = ["ratio", f"below {edges[1]}", *(f"from {edge}" for edge in edges[1:-1])]
    print_table("The ratio to each scenario's best rival", header, [["scenarios", *counts]])
    print_table(
        "The ten lowest ratios",
        ["seed", "scenario", "reward", "best rival", "its reward", "ratio"],
        (
            [
                each.seed,
                each.name,
                f"{each.mean(OURS):.0f}",
                each.best_rival,
                f"{each.mean(each.best_rival):.0f}",
                f"{each.ratio:.2f} ± {each.ratio_error:.2f}",
            ]
            for each in sorted(outcomes, key=lambda each: each.ratio)[:10]
        ),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=200)
    options = parser.parse_args()
    seeds = range(FIRST_SEED, FIRST_SEED + options.count)
    print_tables([evaluate(seed) for seed in seeds])
