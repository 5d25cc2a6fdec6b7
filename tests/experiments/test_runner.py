"""Tasks are laid out, seeded and checked."""

import shutil
import threading
from functools import partial

import numpy as np
import pytest
import xarray as xr

from bandits.experiments import (
    Layout,
    Task,
    labelled,
    load,
    log_spaced_times,
    run_experiment,
)
from quantumkinf.base.errors import InputError
from tests.experiments.toy import LAYOUT, experiment, take_started, walk


def test_run_i_uses_child_i_of_the_seed():
    children = np.random.SeedSequence(9).spawn(40)
    expected = [np.random.default_rng(child).normal(size=3).cumsum() for child in children]
    results = experiment(steps=(1.0, 2.0), seed=9)
    np.testing.assert_array_equal(results.position, [expected, 2 * np.array(expected)])


def test_a_task_whose_changes_cannot_be_seen_runs_but_is_not_stored(tmp_path):
    lock = threading.Lock()
    tasks = [Task("locked", lambda rng: {"position": [lock.locked()] * 3})]
    assert not run_experiment(tasks, LAYOUT, runs=2).position.any()
    with pytest.raises(InputError, match="'locked' cannot be stored"):
        run_experiment(tasks, LAYOUT, runs=2, store=tmp_path)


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


def sweep(steps, runs=4, **options):
    """Two walkers at each point of a grid, with one number a run and so no time axis."""

    def end(step, rng):
        return {"end": walk(step, rng)["position"][-1]}

    grid = {"step": steps, "sign": [1, -1]}
    instance = {"drawn": (("step", "run"), np.outer(steps, np.arange(runs)))}
    layout = Layout("toy", "walker", {"end": ()}, instance=instance, grid=grid)
    tasks = [
        Task(label, partial(end, step * sign * speed))
        for step in steps
        for sign in grid["sign"]
        for label, speed in [("slow", 1), ("fast", 8)]
    ]
    return run_experiment(tasks, layout, runs=runs, **options)


def test_a_sweep_has_a_dimension_for_each_parameter_and_may_grow(tmp_path, gate):
    sweep([4], runs=3, store=tmp_path, save_to=tmp_path / "a.nc")
    take_started(gate)
    results = sweep([2, 4], store=tmp_path, save_to=tmp_path / "a.nc")
    assert len(take_started(gate)) == 2 * 2 * 2 * 4 - 2 * 2 * 3
    assert results.end.dims == ("step", "sign", "walker", "run")
    unit = experiment(runs=4).position[0, :, -1].values
    np.testing.assert_array_equal(results.end, np.einsum("a,b,c,r", [2, 4], [1, -1], [1, 8], unit))
    xr.testing.assert_identical(load(tmp_path / "a.nc"), results)
    with pytest.raises(InputError, match="would be lost"):
        sweep([2], save_to=tmp_path / "a.nc")
    with pytest.raises(InputError, match="the step 2 is listed 2 times"):
        sweep([2, 2])


def test_an_unfinished_sweep_is_read(tmp_path):
    results = sweep([2, 4], store=tmp_path)
    shutil.rmtree(tmp_path / "runs" / results.fingerprint[1, 0, 1].item())
    with pytest.warns(UserWarning, match="28 of 32 runs"):
        found = load(tmp_path)
    assert not found.finished[1, 0, 1].any()
    np.testing.assert_array_equal(found.end, results.end.where(found.finished))
    np.testing.assert_array_equal(found.drawn, results.drawn)


@pytest.mark.parametrize(
    ("row", "message"),
    [({"position": 1.0}, r"shape \(\), and not \(3,\)"), ({"x": 1}, "did not return")],
)
def test_a_run_that_does_not_fit_the_layout_is_refused(row, message):
    with pytest.raises(InputError, match=message):
        run_experiment([Task("odd", lambda rng: row)], LAYOUT, runs=1)


def test_choices_are_labelled_by_their_names():
    class Named:
        name = "mine"

    choices = ["imed", Named, Named(), partial(walk, 1), object()]
    labels = ["imed", "Named", "mine", "walk", "object"]
    assert labelled(choices, id) == list(zip(labels, map(id, choices), strict=True))
    assert labelled("imed", str.upper) == labelled({"imed": "IMED"}, str) == [("imed", "IMED")]
