"""Where batches run: in this process, or on local cores through joblib."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Generator

from bandits.experiments.batches import Outcome, Plan, run_batch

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
