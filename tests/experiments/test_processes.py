"""The same results from local workers, and after a kill."""

import os
import signal
import subprocess

import psutil
import pytest
import xarray as xr

from bandits import spectral
from bandits.experiments import load
from bandits.experiments.workers import wait_for_exit
from tests.experiments.toy import comparison, experiment, python, take_started, wait_until, waiting

pytestmark = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_two_workers_give_the_results_of_one():
    xr.testing.assert_identical(comparison(workers=2), comparison())


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.slow
def test_a_killed_experiment_resumes_and_leaves_no_worker_behind(tmp_path, gate, workers):
    expected = experiment()
    (gate / "closed").touch()
    script = f"from tests.experiments.toy import *; experiment(store='.', workers={workers})"
    with python("-c", script, cwd=tmp_path, stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: waiting(gate) and any(tmp_path.rglob("*.npz")))
        process.send_signal(signal.SIGKILL)
    wait_until(lambda: not any(map(is_running, waiting(gate))))
    (gate / "closed").unlink()
    take_started(gate)
    xr.testing.assert_identical(experiment(store=tmp_path), expected)
    assert 0 < len(take_started(gate)) < 40


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL] if os.name == "posix" else [])
@pytest.mark.slow
def test_the_command_stops_cleanly_and_resumes(tmp_path, stop):
    # Identical arms make Thompson sampling draw in every round, which keeps the command busy.
    arms = "a = {bloch = [0, 0, 0]}\nb = {bloch = [0, 0, 0]}"
    (tmp_path / "tied.toml").write_text(f'effect = "Z"\n[arms]\n{arms}')
    command = "-m", "quantumkinf_cli", "simulate", "tied.toml", "--horizon=1e10", "--runs=1"
    options = {"cwd": tmp_path, "stderr": subprocess.PIPE}
    with python(*command, "--policy=imed,thompson", "--out=.", **options) as process:
        wait_until(lambda: any(tmp_path.rglob("*.npz")) or process.poll() is not None)
        process.send_signal(stop)
        errors = process.communicate(timeout=120)[1]
    if stop == signal.SIGINT:
        assert (process.returncode, errors.splitlines()[-1]) == (130, "interrupted")
        assert "Traceback" not in errors
    with pytest.warns(UserWarning, match="unfinished"):
        assert load(tmp_path).policy.values.tolist() == ["imed"]
    (saved,) = tmp_path.rglob("*.npz")
    written = saved.stat().st_mtime_ns
    tied = [[[0.5, 0], [0, 0.5]]] * 2, [[1, 0], [0, -1]], "imed", 10**10, 1
    xr.testing.assert_identical(spectral.simulate(*tied, store=tmp_path), spectral.simulate(*tied))
    assert [path.stat().st_mtime_ns for path in tmp_path.rglob("*.npz")] == [written]


def test_a_lost_worker_ends_the_experiment_with_one_line_and_it_resumes(tmp_path, gate):
    expected = experiment()
    (gate / "closed").touch()
    script = """
from tests.experiments.toy import experiment
try:
    experiment(store=".", workers=2)
except ChildProcessError as error:
    raise SystemExit(str(error))
"""
    with python("-c", script, cwd=tmp_path, stderr=subprocess.PIPE) as process:
        wait_until(lambda: waiting(gate))
        os.kill(waiting(gate)[0], signal.SIGKILL)
        (line,) = process.communicate(timeout=120)[1].splitlines()
    assert "repeat the call or command to resume" in line
    (gate / "closed").unlink()
    xr.testing.assert_identical(experiment(store=tmp_path), expected)


def test_the_end_of_a_process_is_seen_without_getppid(monkeypatch):
    monkeypatch.delattr(os, "getppid")
    with python("-S", "-c", "import time; time.sleep(0.2)") as process:
        wait_for_exit(process.pid)
        assert process.poll() == 0
    wait_for_exit(process.pid)
