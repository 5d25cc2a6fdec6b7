from pathlib import Path

from bandits import qdn, spectral
from tests.spectral.instances import QUBITS, UP


def test_a_file_of_results_gets_a_folder_of_its_own(run, tmp_path):
    spectral.simulate(QUBITS, UP, runs=2, horizon=100, save_to=tmp_path / "first.nc")
    files = run("plot", tmp_path / "first.nc", "--format=svg", "--json").json["files"]
    names = ["regret.svg", "pulls.svg", "regret.csv", "pulls.csv", "tracked_pulls.csv"]
    assert files == [str(tmp_path / "first-plots" / name) for name in names]
    assert "<svg" in Path(files[0]).read_text()


def test_routing_results_are_drawn_too(run, tmp_path):
    qdn.simulate(agents=["link-model"], runs=2, horizon=20, save_to=tmp_path / "results.nc")
    outcome = run("plot", tmp_path)
    assert outcome.status == 0
    assert str(tmp_path / "reward.csv") in outcome.out
    assert any(tmp_path.glob("*.png"))


def test_another_file_is_refused(run, tmp_path):
    (tmp_path / "regret.csv").write_text("policy,time\n")
    outcome = run("plot", tmp_path / "regret.csv")
    assert outcome.status == 1
    assert "not a file of results" in outcome.err


def test_another_experiment_keeps_its_tables(run, tmp_path):
    for seed in 0, 1:
        path = tmp_path / str(seed) / "results.nc"
        spectral.simulate(QUBITS, UP, runs=2, horizon=100, seed=seed, save_to=path)
    assert "would be lost" in run("plot", tmp_path / "0", "--out", tmp_path / "1").err
    assert not (tmp_path / "1/regret.csv").exists()
