"""The Dataset of a simulation, and its summary beside what the theory predicts."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import log
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from bandits.experiments import Layout, confidence_band
from bandits.spectral.bandit import Bandit
from bandits.spectral.bounds import predicted_pulls, pull_bounds_over_time, regret_bounds_over_time
from bandits.spectral.measurements import BlindMeasurementWarning, constants_of, regret_constant
from bandits.spectral.policies.measurement_baselines import FixedMeasurement
from bandits.spectral.python_loop import PolicyFactory
from quantumkinf.base.errors import InputError
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.observables import SpectralLaws
from quantumkinf.base.results import Result

# The Dataset of a simulation: how it is laid out, and what can be read back from it.


KIND = "spectral"
#: The pulls of this many arms, those that cost the most regret, are kept at every time.
TRACKED_ARMS = 10
_VARIABLES_ALONG = {
    "policy": ["regret", "pulls", "tracked_pulls", "rule", "information"],
    "run": ["regret", "pulls", "tracked_pulls"],
    "time": ["regret", "tracked_pulls"],
}

Contender = str | PolicyFactory


def costliest_arms(bandit: Bandit) -> Array:
    costs = bandit.spectrum.gaps / np.maximum(bandit.k_inf, 1e-200)
    return np.sort(np.argsort(-costs, kind="stable")[:TRACKED_ARMS])


def layout(bandit: Bandit, times: Array, tracked: Array) -> Layout:
    spectrum = bandit.spectrum
    return Layout(
        kind=KIND,
        dimension="policy",
        variables={"regret": ("time",), "pulls": ("arm",), "tracked_pulls": ("time", "tracked")},
        coords={
            "time": times,
            "arm": bandit.names,
            "tracked": [bandit.names[arm] for arm in tracked],
            "eigenvalue": spectrum.values,
            "part": ["re", "im"],
        },
        instance={
            "state": (("arm", "row", "column", "part"), _parts(bandit.states.matrices)),
            "effect": (("row", "column", "part"), _parts(bandit.observable.matrix)),
            "law": (("arm", "eigenvalue"), spectrum.laws),
            "mean_reward": ("arm", spectrum.means),
            "gap": ("arm", spectrum.gaps),
            "k_inf": ("arm", bandit.k_inf),
        },
        attrs={
            "best_mean": spectrum.best_mean,
            "single_copy": regret_constant(spectrum.gaps, bandit.k_inf),
        },
    )


def with_contenders(
    shape: Layout, bandit: Bandit, contenders: Sequence[tuple[str, Contender]]
) -> Layout:
    """Add what is known of each policy, which for a fixed POVM takes a search for each arm."""
    known = {
        "rule": ("policy", [rule if isinstance(rule, str) else "" for _, rule in contenders]),
        "information": (("policy", "arm"), [_information(bandit, *each) for each in contenders]),
    }
    return replace(shape, instance={**shape.instance, **known})


def stored_laws(results: xr.Dataset) -> SpectralLaws:
    """The classical bandit that `results` come from."""
    if not isinstance(results, xr.Dataset) or results.attrs.get("kind") != KIND:
        raise InputError("results must be a Dataset from spectral.simulate")
    if "arm" not in results.dims or not np.isin(results["tracked"], results["arm"]).all():
        raise InputError("results must keep all their arms, on which the theory depends")
    names = "eigenvalue", "law", "mean_reward", "gap"
    values, laws, means, gaps = (results[name].values for name in names)
    return SpectralLaws(values, laws, means, gaps, float(results.attrs["best_mean"]))


def with_all_axes(results: xr.Dataset) -> xr.Dataset:
    """Give back, with length 1, an axis that `.sel(policy=name)` or the like has dropped."""
    for axis, names in _VARIABLES_ALONG.items():
        if axis not in results.coords:
            raise InputError(f"results have no {axis}; select some, but do not average over them")
        if axis not in results.dims:
            results = results.drop_vars(axis).assign(results[names].expand_dims(axis))
    return results.transpose("policy", "run", "time", ...)


def _information(bandit: Bandit, label: str, policy: Contender) -> Array:
    """What one pull of each arm can reveal under the policy's measurement, if that is fixed."""
    if isinstance(policy, str):
        return bandit.k_inf
    if not isinstance(policy, FixedMeasurement):
        return np.full(len(bandit.names), np.nan)
    constants = constants_of(bandit, policy.effects(bandit.observable))
    if constants.blind.any():
        names = ", ".join(repr(bandit.names[arm]) for arm in np.flatnonzero(constants.blind))
        warnings.warn(
            f"the measurement of {label} cannot tell the arm {names} from a state as good as the "
            "best arm, so no policy that keeps to it has logarithmic regret on every instance",
            BlindMeasurementWarning,
            stacklevel=5,
        )
    return constants.information


def _parts(matrices: Array) -> Array:
    """netCDF has no complex numbers."""
    return np.stack([matrices.real, matrices.imag], axis=-1)


# The end of a simulation, beside what the theory says of it.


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
