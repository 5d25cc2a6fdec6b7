"""The end of a simulation: what each agent earned, and where it went."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from bandits.experiments import confidence_band
from quantumkinf.base.errors import InputError
from quantumkinf.base.results import Result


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
    """Each agent's total expected reward and regret at the horizon."""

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


def summarise(results: xr.Dataset) -> Summary:
    """The figures at the last time of a Dataset from `simulate`."""
    results = with_agent_axis(results)
    states, routes = results["state"].values.tolist(), results["route"].values.tolist()
    successes = results["best_success"].values.T.tolist()
    return Summary(
        scenario=str(results.attrs["scenario"]),
        horizon=int(results["time"][-1]),
        runs=results.sizes["run"],
        seed=int(results.attrs["seed"]),
        agents=[_agent(results.sel(agent=name)) for name in results["agent"].values],
        paths=[
            PathSummary(route, dict(zip(states, success, strict=True)))
            for route, success in zip(routes, successes, strict=True)
        ],
    )


def with_agent_axis(results: xr.Dataset) -> xr.Dataset:
    """`results`, with the axis restored if one agent has been selected from them."""
    if getattr(results, "attrs", {}).get("kind") != "qdn":
        raise InputError("results must be a Dataset from qdn.simulate")
    if "agent" in results.dims:
        return results
    measured = [name for name, values in results.data_vars.items() if "run" in values.dims]
    return results.drop_vars("agent").assign(results[measured].expand_dims("agent").data_vars)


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
