"""Many runs of several agents in one scenario."""

import os
from dataclasses import replace
from functools import partial

import numpy as np
import xarray as xr

from bandits.experiments import Layout, Task, run_experiment
from bandits.experiments.fingerprint import UnreadableError, fingerprint
from bandits.experiments.runner import checked_table
from bandits.qdn.agents.catalogue import AgentChoices, as_policies
from bandits.qdn.agents.interface import Policy
from bandits.qdn.attackers import Attacker, BuiltIn, Markov
from bandits.qdn.episode import run_once
from bandits.qdn.routes import Integers
from bandits.qdn.scenario import Scenario
from bandits.qdn.scenario_file import load_scenario
from quantumkinf.base.conversion import as_count
from quantumkinf.base.errors import InputError

Location = str | os.PathLike[str]
DEFAULT_AGENTS = ("link-model", "exp-neural-ucb")
#: What a run measures, with its dimensions after agent and run.
MEASURED = {
    **dict.fromkeys(["reward", "oracle", "regret", "successes", "attacked"], ("time",)),
    "probability": ("time", "path"),
    "channels": ("time", "link"),
    "allocation": ("state", "path", "hop"),
}
_POINTS = 400


def simulate(
    scenario: Scenario | Location = "all-busy",
    agents: AgentChoices = DEFAULT_AGENTS,
    runs: int = 10,
    seed: int = 0,
    workers: int = 1,
    attacker: Attacker | str | None = None,
    *,
    horizon: int | None = None,
    points: int = _POINTS,
    store: Location | None = None,
    save_to: Location | None = None,
    scheduler: str | None = None,
    progress: bool | None = None,
) -> xr.Dataset:
    """Play each agent `runs` times. Run i has the same states and Markov attacks for all agents.

    Parameters
    ----------
    scenario : Scenario, str or path
        A scenario, one of `SCENARIOS`, or a scenario file.
    agents : name, factory, or a list or mapping of them
        Names from `AGENTS`, "oracle", or functions (routes, horizon, rng) that make an `Agent`.
        The keys of a mapping are the labels.
    runs : int
    seed : int
    attacker : optional
        Replaces the scenario's; see `Scenario`.
    horizon : int, optional
        Replaces the scenario's number of slots.
    points : int
        How many evenly spaced times to keep. The last is the horizon.
    workers, store, save_to, scheduler, progress
        As for `bandits.experiments.run_experiment`.

    Returns
    -------
    xarray.Dataset
        By (agent, run, time), totals over the first `time` slots: the expected `reward` of Eq. 3,
        the hindsight `oracle` of Eq. 4, the `regret` of Eq. 5, the `successes` that came about,
        and the slots `attacked`. Averaged since the previous time: the `probability` of each path
        and the `channels` in use on each link. `allocation` (agent, run, state, path, hop) is the
        mean allocation over the slots in which the path was played.

    Raises
    ------
    InputError
        If an agent chooses what is not feasible, or a `success` function changes between calls.
    LimitError
        If an agent cannot handle a network of this size, or the result would be too large.

    Examples
    --------
    >>> from bandits import qdn
    >>> results = qdn.simulate("all-busy", "oracle", runs=2, horizon=100, attacker="none")
    >>> results.allocation.sel(agent="oracle", run=0, state="busy", path=0).values
    array([ 4.,  4., nan])
    """
    if not isinstance(scenario, Scenario):
        scenario = load_scenario(scenario)
    if attacker is not None:
        scenario = replace(scenario, attacker=attacker)
    if horizon is not None:
        scenario = replace(scenario, horizon=horizon)
    return run_experiment(
        *_experiment(scenario, agents, points),
        runs=runs,
        seed=seed,
        workers=workers,
        store=store,
        save_to=save_to,
        scheduler=scheduler,
        progress=progress,
    )


def check_saving(
    scenario: Scenario, agents: AgentChoices, runs: int, seed: int, save_to: Location
) -> None:
    """Raise now if `simulate` would refuse these arguments, or the file `save_to`."""
    checked_table(*_experiment(scenario, agents, _POINTS), runs, seed, True, save_to)


def _experiment(scenario: Scenario, agents: AgentChoices, points: int) -> tuple[list[Task], Layout]:
    points = min(as_count(points, "points"), scenario.horizon)
    times = np.arange(1, points + 1) * scenario.horizon // points
    tasks = [_task(scenario, policy, times) for policy in as_policies(agents)]
    return tasks, _layout(scenario, times)


def _task(scenario: Scenario, policy: Policy, times: Integers) -> Task:
    # An agent that cannot play this scenario is refused before any other has run.
    policy.start(scenario, np.random.default_rng(0))
    run = run_once if isinstance(scenario.attacker, BuiltIn) else _run_with_users_attacker
    return Task(policy.name, partial(run, scenario, policy, times))


def _run_with_users_attacker(
    scenario: Scenario, policy: Policy, times: Integers, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """`run_once`, refused if the attacker has left a memory of it that copying does not reset."""
    try:
        before = fingerprint(scenario.attacker)
    except UnreadableError:
        return run_once(scenario, policy, times, rng)
    variables = run_once(scenario, policy, times, rng)
    if fingerprint(scenario.attacker) != before:
        raise InputError(
            "the attacker changed a variable outside itself, which would carry over to the next "
            "run: make it an object with __call__ that keeps its memory in its own attributes, "
            "and draw random numbers from the rng that it is given"
        )
    return variables


def _layout(scenario: Scenario, times: Integers) -> Layout:
    network = scenario.network
    shares = np.bincount(network.periods(scenario.horizon)) / scenario.horizon
    best_success = np.tensordot(shares, network.best_success_by_period[: len(shares)], 1)
    changes = _change_slots(scenario)
    return Layout(
        kind="qdn",
        dimension="agent",
        variables=MEASURED,
        coords={
            "time": times,
            "path": np.arange(len(network.paths)),
            "route": ("path", [" - ".join(map(str, path)) for path in network.paths]),
            "state": list(map(str, network.states)),
            "link": [" - ".join(map(str, link)) for link in network.links],
            "hop": np.arange(network.routes.hops.max()),
        },
        instance={"best_success": (("state", "path"), best_success)},
        attrs={"scenario": scenario.name, "horizon": scenario.horizon}
        | ({"change_slots": " ".join(map(str, changes))} if changes else {}),
    )


def _change_slots(scenario: Scenario) -> list[int]:
    """The slots at which the states' law, a link's rate or a Markov attacker's law changes."""
    slots = {start for start, _, _ in scenario.phases()}
    slots.update(scenario.network.period_starts.tolist())
    if isinstance(scenario.attacker, Markov):
        slots.update(scenario.attacker.matrices)
    return sorted(slot for slot in slots if 0 < slot < scenario.horizon)
