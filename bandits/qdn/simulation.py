"""Many runs of several agents in one scenario."""

import os
from dataclasses import replace
from functools import partial

import numpy as np
import xarray as xr

from bandits.experiments import Layout, Task, run_experiment
from bandits.qdn.agents.catalogue import AgentChoices, labelled_factories
from bandits.qdn.agents.interface import AgentFactory
from bandits.qdn.agents.paper import Composed
from bandits.qdn.attackers import Attacker
from bandits.qdn.episode import run_once
from bandits.qdn.routes import Integers
from bandits.qdn.scenario import Scenario
from bandits.qdn.scenario_file import load_scenario
from quantumkinf.base.conversion import as_count

Location = str | os.PathLike[str]
DEFAULT_AGENTS = ("link-model", "exp-neural-ucb")


def simulate(
    scenario: Scenario | Location = "all-busy",
    agents: AgentChoices = DEFAULT_AGENTS,
    runs: int = 10,
    seed: int = 0,
    workers: int = 1,
    attacker: Attacker | str | None = None,
    *,
    horizon: int | None = None,
    points: int = 400,
    store: Location | None = None,
    save_to: Location | None = None,
    scheduler: str | None = None,
    progress: bool | None = None,
) -> xr.Dataset:
    """Play each agent `runs` times. Run i has the same states and Markov attacks for all agents.

    The result has, by (agent, run, time), totals over the first `time` slots: the expected `reward`
    of Eq. 3, the hindsight `oracle` of Eq. 4, the `regret` of Eq. 5, the `successes` that came
    about, and the slots `attacked`. `probability` (agent, run, time, path) is the agent's law over
    paths, averaged since the previous time. The last time is the horizon.

    Args:
        scenario: one of `SCENARIOS`, a scenario file, or a `Scenario`.
        agents: names from `AGENTS` or factories (routes, horizon, rng); a mapping gives labels.
        attacker: replaces the scenario's. Any function (past_paths, rng) that returns the index of
            the path to attack, counted from 0, will do.
        horizon: replaces the scenario's.
        points: how many evenly spaced times to keep.
        workers, store, save_to, scheduler, progress: as for `bandits.experiments.run_experiment`.
    """
    if not isinstance(scenario, Scenario):
        scenario = load_scenario(scenario)
    if attacker is not None:
        scenario = replace(scenario, attacker=attacker)
    if horizon is not None:
        scenario = replace(scenario, horizon=horizon)
    points = min(as_count(points, "points"), scenario.horizon)
    times = np.arange(1, points + 1) * scenario.horizon // points
    tasks = [_task(scenario, *labelled, times) for labelled in labelled_factories(agents)]
    return run_experiment(
        tasks,
        _layout(scenario, times),
        runs=runs,
        seed=seed,
        workers=workers,
        store=store,
        save_to=save_to,
        scheduler=scheduler,
        progress=progress,
    )


def _task(scenario: Scenario, label: str, factory: AgentFactory, times: Integers) -> Task:
    if isinstance(factory, Composed):  # Refuse what is too large before any agent has run.
        factory(scenario.network.routes, scenario.horizon, np.random.default_rng(0))
    return Task(label, partial(run_once, scenario, factory, times))


def _layout(scenario: Scenario, times: Integers) -> Layout:
    network = scenario.network
    totals = dict.fromkeys(["reward", "oracle", "regret", "successes", "attacked"], ("time",))
    return Layout(
        kind="qdn",
        dimension="agent",
        variables={**totals, "probability": ("time", "path")},
        coords={
            "time": times,
            "path": np.arange(len(network.paths)),
            "route": ("path", [" - ".join(map(str, path)) for path in network.paths]),
            "state": list(map(str, network.states)),
        },
        instance={"best_success": (("state", "path"), network.best_success.copy())},
        attrs={"scenario": scenario.name, "horizon": scenario.horizon},
    )
