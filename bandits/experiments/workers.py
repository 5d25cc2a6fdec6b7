"""Batches of runs, about a second each, computed in this process or on local cores."""

import os
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from bandits.experiments.tasks import Columns, Simulation, Task, run_generator

#: Long enough that sending and saving a batch cost little, and short enough to lose in a crash.
BATCH_SECONDS = 1.0
#: A batch has at most this many times the runs of the last, whose timing may have been by chance.
_MAX_GROWTH = 16
#: How often a worker checks that its parent process is alive.
_WATCH_SECONDS = 0.5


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


Outcomes = Generator[Outcome]


def run_batch(batch: Batch) -> Outcome:
    """Make the runs of a batch, each from its own random stream."""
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
        """The missing runs, task by task."""
        for number, queue in enumerate(self.queues):
            while queue:
                # Shrinking towards the end lets all workers finish together.
                share = len(queue) if workers == 1 else len(queue) // (2 * workers) + 1
                runs = [queue.popleft() for _ in range(min(self.sizes[number], share))]
                yield Batch(number, self.tasks[number].simulate, self.seed, runs)

    def resize_batches(self, outcome: Outcome) -> None:
        """Size a task's next batches by the time that this one took."""
        fitting = len(outcome.runs) * BATCH_SECONDS / max(outcome.seconds, 1e-6)
        self.sizes[outcome.task] = max(1, min(int(fitting), _MAX_GROWTH * len(outcome.runs)))


def in_process(plan: Plan) -> Outcomes:
    """Run the batches one after another in this process."""
    yield from map(run_batch, plan.batches(workers=1))


def on_local_cores(plan: Plan, workers: int) -> Outcomes:
    """Run the batches in `workers` local processes, and yield them as they finish."""
    for task, queue in zip(plan.tasks, plan.queues, strict=True):
        if queue and task.prepare:
            task.prepare()
    advice = (
        "Runs in a store or --out folder are kept: repeat the call or command to resume, if need "
        "be with fewer workers"
    )
    yield from map_on_cores(run_batch, plan.batches(workers), workers, advice)


def map_on_cores(
    function: Callable[[Any], Any], items: Iterable[Any], workers: int, advice: str
) -> Generator[Any]:
    """Yield `function(item)` for each item as it finishes. `advice` is given if a worker dies."""
    import joblib
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    parallel = joblib.Parallel(
        workers,
        return_as="generator_unordered",
        batch_size=1,
        max_nbytes=None,  # Memory-mapped arrays are read-only, which numba would compile anew.
        initializer=_start_worker,
        initargs=(os.getpid(),),
    )
    outcomes = None
    try:
        outcomes = parallel(map(joblib.delayed(function), items))
        for outcome in outcomes:  # noqa: UP028 (`yield from` would close it outside the filter)
            yield outcome
    except TerminatedWorkerError:
        raise ChildProcessError(
            f"a worker process was killed, perhaps for lack of memory. {advice}"
        ) from None
    finally:
        if outcomes is not None:
            with warnings.catch_warnings(action="ignore"):  # joblib remarks on cancelled batches.
                outcomes.close()


def _start_worker(parent: int) -> None:
    """Leave Ctrl-C to the parent process, and do not outlive it if it is killed."""

    def exit_with_parent() -> None:
        wait_for_exit(parent)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()


def wait_for_exit(pid: int) -> None:
    """Return once a process has ended. On Windows, `os.getppid()` would never show that."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_WATCH_SECONDS)
