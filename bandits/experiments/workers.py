"""Batches of runs, about a second each, computed in this process or on local cores."""

import os
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bandits.experiments.tasks import Columns, Simulation, Task, run_generator

# Cutting the runs that remain into batches of about a second.


BATCH_SECONDS = 1.0


class Batch(NamedTuple):
    """Some runs of task number `task`."""

    task: int
    simulate: Simulation
    seed: int
    runs: list[int]


class Outcome(NamedTuple):
    """A finished batch, and how long it took."""

    task: int
    runs: list[int]
    columns: Columns
    seconds: float


def run_batch(batch: Batch) -> Outcome:
    start = time.perf_counter()
    rows = [batch.simulate(run_generator(batch.seed, run)) for run in batch.runs]
    columns = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    return Outcome(batch.task, batch.runs, columns, time.perf_counter() - start)


class Plan:
    """Hands out batches lazily, so that each is sized by the speed of those before it."""

    def __init__(self, tasks: Sequence[Task], missing: Sequence[list[int]], seed: int) -> None:
        self.tasks = tasks
        self.queues = [deque(runs) for runs in missing]
        self.seed = seed
        self.sizes = [1] * len(tasks)

    def batches(self, workers: int) -> Iterator[Batch]:
        for number, queue in enumerate(self.queues):
            while queue:
                # Shrinking towards the end lets all workers finish together.
                share = len(queue) if workers == 1 else len(queue) // (2 * workers) + 1
                runs = [queue.popleft() for _ in range(min(self.sizes[number], share))]
                yield Batch(number, self.tasks[number].simulate, self.seed, runs)

    def learn(self, outcome: Outcome) -> None:
        fitting = len(outcome.runs) * BATCH_SECONDS / max(outcome.seconds, 1e-6)
        self.sizes[outcome.task] = max(1, min(int(fitting), 16 * len(outcome.runs)))


# Where batches run: in this process, or on local cores through joblib.


Outcomes = Generator[Outcome, None, None]


def in_process(plan: Plan) -> Outcomes:
    yield from map(run_batch, plan.batches(workers=1))


def on_local_cores(plan: Plan, workers: int) -> Outcomes:
    import joblib

    for task, queue in zip(plan.tasks, plan.queues, strict=True):
        if queue and task.prepare:
            task.prepare()
    parallel = joblib.Parallel(
        workers,
        return_as="generator_unordered",
        batch_size=1,
        max_nbytes=None,  # Memory-mapped arrays are read-only, which numba would compile anew.
        initializer=_serve,
        initargs=(os.getpid(),),
    )
    outcomes = parallel(map(joblib.delayed(run_batch), plan.batches(workers)))
    try:
        for outcome in outcomes:  # noqa: UP028 (`yield from` would close it outside the filter)
            yield outcome
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib remarks on cancelled batches.
            outcomes.close()


def _serve(parent: int) -> None:
    """Leave Ctrl-C to the parent process, and do not outlive it if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
