"""Stored runs are found again, whole or not at all, and can be read at any moment."""

import os
import warnings
from functools import partial

import numpy as np
import pytest
import xarray as xr
from scipy import stats

from bandits.experiments import (
    Task,
    confidence_band,
    load,
    run_experiment,
    save,
)
from bandits.experiments.store import _batches
from quantumkinf.base.errors import InputError
from tests.experiments.toy import LAYOUT, experiment, take_started, walk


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


def test_load_says_what_is_wrong(tmp_path):
    results = experiment(store=tmp_path)
    results.assign_attrs(format_version=99).to_netcdf(tmp_path / "later.nc", engine="h5netcdf")
    xr.Dataset({"x": 1}).to_netcdf(tmp_path / "foreign.nc", engine="h5netcdf")
    for name, message in [
        ("experiments", "nor any finished run"),
        ("absent.nc", "no such file"),
        ("later.nc", "format version 99"),
        ("foreign.nc", "did not write it"),
    ]:
        with pytest.raises(InputError, match=message):
            load(tmp_path / name)


@pytest.mark.parametrize("damage", [b"", b"PK\x03\x04 cut short"])
def test_a_damaged_batch_is_computed_again_with_one_warning(tmp_path, damage):
    expected = experiment(store=tmp_path)
    max(tmp_path.rglob("*.npz")).write_bytes(damage)
    with pytest.warns(UserWarning, match="damaged"):
        xr.testing.assert_identical(experiment(store=tmp_path), expected)
    with warnings.catch_warnings(action="error"):
        experiment(store=tmp_path)


@pytest.mark.filterwarnings("ignore:.*damaged")
def test_no_flipped_bit_in_a_batch_gives_other_numbers_or_an_error(tmp_path):
    expected = experiment(runs=1, store=tmp_path).position.values
    (path,) = tmp_path.rglob("*.npz")
    whole, damaged = path.read_bytes(), 0
    for bit in range(0, 8 * len(whole), 3):
        content = bytearray(whole)
        content[bit // 8] ^= 1 << bit % 8
        path.write_bytes(content)
        batches = list(_batches(path.parent, ["position"]))
        damaged += not batches
        for runs, columns in batches:
            assert (runs.tolist(), columns["position"].tolist()) == ([0], expected[0].tolist())
    assert damaged > len(whole)


def interrupted(step, rng):
    if step == 2 and rng.bit_generator.seed_seq.spawn_key[0] >= 1:
        raise KeyboardInterrupt
    return walk(step, rng)


def test_the_finished_runs_of_an_interrupted_experiment_are_read(tmp_path):
    tasks = [Task(f"step {step}", partial(interrupted, step)) for step in (1, 2, 3)]
    with pytest.raises(KeyboardInterrupt):
        run_experiment(tasks, LAYOUT, runs=5, store=tmp_path)
    with pytest.warns(UserWarning, match="unfinished experiment, with 6 of 15 runs"):
        found = load(tmp_path)
    expected = experiment(steps=(1, 2), runs=5).position.values
    expected[1, 1:] = np.nan
    np.testing.assert_array_equal(found.position, expected)
    assert found.finished.sum("run").values.tolist() == [5, 1]
    assert found.time.values.tolist() == [1, 2, 3]
    band = confidence_band(found.position)
    np.testing.assert_allclose(band["mean"], np.nanmean(expected, axis=1))
    np.testing.assert_allclose(band["standard_error"][0], stats.sem(expected[0]))
    assert band["standard_error"][1].isnull().all()
    xr.testing.assert_identical(load(save(found, tmp_path / "so-far.nc")), found)


def test_each_experiment_in_a_shared_store_can_be_read(tmp_path):
    first = experiment(store=tmp_path)
    xr.testing.assert_identical(load(tmp_path), first)
    (description,) = tmp_path.glob("experiments/*.nc")
    os.utime(description, (0, 0))
    second = experiment(store=tmp_path, seed=1)
    with pytest.warns(UserWarning, match="holds 2 experiments"):
        xr.testing.assert_identical(load(tmp_path), second)
    xr.testing.assert_identical(load(description), first)
    with pytest.raises(InputError, match=r"several experiments; load one of .*seed 1"):
        load(tmp_path / "runs")
    one_task = load(tmp_path / "runs" / first.fingerprint.item())
    np.testing.assert_array_equal(one_task.position, first.position)
