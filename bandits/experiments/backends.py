"""Where batches run: in this process, on local cores through joblib, or on a Dask cluster."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Generator
from itertools import islice

from bandits.experiments.batches import Batch, Outcome, Plan, run_batch
from quantumkinf.errors import InputError, require_extra
from quantumkinf.version import __version__

CONNECT_SECONDS = 10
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


def on_cluster(plan: Plan, scheduler: str) -> Outcomes:
    """Dask gives the batches of a lost worker to another, and uses workers that join late."""
    require_extra("cluster", "distributed")
    from distributed import Client, as_completed

    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"scheduler: no Dask scheduler at {scheduler!r} ({error})") from error
    with client:
        if not client.nthreads():
            warnings.warn(f"the scheduler at {scheduler} has no workers yet; waiting", stacklevel=1)
        running = as_completed(loop=client.loop)
        batches = plan.batches(workers=max(2, sum(client.nthreads().values())))
        while True:
            room = 2 * max(1, sum(client.nthreads().values())) - running.count()
            for batch in islice(batches, max(0, room)):
                running.add(client.submit(_run_remotely, batch, __version__, pure=False))
            if running.is_empty():
                return
            for future in running.next_batch():
                yield future.result()


def _run_remotely(batch: Batch, version: str) -> Outcome:
    if version != __version__:
        raise InputError(f"scheduler: a worker has quantumkinf {__version__}, and not {version}")
    return run_batch(batch)
