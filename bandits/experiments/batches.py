"""Cutting the runs that remain into batches of about a second."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bandits.experiments.tasks import Columns, Simulation, Task, run_generator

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
