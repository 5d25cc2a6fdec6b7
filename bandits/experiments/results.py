"""An experiment's Dataset: its netCDF file, and its means over runs with confidence intervals."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import xarray as xr

from bandits.experiments.store import atomically
from bandits.experiments.tasks import FORMAT_VERSION
from quantumkinf.base.errors import InputError

# An experiment's Dataset as one netCDF file.


RESULTS_FILE = "results.nc"


def save(results: xr.Dataset, path: str | os.PathLike[str]) -> None:
    """Write `results` to a netCDF file, unless that would lose anything that the file holds."""
    path = Path(path).expanduser()
    check_replaceable(path, results)
    with atomically(path) as temporary:
        results.to_netcdf(temporary, engine="h5netcdf")


def load(path: str | os.PathLike[str]) -> xr.Dataset:
    """Read a file written by `save`, or the results in a command's output folder."""
    path = Path(path).expanduser()
    if path.is_dir():
        if (path / "runs").is_dir() and not (path / RESULTS_FILE).exists():
            raise InputError(f"{path} holds an unfinished experiment: run it again to resume it")
        path /= RESULTS_FILE
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    try:
        results = xr.load_dataset(path, engine="h5netcdf", phony_dims="access")
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{path} is not a file of results: it is not readable netCDF") from error
    version = results.attrs.get("format_version")
    if version is None or "fingerprint" not in results.coords:
        raise InputError(f"{path} is not a file of results: quantumkinf did not write it")
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this release reads {FORMAT_VERSION}"
        )
    return results


def check_replaceable(path: Path, results: xr.Dataset, pending: Iterable[str] = ()) -> None:
    """Raise if `path` holds anything that `results` do not, apart from the `pending` variables."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file, such as {path / RESULTS_FILE}")
    if path.exists() and not _contains(results, load(path).drop_vars(pending, errors="ignore")):
        raise InputError(
            f"{path} holds results that this experiment does not include, and they would be "
            "lost: choose another place, or delete it"
        )


def _contains(results: xr.Dataset, saved: xr.Dataset) -> bool:
    labels = {name: saved.variables[name].values for name in results.indexes if name in saved}
    try:
        part = results.sel(labels).variables
        return all(part[name].equals(values) for name, values in saved.variables.items())
    except (KeyError, ValueError, TypeError):  # A label or a variable that `results` lack.
        return False


# Means over runs, with confidence intervals.


CONFIDENCE = 0.95


def confidence_band(values: xr.DataArray) -> xr.Dataset:
    """The `mean` over runs, its `standard_error`, and Student's 95% interval `low` to `high`.

    One run gives no interval: all but the mean are then NaN.
    """
    from scipy.special import stdtrit

    runs = values.sizes["run"]
    mean = values.mean("run", skipna=False)
    if runs > 1:
        error = values.std("run", ddof=1, skipna=False) / np.sqrt(runs)
    else:
        error = xr.full_like(mean, np.nan)
    reach = stdtrit(max(runs - 1, 1), (1 + CONFIDENCE) / 2) * error
    return xr.Dataset(
        {"mean": mean, "standard_error": error, "low": mean - reach, "high": mean + reach}
    )


def write_csv(values: xr.DataArray, path: str | os.PathLike[str]) -> None:
    """Write the `confidence_band` of a variable, one row for each point of its other axes."""
    from quantumkinf.files.csv_tables import write_rows

    band = confidence_band(values).reset_coords(drop=True)
    table = band.to_dataframe().reset_index()
    with atomically(Path(path).expanduser()) as temporary:
        write_rows(temporary, list(table.columns), table.itertuples(index=False))
