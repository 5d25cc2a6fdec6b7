"""The tables of docs/link-model.md: python -m benchmarks.qdn_rewards [TABLE ...].

Neither the seed, the networks nor the attackers here were used to tune `link-model`.
"""

import sys
from collections.abc import Iterator

import numpy as np

from bandits import qdn
from bandits.qdn.results import AgentSummary
from benchmarks import qdn_networks
from benchmarks.qdn_attackers import ATTACKERS
from benchmarks.timing import print_table
from quantumkinf.base.errors import LimitError

SEED = 2027
NETWORK_SEEDS = range(100, 108)
OURS, THEIRS = "link-model", "exp-neural-ucb"


def outcome(scenario: qdn.Scenario, agent: str, runs: int, **options: object) -> AgentSummary:
    return qdn.summarise(qdn.simulate(scenario, agent, runs, SEED, points=1, **options)).agents[0]


def scenarios() -> None:
    def row(name: str) -> list[str]:
        scenario = qdn.load_scenario(name)
        ours, told = outcome(scenario, OURS, 200), qdn.informed_reward(scenario)
        regret = f"{ours.regret:.0f} ± {ours.regret_error:.0f}"
        return [name, regret, f"{ours.reward:.0f}", f"{told:.0f}", f"{ours.reward / told:.1%}"]

    header = ["scenario", "regret", "reward", "told all rates", "fraction"]
    print_table(f"{OURS}, 200 runs", header, map(row, qdn.SCENARIOS))


def attackers() -> None:
    settings = {name: qdn.load_scenario(name) for name in ["all-busy", "all-idle"]}
    settings["nothing to allocate"] = qdn.Scenario(
        qdn_networks.nothing_to_allocate([0.85, 0.8, 0.75, 0.7])
    )

    def row(name: str) -> Iterator[str]:
        yield name
        for scenario in settings.values():
            ours = outcome(scenario, OURS, 10, attacker=ATTACKERS[name])
            theirs = outcome(scenario, THEIRS, 5, attacker=ATTACKERS[name])
            ratio = ours.reward / theirs.reward
            error = np.hypot(ours.reward_error, ratio * theirs.reward_error) / theirs.reward
            yield f"{ratio:.3f} ± {error:.3f}"

    title = f"Reward of {OURS} (10 runs) over that of {THEIRS} (5 runs)"
    print_table(title, ["attacker", *settings], map(row, ATTACKERS))


def networks() -> None:
    families = {
        "unequal links": [qdn_networks.unequal_links(seed) for seed in NETWORK_SEEDS],
        "ten long paths": [qdn_networks.long_paths(seed) for seed in NETWORK_SEEDS],
        "crosstalk": [qdn_networks.unequal_links(seed, crosstalk=0.2) for seed in NETWORK_SEEDS],
    }
    for seed in NETWORK_SEEDS:
        for name, network in qdn_networks.against_eq_1(seed).items():
            families.setdefault(name, []).append(network)
    print_table(
        "Reward as a fraction of that of the player told all rates",
        ["networks", f"{OURS}: mean", "worst", f"{THEIRS}: mean", "worst", "least ratio"],
        ([name, *_fractions(family)] for name, family in families.items()),
    )


def _fractions(family: list[qdn.Network]) -> list[str]:
    cases = [
        qdn.Scenario(network, qdn_networks.random_markov(len(network.paths), seed))
        for network, seed in zip(family, NETWORK_SEEDS, strict=True)
    ]
    told = np.array(list(map(qdn.informed_reward, cases)))
    ours = [outcome(case, OURS, 10).reward for case in cases] / told
    cells = [f"{ours.mean():.1%}", f"{ours.min():.1%}"]
    try:
        theirs = [outcome(case, THEIRS, 2).reward for case in cases] / told
    except LimitError:
        return [*cells, "too many arms", "", ""]
    return [*cells, f"{theirs.mean():.1%}", f"{theirs.min():.1%}", f"{min(ours / theirs):.2f}"]


if __name__ == "__main__":
    tables = {table.__name__: table for table in (scenarios, attackers, networks)}
    for name in sys.argv[1:] or tables:
        tables[name]()
