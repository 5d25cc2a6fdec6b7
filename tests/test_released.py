"""All that release 0.1.0 (commit 46a62d1) stored still opens, whole."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from bandits import experiments, plots, qdn, spectral
from quantumkinf.base.errors import InputError
from quantumkinf.files import load_instance

RELEASED = Path(__file__).parent / "data/released/46a62d1"
SIMULATORS = {"spectral": (spectral, "policy"), "routing": (qdn, "agent")}


def test_no_sample_is_left_unread():
    read = {*SIMULATORS, "learner.json", "qubit.toml", "qutrit.json", "routing.toml"}
    read.add("constants.csv")  # in tests/cli/test_out.py
    assert {path.name for path in RELEASED.iterdir()} == read


@pytest.mark.parametrize("name", SIMULATORS)
def test_results_open_whole_and_can_be_summarised_and_drawn(name):
    results = experiments.load(RELEASED / name)
    xr.testing.assert_identical(results, xr.load_dataset(RELEASED / name / "results.nc"))
    simulator, dimension = SIMULATORS[name]
    summary = simulator.summarise(results)
    rows = summary.policies if dimension == "policy" else summary.agents
    np.testing.assert_allclose([row.regret for row in rows], results.regret[..., -1].mean("run"))
    assert plots.figures(results)


@pytest.mark.parametrize("name", SIMULATORS)
def test_the_batches_of_an_unfinished_experiment_hold_the_runs_of_its_result(tmp_path, name):
    results, dimension = experiments.load(RELEASED / name), SIMULATORS[name][1]
    shutil.copytree(RELEASED / name / "runs", tmp_path / "runs")
    max((tmp_path / "runs" / results.fingerprint[0].item()).glob("*.npz")).unlink()
    with pytest.warns(UserWarning, match="unfinished"):
        found = experiments.load(tmp_path).sel({dimension: results[dimension].values})
    assert (~found.finished).sum() == 1
    assert found.fingerprint.values.tolist() == results.fingerprint.values.tolist()
    for variable, values in results.data_vars.items():
        if "run" in values.dims:
            assert found[variable].dims == values.dims
            np.testing.assert_array_equal(found[variable], values.where(found.finished))
    if name == "spectral":
        np.testing.assert_array_equal(found.time, results.time)


def test_a_new_experiment_does_not_replace_released_results(tmp_path):
    path = Path(shutil.copy(RELEASED / "spectral/results.nc", tmp_path))
    instance = load_instance(RELEASED / "qutrit.json")
    with pytest.raises(InputError, match="would be lost"):
        spectral.simulate(instance.arms, instance.effect, ["imed"], 1000, 1, save_to=path)
    assert path.read_bytes() == (RELEASED / "spectral/results.nc").read_bytes()


def test_instance_files():
    qubit = load_instance(RELEASED / "qubit.toml")
    np.testing.assert_allclose(qubit.effect, np.diag([1, 0]))
    np.testing.assert_allclose(qubit.arms["coherent"], [[0.5, 0.45], [0.45, 0.5]])
    np.testing.assert_allclose(qubit.arms["best"], np.diag([0.95, 0.05]))
    qutrit, ket = load_instance(RELEASED / "qutrit.json"), np.array([1, 1j, -1]) / np.sqrt(3)
    stored = experiments.load(RELEASED / "spectral")
    assert list(qutrit.arms) == stored.arm.values.tolist()
    np.testing.assert_allclose(qutrit.effect, stored.effect.values @ [1, 1j])
    np.testing.assert_allclose(stored.state.values[1] @ [1, 1j], np.outer(ket, ket.conj()))
    for arm, state in zip(qutrit.arms.values(), stored.state.values @ [1, 1j], strict=True):
        matrix = np.outer(arm, np.conj(arm)) if np.ndim(arm) == 1 else arm
        np.testing.assert_allclose(matrix, state, atol=1e-15)


def test_scenario_file():
    scenario, stored = (
        qdn.load_scenario(RELEASED / "routing.toml"),
        experiments.load(RELEASED / "routing"),
    )
    assert scenario.horizon == 3000
    assert [" - ".join(path) for path in scenario.network.paths] == stored.route.values.tolist()
    np.testing.assert_allclose(scenario.network.best_success, stored.best_success, rtol=1e-12)


def test_learner_state():
    state = json.loads((RELEASED / "learner.json").read_text())
    learner = spectral.Learner.from_dict(state)
    assert {name: learner.to_dict()[name] for name in state} == state
