"""Means over runs, with confidence intervals."""

import csv
import os
from collections.abc import Sequence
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
    band = confidence_band(values).reset_coords(drop=True)
    table = band.to_dataframe().reset_index()
    with (
        atomically(Path(path).expanduser()) as temporary,
        temporary.open("w", encoding="utf-8", newline="") as file,
    ):
        writer = csv.writer(file)
        writer.writerow(table.columns)
        writer.writerows(map(_inert, table.itertuples(index=False)))


def _inert(row: Sequence[object]) -> list[object]:
    """A spreadsheet would run a name that starts like a formula; an apostrophe keeps it text."""
    return [
        f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell
        for cell in row
    ]
