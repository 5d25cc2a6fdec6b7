"""A small experiment whose runs can be counted and held up, in any process."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from bandits.experiments import Layout, Task, run_experiment

ROOT = Path(__file__).parents[2]
LAYOUT = Layout("toy", "walker", {"position": ("time",)}, coords={"time": [1, 2, 3]})


def walk(step, rng):
    """While the folder $TOY_GATE holds `closed`, runs from the fifth on wait, and say who waits."""
    if gate := os.environ.get("TOY_GATE"):
        run = rng.bit_generator.seed_seq.spawn_key[0]
        with Path(gate, "started").open("a") as started:
            print(run, file=started)
        while run >= 4 and Path(gate, "closed").exists():
            Path(gate, f"waiting-{os.getpid()}").touch()
            time.sleep(0.02)
    return {"position": step * rng.normal(size=3).cumsum()}


def experiment(steps=(1.0,), layout=LAYOUT, runs=40, **options):
    tasks = [Task(f"step {step}", partial(walk, step)) for step in steps]
    return run_experiment(tasks, layout, runs=runs, **options)


def comparison(**options):
    from bandits import spectral
    from tests.spectral.instances import REFERENCE

    class Guessing:  # Local, so that it must travel by value, as one from a notebook does.
        def __init__(self, problem, rng):
            self.select = lambda: rng.integers(problem.arms)
            self.update = lambda arm, outcome: None

    return REFERENCE["C"].simulate([*spectral.POLICIES, Guessing], 500, 9, seed=4, **options)


def take_started(gate):
    """The runs started since the last call."""
    log = gate / "started"
    runs = sorted(map(int, log.read_text().split())) if log.exists() else []
    log.unlink(missing_ok=True)
    return runs


def waiting(gate):
    return [int(path.name.removeprefix("waiting-")) for path in gate.glob("waiting-*")]


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextmanager
def python(*arguments, **options):
    """A Python process that can import the tests, and does not outlive the block."""
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    command = [sys.executable, *map(str, arguments)]
    if os.name == "posix":  # A test run that was started in the background ignores SIGINT.
        options["preexec_fn"] = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, env=environment, text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()
