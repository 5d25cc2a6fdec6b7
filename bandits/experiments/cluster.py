"""Batches on a Dask cluster, which replaces lost workers and uses those that join late."""

import warnings
from collections.abc import Iterator
from concurrent.futures import CancelledError
from itertools import islice
from typing import TYPE_CHECKING

from bandits.experiments.workers import Batch, Outcome, Outcomes, Plan, run_batch
from quantumkinf.base.errors import InputError, require_extra
from quantumkinf.base.jit import source_hash

if TYPE_CHECKING:
    from distributed import Client, Future

#: How long to wait for the scheduler to answer.
CONNECT_SECONDS = 10
#: Runs are stored under the client's sources, so every worker must have the same ones.
_SIMULATORS = ("quantumkinf", "bandits.spectral", "bandits.qdn")


def on_cluster(plan: Plan, scheduler: str) -> Outcomes:
    """Run the batches through the scheduler at this address, and yield them as they finish."""
    require_extra("cluster", "distributed")
    from distributed import Client
    from distributed.client import ClosedClientError

    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"scheduler: no Dask scheduler at {scheduler!r} ({error})") from error
    with client:
        try:
            if not client.nthreads():
                warnings.warn(f"the scheduler at {scheduler} has no workers yet", stacklevel=1)
            for future in _completed(client, plan):
                if failure := future.exception():
                    break
                yield future.result()
            else:
                return
        except (OSError, CancelledError, ClosedClientError) as error:
            raise ConnectionError(
                f"the scheduler at {scheduler} was lost; runs in a store or --out folder are kept"
            ) from error
        raise failure  # The task's own, which must not pass for a lost connection.


def _completed(client: "Client", plan: Plan) -> Iterator["Future"]:
    """Keeps two batches under way for each thread of the cluster."""
    from distributed import as_completed

    sources = source_hash(_SIMULATORS)
    running = as_completed(loop=client.loop)
    batches = plan.batches(workers=max(2, sum(client.nthreads().values())))
    while True:
        room = 2 * max(1, sum(client.nthreads().values())) - running.count()
        for batch in islice(batches, max(0, room)):
            running.add(client.submit(_run_remotely, batch, sources, pure=False))
        if running.is_empty():
            return
        yield from running.next_batch()


def _run_remotely(batch: Batch, sources: str | None) -> Outcome:
    if sources != source_hash(_SIMULATORS):
        raise InputError(
            "scheduler: a worker runs other code than this process: install the same quantumkinf "
            "on every machine, and start the workers again"
        )
    return run_batch(batch)
