"""What a run costs in time and memory: the counterpart of the paper's Table II."""

import time
import tracemalloc
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bandits.qdn.agents.catalogue import AgentChoices, as_policies
from bandits.qdn.agents.interface import Policy
from bandits.qdn.episode import play
from bandits.qdn.scenario import Scenario

WARM_UP_SLOTS = 20


class Cost(NamedTuple):
    agent: str
    seconds_per_slot: float  #: CPU time of a whole run, the network's part included, by its slots
    peak_bytes: int  #: the most that a run has allocated at once, as `tracemalloc` counts it


def measure_costs(scenario: Scenario, agents: AgentChoices, seed: int = 0) -> list[Cost]:
    """Time one run of each agent in this process, and trace the memory of another."""
    return [
        Cost(
            policy.name,
            seconds_per_slot(scenario, policy, seed),
            _peak_bytes(scenario, policy, seed),
        )
        for policy in as_policies(agents)
    ]


def seconds_per_slot(scenario: Scenario, policy: Policy, seed: int = 0) -> float:
    _run(replace(scenario, horizon=WARM_UP_SLOTS), policy, seed)
    start = time.process_time()
    _run(scenario, policy, seed)
    return (time.process_time() - start) / scenario.horizon


def _peak_bytes(scenario: Scenario, policy: Policy, seed: int) -> int:
    tracemalloc.start()
    try:
        _run(scenario, policy, seed)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def _run(scenario: Scenario, policy: Policy, seed: int) -> None:
    play(scenario, policy, np.array([scenario.horizon]), np.random.default_rng(seed))
