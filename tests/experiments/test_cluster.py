"""A real Dask scheduler and two workers, all on 127.0.0.1."""

import json
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import xarray as xr

from bandits import spectral
from bandits.experiments import Task, cluster, run_experiment
from bandits.experiments.cluster import _run_remotely
from quantumkinf.base.errors import InputError
from tests.experiments.toy import (
    LAYOUT,
    comparison,
    experiment,
    python,
    take_started,
    wait_until,
    waiting,
)

pytest.importorskip("distributed")
pytestmark = pytest.mark.filterwarnings("ignore:the scheduler at .* has no workers yet")


@pytest.fixture
def started(tmp_path, gate):
    """The scheduler's address, then its process and those of the workers."""
    about, quiet = tmp_path / "scheduler.json", {"cwd": tmp_path, "stderr": subprocess.DEVNULL}
    local = "--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"
    common = *local, f"--scheduler-file={about}"
    scheduler = "-m", "distributed.cli.dask_scheduler", "--port=0", *common
    worker = "-m", "distributed.cli.dask_worker", "--no-nanny", "--nthreads=1", *common
    with ExitStack() as stack:
        processes = [
            stack.enter_context(python(*each, **quiet)) for each in (scheduler, worker, worker)
        ]
        wait_until(lambda: about.exists() and about.read_text().endswith("}"))
        yield json.loads(about.read_text())["address"], *processes


def losing(process, gate, **options):
    """The toy experiment, with `process` killed while both workers are busy."""
    (gate / "closed").touch()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(experiment, **options)
        try:
            wait_until(lambda: len(waiting(gate)) == 2 or running.done())
            process.kill()
        finally:
            (gate / "closed").unlink()
        return running.result()


@pytest.mark.slow
def test_a_cluster_survives_the_loss_of_a_worker(started, gate):
    address, _, worker, _ = started
    expected = experiment()
    take_started(gate)
    xr.testing.assert_identical(losing(worker, gate, scheduler=address), expected)
    assert len(take_started(gate)) > 40
    xr.testing.assert_identical(comparison(scheduler=address), comparison())


def test_a_lost_scheduler_is_told_from_a_failing_task(started, gate, tmp_path, monkeypatch):
    address, scheduler, _, _ = started
    failing = Task("failing", lambda rng: (gate / "absent").read_text())
    with pytest.raises(FileNotFoundError):
        run_experiment([failing], LAYOUT, runs=1, scheduler=address)
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 5)
    with pytest.raises(ConnectionError, match="was lost"):
        losing(scheduler, gate, scheduler=address, store=tmp_path)
    xr.testing.assert_identical(experiment(store=tmp_path), experiment())


@pytest.mark.slow
def test_identify_gives_the_same_runs_on_a_cluster(started):
    def runs(**options):
        return spectral.identify([0.9, 0.7], [0, 1], [0.05, 1e-3], runs=4, **options)

    expected = runs()
    xr.testing.assert_identical(runs(scheduler=started[0]), expected)


def test_an_absent_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="no Dask scheduler at"):
            experiment(scheduler=f"127.0.0.1:{reserved.getsockname()[1]}")


def test_a_worker_with_other_sources_is_refused():
    with pytest.raises(InputError, match="a worker runs other code"):
        _run_remotely(None, "the hash of another commit")
