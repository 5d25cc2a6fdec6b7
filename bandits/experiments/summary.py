"""Means over runs, with confidence intervals."""

import os
from pathlib import Path

import numpy as np
import xarray as xr

from bandits.experiments.store import atomically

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
