"""Means over the runs of an experiment, with confidence intervals, and their tables."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import xarray as xr

from quantumkinf.base.errors import InputError
from quantumkinf.base.writing import PathLike

CONFIDENCE = 0.95


def confidence_band(values: xr.DataArray) -> xr.Dataset:
    """The mean over runs, with its standard error and Student's 95% interval.

    For n runs with sample standard deviation s, the standard error is s/√n, and the interval is

        mean ± t(0.975; n − 1) · s/√n.

    Parameters
    ----------
    values
        A variable with the dimension "run". Of an unfinished experiment, only the runs marked
        `finished` count.

    Returns
    -------
    xarray.Dataset
        `mean`, `standard_error`, `low` and `high`, along the other dimensions and in the units of
        `values`. One run gives no interval: all but the mean are then NaN.

    Examples
    --------
    >>> import xarray as xr
    >>> from bandits.experiments import confidence_band
    >>> band = confidence_band(xr.DataArray([1.0, 3.0], dims="run"))
    >>> band["mean"].item(), band["standard_error"].item(), round(band["high"].item(), 2)
    (2.0, 1.0, 14.71)
    """
    finished = values.coords.get("finished", xr.Variable("run", np.ones(values.sizes["run"], bool)))
    band = xr.apply_ufunc(
        _band, values, finished, input_core_dims=[["run"]] * 2, output_core_dims=[[]] * 4
    )
    return xr.Dataset(dict(zip(["mean", "standard_error", "low", "high"], band, strict=True)))


def _band(values: np.ndarray, finished: np.ndarray) -> tuple[np.ndarray, ...]:
    """The four variables of `confidence_band`, over the last axis."""
    from scipy.special import stdtrit

    runs = finished.sum(-1)
    runs, freedom = np.where(runs > 0, runs, np.nan), np.where(runs > 1, runs - 1, np.nan)
    scaled = np.where(finished, values, np.float64(0))
    # Dividing by a power of two is exact, and keeps the squares from overflow and underflow.
    unit = 2.0 ** (np.frexp(np.maximum(scaled.max(-1), -scaled.min(-1)))[1] - 1)
    scaled /= unit[..., None]
    mean = scaled.sum(-1) / runs
    np.subtract(scaled, mean[..., None], out=scaled, where=finished)
    error = np.sqrt(np.square(scaled, out=scaled).sum(-1) / freedom) / np.sqrt(runs) * unit
    mean, half_width = mean * unit, error * stdtrit(freedom, (1 + CONFIDENCE) / 2)
    return mean, error, mean - half_width, mean + half_width


def write_csv(values: xr.DataArray, path: PathLike) -> Path:
    """Write the `confidence_band` of a variable as a table.

    Parameters
    ----------
    values
        A variable with the dimension "run". The table has a row for each point of its other
        dimensions, and their labels are its first columns.
    path
        The file to write, or to replace.

    Returns
    -------
    Path
        The file.

    Raises
    ------
    InputError
        If the file cannot be written.

    Examples
    --------
    >>> import xarray as xr
    >>> from bandits.experiments import write_csv
    >>> values = xr.DataArray([[1.0, 3.0]], {"policy": ["mine"], "run": [0, 1]})
    >>> print(write_csv(values, "regret.csv").read_text())
    policy,mean,standard_error,low,high
    mine,2.0,1.0,-10.706...,14.706...
    """
    from quantumkinf.files.csv_tables import write_rows

    band = confidence_band(values).reset_coords(drop=True)
    if not band.dims:
        return write_rows(path, list(band), [[band[name].item() for name in band]])
    table = band.to_dataframe().reset_index()
    return write_rows(path, list(table.columns), table.itertuples(index=False))


def restore_axes(results: xr.Dataset, variables_along: Mapping[str, Iterable[str]]) -> xr.Dataset:
    """Give back, with length 1, each dimension that a selection such as `.sel(run=0)` has dropped.

    Parameters
    ----------
    results
        An experiment's Dataset, or a selection from it.
    variables_along
        For each dimension, the variables that lie along it. Absent variables are skipped.

    Returns
    -------
    xarray.Dataset
        `results` with all these dimensions, which come first and in the order given.

    Raises
    ------
    InputError
        If a dimension has left no label, as after a mean over it.

    Examples
    --------
    >>> import xarray as xr
    >>> from bandits.experiments import restore_axes
    >>> results = xr.Dataset({"regret": ("run", [4, 5])}, {"run": [0, 1]})
    >>> restore_axes(results.sel(run=1), {"run": ["regret"]}).regret.dims
    ('run',)
    """
    for axis, names in variables_along.items():
        if axis not in results.coords:
            raise InputError(f"results have no {axis}; select some, but do not average over them")
        if axis not in results.dims:
            along = results[[name for name in names if name in results]]
            results = results.drop_vars(axis).assign(along.expand_dims(axis).data_vars)
    return results.transpose(*variables_along, ...)
