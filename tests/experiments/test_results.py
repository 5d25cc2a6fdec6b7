"""A saved result reads back, may grow, and never loses what it holds."""

import sys
from dataclasses import replace

import h5netcdf
import numpy as np
import pytest
import xarray as xr

from bandits.experiments import (
    Task,
    load,
    run_experiment,
    save,
)
from quantumkinf.base.errors import InputError
from tests.experiments.toy import LAYOUT, experiment, take_started, walk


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


ADDITIONS = {
    "attribute 'note'": lambda file: file.attrs.update(note="for figure 2"),
    "attribute 'units' of 'position'": lambda file: file["position"].attrs.update(units="m"),
    "group 'fits'": lambda file: file.create_group("fits"),
    "variable 'slope'": lambda file: file.create_variable("slope", ("time",), data=np.ones(3)),
}


@pytest.mark.parametrize("addition", ADDITIONS)
def test_a_users_addition_to_the_file_refuses_more_runs_before_they_start(tmp_path, gate, addition):
    path = tmp_path / "results.nc"
    experiment(runs=3, save_to=path)
    with h5netcdf.File(path, "a") as file:
        ADDITIONS[addition](file)
    before, _ = path.read_bytes(), take_started(gate)
    with pytest.raises(InputError, match=f"holds the {addition}, which would be lost"):
        experiment(runs=5, save_to=path)
    assert (path.read_bytes(), take_started(gate)) == (before, [])


def test_additions_may_be_saved_over_the_result_that_they_extend(tmp_path):
    path = tmp_path / "results.nc"
    results = experiment(save_to=path).assign_attrs(note="x", fit=[1.5, np.nan], seeds=[1])
    for _ in range(2):
        save(results.assign(mean=results.position.mean("run")), path)
    assert load(path).note == "x"


def test_an_experiment_that_is_overtaken_is_refused_and_neither_is_lost(tmp_path):
    path = tmp_path / "results.nc"

    def overtaken(rng):
        experiment(seed=1, save_to=path)
        return walk(5.0, rng)

    with pytest.raises(InputError, match=r"would be lost.*were saved as") as refusal:
        run_experiment([Task("late", overtaken)], LAYOUT, runs=1, save_to=path)
    xr.testing.assert_identical(load(path), experiment(seed=1))
    assert load(str(refusal.value).split("saved as ")[1]).walker.item() == "late"


@pytest.mark.parametrize("name", ["a\0b", "caf\udce9"])
def test_a_name_that_netcdf_cannot_hold_is_refused_before_the_work(tmp_path, gate, name):
    for layout in [
        replace(LAYOUT, attrs={"scenario": name}),
        replace(LAYOUT, coords={"time": [1, 2, 3], "arm": [name]}),
    ]:
        with pytest.raises(InputError, match="cannot be saved"):
            experiment(layout=layout, save_to=tmp_path / "a.nc")
        assert take_started(gate) == []
    results = experiment(layout=layout, store=tmp_path)
    np.testing.assert_array_equal(load(tmp_path).position, results.position)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_folder_whose_name_is_not_utf_8_will_do(tmp_path):
    folder = tmp_path / "caf\udce9"
    results = experiment(store=folder, save_to=folder / "results.nc")
    xr.testing.assert_identical(load(folder), results)
