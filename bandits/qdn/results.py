"""The end of a simulation: what each agent earned, and where it went."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from bandits.experiments import confidence_band, restore_axes
from quantumkinf.base.errors import InputError
from quantumkinf.base.results import Result, digits_for_error


class AgentSummary(NamedTuple):
    """Means over runs; each `_error` is a standard error, and NaN for a single run."""

    name: str
    reward: float
    reward_error: float
    regret: float
    regret_error: float
    attacked: float  #: the fraction of slots in which its path was attacked
    shares: list[float]  #: each path's probability, averaged over the horizon


class PathSummary(NamedTuple):
    route: str
    best_success: dict[str, float]  #: of its best allocation in each state, when not attacked


@dataclass(frozen=True, repr=False, eq=False)
class Summary(Result):
    """Each agent's total expected reward and regret at the horizon.

    Attributes
    ----------
    scenario : str
    horizon, runs, seed : int
    agents : list
        For each agent: its `name`; its mean `reward` and `regret`, with the standard errors
        `reward_error` and `regret_error`; the fraction of slots in which it was `attacked`; and
        each path's share of its slots, as `shares`.
    paths : list
        For each path: its `route`, and its `best_success` in each state.

    Examples
    --------
    >>> from bandits import qdn
    >>> summary = qdn.summarise(qdn.simulate("all-busy", "oracle", runs=2, horizon=100))
    >>> summary.paths[0].route, round(summary.paths[0].best_success["busy"], 4)
    ('Alice - R1a - Bob', 0.8268)
    """

    scenario: str
    horizon: int
    runs: int
    seed: int
    agents: list[AgentSummary]
    paths: list[PathSummary]

    def heading(self) -> str:
        runs = f"mean of {self.runs:,} runs" if self.runs > 1 else "one run"
        return f"{self.scenario}: totals over {self.horizon:,} slots ({runs}, seed {self.seed})"

    def table_columns(self) -> dict[str, Any]:
        names = AgentSummary._fields[:-1]
        return {name: [getattr(row, name) for row in self.agents] for name in names}

    def printed_columns(self) -> dict[str, Any]:
        return {
            "name": [row.name for row in self.agents],
            "reward": [_with_error(row.reward, row.reward_error) for row in self.agents],
            "regret": [_with_error(row.regret, row.regret_error) for row in self.agents],
            "attacked": [f"{row.attacked:.1%}" for row in self.agents],
        }


def summarise(results: xr.Dataset) -> Summary:
    """The means over runs at the last time of a simulation.

    Parameters
    ----------
    results : xarray.Dataset
        From `simulate`, or a selection of its agents or runs.

    Returns
    -------
    Summary

    Raises
    ------
    InputError
        If `results` come from another kind of experiment.

    Examples
    --------
    >>> from bandits import qdn
    >>> results = qdn.simulate("all-busy", "oracle", runs=2, horizon=100, attacker="none")
    >>> round(qdn.summarise(results).agents[0].reward, 2)
    82.68
    """
    results = with_agent_axis(results)
    states, routes = results["state"].values.tolist(), results["route"].values.tolist()
    successes = results["best_success"].values.T.tolist()
    return Summary(
        scenario=str(results.attrs["scenario"]),
        horizon=int(results["time"][-1]),
        runs=run_count(results),
        seed=int(results.attrs["seed"]),
        agents=[_agent(results.sel(agent=name)) for name in results["agent"].values],
        paths=[
            PathSummary(route, dict(zip(states, success, strict=True)))
            for route, success in zip(routes, successes, strict=True)
        ],
    )


def with_agent_axis(results: xr.Dataset) -> xr.Dataset:
    """`results`, with the axes restored if one agent or one run has been selected from them."""
    if getattr(results, "attrs", {}).get("kind") != "qdn":
        raise InputError("results must be a Dataset from qdn.simulate")
    measured = [str(name) for name in results.data_vars if name != "best_success"]
    return restore_axes(results, {"agent": measured, "run": measured})


def run_count(results: xr.Dataset) -> int:
    """The number of runs; of an unfinished experiment, the fewest that any agent has finished."""
    if "finished" in results.coords:
        return int(results["finished"].sum("run").min())
    return results.sizes["run"]


def _with_error(mean: float, error: float) -> str:
    """A mean and its standard error, to the digits that the error supports."""
    if np.isnan(error):
        return digits_for_error(mean, error)
    error = error if error > 1e-12 * abs(mean) else 0  # Equal runs differ by round-off.
    return f"{digits_for_error(mean, error)} ± {digits_for_error(error, error)}"


def _agent(results: xr.Dataset) -> AgentSummary:
    end, times = results.isel(time=-1), results["time"].values
    reward, regret = confidence_band(end["reward"]), confidence_band(end["regret"])
    laws = results["probability"].mean("run")
    return AgentSummary(
        name=results["agent"].item(),
        reward=reward["mean"].item(),
        reward_error=reward["standard_error"].item(),
        regret=regret["mean"].item(),
        regret_error=regret["standard_error"].item(),
        attacked=end["attacked"].mean().item() / int(times[-1]),
        shares=np.average(laws, axis=0, weights=np.diff(times, prepend=0)).tolist(),
    )
