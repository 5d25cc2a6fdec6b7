"""Means over runs, against SciPy."""

import csv

import numpy as np
import pytest
import xarray as xr
from scipy import stats

from bandits.experiments import (
    confidence_band,
    restore_axes,
    write_csv,
)
from quantumkinf.base.errors import InputError
from tests.experiments.toy import experiment


def test_band_is_students_interval():
    values = experiment(runs=5).position[0, :, -1]
    band = confidence_band(values)
    expected = stats.ttest_1samp(values.values, 0).confidence_interval(0.95)
    np.testing.assert_allclose([band["low"], band["high"]], expected)
    assert np.isnan(confidence_band(values[:1])["low"])


def test_csv_keeps_every_digit_and_names_as_text(tmp_path):
    values = experiment().position.assign_coords(walker=["=1+1"])
    write_csv(values, tmp_path / "table.csv")
    rows = list(csv.DictReader((tmp_path / "table.csv").read_text().splitlines()))
    assert list(rows[0]) == ["walker", "time", "mean", "standard_error", "low", "high"]
    assert {row["walker"] for row in rows} == {"'=1+1"}
    assert [float(row["mean"]) for row in rows] == values[0].mean("run").values.tolist()


@pytest.mark.parametrize("scale", [1e160, 1e-170, 1e307, 1e-300])
def test_the_standard_error_neither_overflows_nor_underflows(scale):
    values = experiment().position[0]
    band = confidence_band(values * scale)
    np.testing.assert_allclose(band["standard_error"] / scale, stats.sem(values), rtol=1e-13)
    np.testing.assert_allclose(band["mean"] / scale, values.mean("run"), rtol=1e-13)


def test_constant_runs_have_no_error_and_nan_is_not_skipped():
    values = xr.DataArray([[0, 0], [3, 3], [1, np.nan]], dims=("case", "run"))
    band = confidence_band(values)
    np.testing.assert_array_equal(
        [band["mean"], band["standard_error"]], [[0, 3, np.nan], [0, 0, np.nan]]
    )


def test_a_single_number_makes_a_table_of_one_row(tmp_path):
    path = write_csv(xr.DataArray([True, False], dims="run"), tmp_path / "table.csv")
    assert path.read_text().splitlines()[1].startswith("0.5,0.5,")


def test_axes_that_a_selection_dropped_are_restored():
    results = experiment(steps=(1.0, 2.0))
    along = {"walker": ["position", "absent"], "run": ["position"]}
    restored = restore_axes(results.isel(walker=1, run=3), along)
    np.testing.assert_array_equal(restored.position, results.position[1:, 3:4], strict=True)
    assert restored.walker.values.tolist() == ["step 2.0"]
    with pytest.raises(InputError, match="do not average"):
        restore_axes(results.mean("run"), along)
