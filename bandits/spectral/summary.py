"""The end of a simulation: the mean and the law of the final regret, beside the theory."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log, nan
from typing import Any, ClassVar, NamedTuple

import numpy as np
import xarray as xr

from bandits.experiments import confidence_band
from bandits.spectral.bandit import regret_constant
from bandits.spectral.bounds import predicted_pulls, pull_bounds_over_time, regret_bounds_over_time
from bandits.spectral.results import (
    is_drawn_afresh,
    is_shot_by_shot,
    stored_laws,
    sweep_points,
    swept_axes,
    with_all_axes,
)
from quantumkinf.base.conversion import as_reals
from quantumkinf.base.errors import InputError
from quantumkinf.base.results import Result, cell_text, digits_for_error

#: The chance that each end of a 95% interval is on the wrong side.
_TAIL = 0.025
_REGRET_COLUMNS = ("regret", "standard_error", "low", "high", "median", "quantile_95", "maximum")


class PolicySummary(NamedTuple):
    """One policy at the horizon. Regrets are in the units of the reward.

    Attributes
    ----------
    name
        The policy's label.
    regret, standard_error, low, high
        The mean over runs, its standard error and its 95% interval, cut at 0. One run gives only
        the mean.
    constant
        The regret constant of the policy's measurement; NaN unless that is fixed.
    blind_to
        The arms that its measurement cannot tell from a state as good as the best arm.
    pulls, pull_errors
        The mean pulls of each arm, and their standard errors. In results cut short of the horizon
        they are NaN unless the arm is tracked.
    median, quantile_95, maximum
        Of the regret over runs. `regret_quantiles` gives any quantile, with its interval.

    Examples
    --------
    >>> from bandits import spectral
    >>> summary = spectral.summarise(spectral.simulate([1.0, 0.0], [0, 1], "imed", runs=5))
    >>> summary.policies[0].regret, summary.policies[0].pulls
    (1.0, [9999.0, 1.0])
    """

    name: str
    regret: float
    standard_error: float
    low: float
    high: float
    constant: float
    blind_to: list[Any]
    pulls: list[float]
    pull_errors: list[float]
    median: float
    quantile_95: float
    maximum: float


class ArmSummary(NamedTuple):
    """One arm. Where each run drew its own instance, only the averages `mean` and `gap` are given.

    Attributes
    ----------
    name, mean, gap
        The arm's name, its mean reward, and how far that is below the best.
    k_inf
        K_inf at the best mean, in nats.
    predicted_pulls
        For `kl-ucb`, the solution of pulls · K_inf = g(T, pulls); NaN for a best arm.
    pull_bound
        The finite-time bound on the expected pulls of `kl-ucb`.

    Examples
    --------
    >>> from bandits import spectral
    >>> summary = spectral.summarise(spectral.simulate([1.0, 0.0], [0, 1], "imed", runs=5))
    >>> [float(arm.gap) for arm in summary.arms]
    [0.0, 1.0]
    """

    name: Any
    mean: float
    gap: float
    k_inf: float
    predicted_pulls: float
    pull_bound: float


@dataclass(frozen=True, repr=False, eq=False)
class Summary(Result):
    """Each policy's regret and pulls at the horizon; the result of `summarise`.

    Attributes
    ----------
    horizon, runs, seed
        Of the simulation, or of the selection from it. In an unfinished experiment, `runs` is the
        least number that any of the policies has finished.
    single_copy
        The regret constant Σ gap / K_inf. It and the next two are NaN where each run drew its own
        instance.
    asymptote
        `single_copy` · ln T. Good policies stay below it at moderate T.
    regret_bound
        The finite-time bound for `kl-ucb`. It is proved for single shots with no delay, and is NaN
        otherwise.
    policies, arms
        A `PolicySummary` for each policy and an `ArmSummary` for each arm.
    notes
        What was done about rounding in the reward observable.

    Examples
    --------
    >>> from bandits import spectral
    >>> summary = spectral.summarise(spectral.simulate([1.0, 0.0], [0, 1], "imed", runs=5))
    >>> summary.horizon, summary.runs
    (10000, 5)
    """

    horizon: int
    runs: int
    seed: int
    single_copy: float
    asymptote: float
    regret_bound: float
    policies: list[PolicySummary]
    arms: list[ArmSummary]
    notes: tuple[str, ...] = ()

    in_nats: ClassVar[tuple[str, ...]] = ("k_inf",)
    per_nat: ClassVar[tuple[str, ...]] = ("single_copy", "constant")

    def printed_totals(self) -> dict[str, str]:
        totals = {
            name: getattr(self, name) for name in ("single_copy", "asymptote", "regret_bound")
        }
        return {name: cell_text(value) for name, value in totals.items() if not np.isnan(value)}

    def footnotes(self) -> tuple[str, ...]:
        return self.notes

    def heading(self) -> str:
        runs = f"mean of {self.runs:,} runs" if self.runs > 1 else "one run"
        return f"Pseudo-regret after {self.horizon:,} rounds ({runs}, seed {self.seed})"

    def table_columns(self) -> dict[str, Any]:
        names = "name", *_REGRET_COLUMNS
        return {name: [getattr(row, name) for row in self.policies] for name in names}

    def printed_columns(self) -> dict[str, Any]:
        return _to_supported_digits(self.table_columns())


@dataclass(frozen=True, repr=False, eq=False)
class SweepSummary(Result):
    """A `Summary` for each point of a sweep; the result of `summarise` on several points.

    Attributes
    ----------
    points
        The values of the swept dimensions at each point.
    summaries
        The `Summary` at each point.

    Examples
    --------
    >>> from bandits import spectral
    >>> results = spectral.sweep({"batch": [1, 10]}, arms=[0.9, 0.5], effect=[0, 1], runs=5)
    >>> spectral.summarise(results).points
    [{'batch': 1}, {'batch': 10}]
    """

    points: list[dict[str, Any]]
    summaries: list[Summary]

    def heading(self) -> str:
        headings = {summary.heading() for summary in self.summaries}
        return headings.pop() if len(headings) == 1 else "Pseudo-regret at each point's horizon"

    def table_columns(self) -> dict[str, Any]:
        rows = [
            point | {name: getattr(policy, name) for name in ("name", *_REGRET_COLUMNS)}
            for point, summary in zip(self.points, self.summaries, strict=True)
            for policy in summary.policies
        ]
        return {name: [row[name] for row in rows] for name in rows[0]}

    def printed_columns(self) -> dict[str, Any]:
        return _to_supported_digits(self.table_columns())


def summarise(results: xr.Dataset) -> Summary | SweepSummary:
    """Each policy's regret and pulls at the last time, beside what the theory predicts.

    Parameters
    ----------
    results
        From `simulate` or `sweep`, or any selection or concatenation of such results that keeps
        all the arms.

    Returns
    -------
    Summary or SweepSummary
        The latter if `results` have a swept dimension. Both print only the digits that the
        standard errors support; their fields and `to_table()` are not rounded.

    Raises
    ------
    InputError
        If `results` are not from these functions, lack arms, or have been averaged.

    Examples
    --------
    >>> from bandits import spectral
    >>> results = spectral.simulate([0.95, 0.5], [0, 1], "kl-ucb", horizon=10_000, runs=20)
    >>> summary = spectral.summarise(results)
    >>> round(summary.single_copy, 5), summary.policies[0].regret < summary.regret_bound
    (0.54193, True)
    """
    if swept_axes(results):
        points, selections = zip(*sweep_points(results), strict=True)
        return SweepSummary(list(points), [_summarise_point(each) for each in selections])
    return _summarise_point(results)


def regret_quantiles(
    results: xr.Dataset, levels: float | Sequence[float] = (0.5, 0.9, 0.99)
) -> xr.Dataset:
    """Quantiles of the regret over runs, each with a 95% interval that holds for any law.

    The ends of an interval are order statistics, chosen from the binomial law of the number of runs
    below the true quantile. Where there are too few runs, the ends are 0 and inf.

    Parameters
    ----------
    results
        From `simulate` or `sweep`.
    levels
        Probabilities between 0 and 1.

    Returns
    -------
    xarray.Dataset
        `value`, `low` and `high`, with the dimensions of `results.regret` and `level` for `run`.

    Raises
    ------
    InputError
        If a level is not strictly between 0 and 1, or runs are missing.

    Examples
    --------
    >>> from bandits import spectral
    >>> results = spectral.simulate([0.6, 0.5], [0, 1], "kl-ucb", horizon=1000, runs=100)
    >>> final = spectral.regret_quantiles(results, [0.5, 0.99]).isel(policy=0, time=-1)
    >>> bool(final.low[0] <= final.value[0] <= final.high[0]), final.high[1].item()
    (True, inf)
    """
    from scipy.stats import binom

    chances = np.ravel(as_reals(levels, "levels")[0])
    if chances.min() <= 0 or chances.max() >= 1:
        raise InputError(f"levels must be between 0 and 1, not {levels}")
    ordered = _in_order(results)
    runs = ordered.sizes["run"]
    padded = ordered.pad(run=1, constant_values=(0, np.inf))  # Rank r is then at position r.
    ranks = {
        "value": np.ceil(chances * runs - 1e-9).clip(1),
        "low": binom.ppf(_TAIL, runs, chances),
        "high": binom.ppf(1 - _TAIL, runs, chances) + 1,
    }
    return xr.Dataset(
        {
            name: padded.isel(run=xr.DataArray(rank.astype(int), coords={"level": chances}))
            for name, rank in ranks.items()
        }
    )


def final_regret_law(results: xr.Dataset) -> xr.DataArray:
    """The empirical law of the regret at the last time, whose tail a mean can hide.

    Parameters
    ----------
    results
        From `simulate` or `sweep`.

    Returns
    -------
    xarray.DataArray
        The final regrets in ascending order along the dimension `tail`, which replaces `run`. The
        coordinate `tail` is the share of the runs from that one upwards, from 1 down to 1 / runs.

    Raises
    ------
    InputError
        If runs are missing.

    Examples
    --------
    >>> from bandits import spectral
    >>> results = spectral.simulate([0.6, 0.5], [0, 1], "kl-ucb", horizon=1000, runs=4)
    >>> spectral.final_regret_law(results)["tail"].values.tolist()
    [1.0, 0.75, 0.5, 0.25]
    """
    ordered = _in_order(results.isel(time=-1) if "time" in results.dims else results)
    runs = ordered.sizes["run"]
    return ordered.rename(run="tail").assign_coords(tail=np.arange(runs, 0, -1) / runs)


def _to_supported_digits(table: dict[str, Any]) -> dict[str, Any]:
    errors = table["standard_error"]
    return table | {
        name: list(map(digits_for_error, table[name], errors, strict=True))
        for name in _REGRET_COLUMNS
    }


def _in_order(results: xr.Dataset) -> xr.DataArray:
    """The regret, sorted along `run`."""
    swept_axes(results)
    regret = results["regret"].reset_coords(drop=True)
    if "run" not in regret.dims or (regret.isnull().any("run") & regret.notnull().any("run")).any():
        raise InputError("results must keep the dimension run, with the same runs at every point")
    return regret.copy(data=np.sort(regret.values, regret.get_axis_num("run"))).drop_vars("run")


def _summarise_point(results: xr.Dataset) -> Summary:
    results = with_all_axes(results)
    horizons, names = results["time"].values[-1:], results["arm"].values.tolist()
    single_copy = bound = nan
    k_inf = predicted = pull_bounds = np.full(len(names), nan)
    if is_drawn_afresh(results):
        means, gaps = (results[name].mean("run").values for name in ("mean_reward", "gap"))
    else:
        spectrum, k_inf = stored_laws(results), results["k_inf"].values
        means, gaps, single_copy = spectrum.means, spectrum.gaps, results["single_copy"].item()
        if is_shot_by_shot(results):
            predicted = predicted_pulls(k_inf, horizons, len(spectrum.values))
            predicted = np.where(gaps > 0, predicted, nan)
            pull_bounds = pull_bounds_over_time(spectrum, horizons)[:, 0]
            bound = float(regret_bounds_over_time(spectrum, horizons)[0])
    arms = zip(names, means, gaps, k_inf, predicted, pull_bounds, strict=True)
    policies = (results.isel(policy=place) for place in range(results.sizes["policy"]))
    return Summary(
        horizon=int(horizons[0]),
        runs=int(results["regret"].isel(time=-1).count("run").min()),
        seed=int(results.attrs["seed"]),
        single_copy=single_copy,
        asymptote=single_copy * log(horizons[0]),
        regret_bound=bound,
        policies=list(map(_summarise_policy, policies)),
        arms=[ArmSummary(*row) for row in arms],
        notes=tuple(str(note) for note in np.unique(results.get("note", "")) if note),
    )


def _summarise_policy(results: xr.Dataset) -> PolicySummary:
    final = results["regret"].isel(time=-1)
    band, pulls = confidence_band(final), confidence_band(_last_pulls(results))
    constant, blind_to = nan, []
    if not is_drawn_afresh(results):
        gaps, information = results["gap"].values, results["information"].values
        constant = regret_constant(gaps, information)
        blind_to = results["arm"].values[(gaps > 0) & (information == 0)].tolist()
    finished = final.dropna("run").values  # An experiment may have been interrupted.
    median, quantile, maximum = np.quantile(finished, [0.5, 0.95, 1], method="inverted_cdf")
    return PolicySummary(
        name=results["policy"].item(),
        regret=band["mean"].item(),
        standard_error=band["standard_error"].item(),
        low=band["low"].clip(0).item(),  # Pseudo-regret is never negative.
        high=band["high"].item(),
        constant=constant,
        blind_to=blind_to,
        pulls=pulls["mean"].values.tolist(),
        pull_errors=pulls["standard_error"].values.tolist(),
        median=float(median),
        quantile_95=float(quantile),
        maximum=float(maximum),
    )


def _last_pulls(results: xr.Dataset) -> xr.DataArray:
    """In results cut short of the horizon, only the tracked arms' pulls are known."""
    if results["pulls"].sum("arm").max() == results["time"].values[-1]:
        return results["pulls"]
    return results["tracked_pulls"].isel(time=-1).reindex(tracked=results["arm"].values)
