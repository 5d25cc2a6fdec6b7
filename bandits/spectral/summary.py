"""The end of a simulation, beside what the theory says of it."""

from dataclasses import dataclass
from math import log
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from bandits.experiments import confidence_band
from bandits.spectral.bound import pull_bounds_over_time, regret_bounds_over_time
from bandits.spectral.dataset import stored_laws, with_all_axes
from bandits.spectral.information import regret_constant
from bandits.spectral.theory import predicted_pulls
from quantumkinf.results import Result


class PolicySummary(NamedTuple):
    name: str
    regret: float  #: the mean over runs; `low` to `high` is its 95% interval
    standard_error: float
    low: float
    high: float
    constant: float  #: the regret constant of its measurement; NaN unless that is fixed
    blind_to: list[Any]  #: the arms that its measurement cannot tell from a best state
    pulls: list[float]  #: the mean for each arm; before the horizon, NaN unless it is tracked


class ArmSummary(NamedTuple):
    name: Any
    mean: float
    gap: float
    k_inf: float
    predicted_pulls: float  #: of `kl-ucb`, from pulls · K_inf = g(T, pulls); NaN for a best arm
    pull_bound: float  #: of `kl-ucb`


@dataclass(frozen=True, repr=False, eq=False)
class Summary(Result):
    """Each policy's regret and pulls at the horizon."""

    horizon: int
    runs: int
    seed: int
    single_copy: float
    asymptote: float  #: `single_copy` · ln T, which good policies stay below at first
    regret_bound: float  #: of `kl-ucb`
    policies: list[PolicySummary]
    arms: list[ArmSummary]

    def heading(self) -> str:
        runs = f"mean of {self.runs:,} runs" if self.runs > 1 else "one run"
        return f"Pseudo-regret after {self.horizon:,} rounds ({runs}, seed {self.seed})"

    def table_columns(self) -> dict[str, Any]:
        names = "name", "regret", "standard_error", "low", "high"
        return {name: [getattr(row, name) for row in self.policies] for name in names}


def summarise(results: xr.Dataset) -> Summary:
    """The figures at the horizon of a Dataset from `simulate`."""
    spectrum, results = stored_laws(results), with_all_axes(results)
    horizons, k_inf = results["time"].values[-1:], results["k_inf"].values
    predicted = predicted_pulls(k_inf, horizons, len(spectrum.values))
    arms = zip(
        results["arm"].values.tolist(),
        spectrum.means,
        spectrum.gaps,
        k_inf,
        np.where(spectrum.gaps > 0, predicted, np.nan),
        pull_bounds_over_time(spectrum, horizons)[:, 0],
        strict=True,
    )
    return Summary(
        horizon=int(horizons[0]),
        runs=results.sizes["run"],
        seed=int(results.attrs["seed"]),
        single_copy=float(results.attrs["single_copy"]),
        asymptote=float(results.attrs["single_copy"]) * log(horizons[0]),
        regret_bound=float(regret_bounds_over_time(spectrum, horizons)[0]),
        policies=[_policy(results.sel(policy=name)) for name in results["policy"].values],
        arms=[ArmSummary(*row) for row in arms],
    )


def _policy(results: xr.Dataset) -> PolicySummary:
    band = confidence_band(results["regret"].isel(time=-1))
    gaps, information = results["gap"].values, results["information"].values
    return PolicySummary(
        name=results["policy"].item(),
        regret=band["mean"].item(),
        standard_error=band["standard_error"].item(),
        low=band["low"].item(),
        high=band["high"].item(),
        constant=regret_constant(gaps, information),
        blind_to=results["arm"].values[(gaps > 0) & (information == 0)].tolist(),
        pulls=_last_pulls(results).mean("run").values.tolist(),
    )


def _last_pulls(results: xr.Dataset) -> xr.DataArray:
    """In results cut short of the horizon, only the tracked arms' pulls are known."""
    if (results["pulls"].sum("arm") == results["time"].values[-1]).all():
        return results["pulls"]
    return results["tracked_pulls"].isel(time=-1).reindex(tracked=results["arm"].values)
