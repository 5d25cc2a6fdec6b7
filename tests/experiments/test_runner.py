import csv
import threading
from dataclasses import replace

import numpy as np
import pytest
import xarray as xr
from scipy import stats

from bandits.experiments import (
    Task,
    confidence_band,
    load,
    log_spaced_times,
    run_experiment,
    save,
    write_csv,
)
from quantumkinf.base.errors import InputError
from tests.experiments.toy import LAYOUT, experiment, take_started


def test_run_i_uses_child_i_of_the_seed():
    children = np.random.SeedSequence(9).spawn(40)
    expected = [np.random.default_rng(child).normal(size=3).cumsum() for child in children]
    results = experiment(steps=(1.0, 2.0), seed=9)
    np.testing.assert_array_equal(results.position, [expected, 2 * np.array(expected)])


def test_only_missing_runs_are_computed(tmp_path, gate):
    expected = experiment(steps=(1.0, 2.0), runs=30)
    take_started(gate)
    for steps, runs, new in [
        ((1.0,), 20, range(20)),
        ((1.0,), 30, range(20, 30)),
        ((1.0,), 7, []),
        ((1.0, 2.0), 30, range(30)),
    ]:
        results = experiment(steps, runs=runs, store=tmp_path)
        assert take_started(gate) == list(new)
        xr.testing.assert_identical(results, expected.sel(walker=results.walker, run=results.run))


def test_experiments_share_a_store_without_mixing(tmp_path):
    for options in [{}, {"seed": 1}, {"steps": (3.0,)}, {}]:
        xr.testing.assert_identical(experiment(store=tmp_path, **options), experiment(**options))


@pytest.mark.parametrize("damage", [b"", b"PK\x03\x04 cut short"])
def test_a_damaged_file_is_computed_again(tmp_path, damage):
    expected = experiment(store=tmp_path)
    max(tmp_path.rglob("*.npz")).write_bytes(damage)
    with pytest.warns(UserWarning, match="damaged"):
        xr.testing.assert_identical(experiment(store=tmp_path), expected)


def test_a_task_whose_changes_cannot_be_seen_runs_but_is_not_stored(tmp_path):
    lock = threading.Lock()
    tasks = [Task("locked", lambda rng: {"position": [lock.locked()] * 3})]
    assert not run_experiment(tasks, LAYOUT, runs=2).position.any()
    with pytest.raises(InputError, match="'locked' cannot be stored"):
        run_experiment(tasks, LAYOUT, runs=2, store=tmp_path)


def test_saved_results_read_back_and_may_grow(tmp_path):
    path = tmp_path / "results.nc"
    for options in [{"runs": 3}, {"runs": 3}, {"runs": 5, "steps": (2.0, 1.0)}]:
        results = experiment(save_to=path, **options)
        xr.testing.assert_identical(load(tmp_path), results)


@pytest.mark.parametrize(
    "other",
    [
        {"seed": 1},
        {"runs": 39},
        {"steps": (2.0,)},
        {"layout": replace(LAYOUT, instance={"terrain": ((), 2.0)})},
        {"layout": LAYOUT},
    ],
)
def test_another_experiment_is_refused_before_it_starts(tmp_path, gate, other):
    path, first = tmp_path / "a.nc", {"layout": replace(LAYOUT, instance={"terrain": ((), 1.0)})}
    different = experiment(**first | other)
    experiment(save_to=path, **first)
    before, _ = path.read_bytes(), take_started(gate)
    with pytest.raises(InputError, match="would be lost"):
        experiment(save_to=path, **first | other)
    with pytest.raises(InputError, match="would be lost"):
        save(different, path)
    assert (path.read_bytes(), take_started(gate)) == (before, [])


def test_a_place_that_cannot_be_written_is_refused_before_the_work(tmp_path, gate):
    (tmp_path / "file").write_text("notes")
    for option in ("store", "save_to"):
        with pytest.raises(InputError, match="cannot write"):
            experiment(**{option: tmp_path / "file" / "inside"})
    with pytest.raises(InputError, match="not a file of results"):
        experiment(save_to=tmp_path / "file")
    assert (take_started(gate), (tmp_path / "file").read_text()) == ([], "notes")


def test_load_says_what_is_wrong(tmp_path):
    results = experiment(store=tmp_path)
    results.assign_attrs(format_version=99).to_netcdf(tmp_path / "later.nc", engine="h5netcdf")
    xr.Dataset({"x": 1}).to_netcdf(tmp_path / "foreign.nc", engine="h5netcdf")
    for name, message in [
        ("", "unfinished experiment"),
        ("absent.nc", "no such file"),
        ("later.nc", "format version 99"),
        ("foreign.nc", "did not write it"),
    ]:
        with pytest.raises(InputError, match=message):
            load(tmp_path / name)


def test_progress_is_shown_when_asked_for(capsys):
    experiment()
    assert capsys.readouterr() == ("", "")
    experiment(progress=True)
    assert "40/40" in capsys.readouterr().err


@pytest.mark.parametrize("horizon", [1, 2, 10, 999, 1000, 1001, 10**12])
def test_times_are_few_and_end_at_the_horizon(horizon):
    times = log_spaced_times(horizon)
    assert (times[0], times[-1]) == (1, horizon)
    assert (np.diff(times) > 0).all()
    assert len(times) <= 241
    assert {10**power for power in range(len(str(horizon)))} <= set(times.tolist())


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
