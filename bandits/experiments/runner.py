"""Running an experiment: find which runs are missing, compute them, and save them as they come."""

import math
import sys
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import xarray as xr

from bandits.experiments.cluster import on_cluster
from bandits.experiments.fingerprint import UnreadableError, fingerprint
from bandits.experiments.results import RunTable, check_replaceable, describe, save
from bandits.experiments.store import RunStore
from bandits.experiments.tasks import FORMAT_VERSION, Layout, Task
from bandits.experiments.workers import Outcomes, Plan, in_process, on_local_cores
from quantumkinf.base.conversion import as_count
from quantumkinf.base.errors import InputError, LimitError
from quantumkinf.base.jit import on_compile
from quantumkinf.base.writing import PathLike

MAX_RUNS = 1_000_000
MAX_WORKERS = 1024
#: The numbers in a result, which then takes 800 MB.
MAX_VALUES = 100_000_000


def run_experiment(
    tasks: Sequence[Task],
    layout: Layout,
    *,
    runs: int,
    seed: int = 0,
    workers: int = 1,
    store: PathLike | None = None,
    save_to: PathLike | None = None,
    scheduler: str | None = None,
    progress: bool | None = None,
) -> xr.Dataset:
    """Make `runs` runs of each task, and return them as one Dataset.

    Parameters
    ----------
    tasks
        What to simulate. With a `layout.grid`, these are the tasks of each grid point in turn.
    layout
        The dimensions of the variables that a run returns.
    runs
        The number of runs of each task.
    seed
        Run i of every task draws from child i of `numpy.random.SeedSequence(seed)`.
    workers
        Local processes, or -1 for one per core.
    store
        A folder where runs are saved as they finish. Runs found there are not made again.
    save_to
        A netCDF file for the Dataset. If it holds anything else, no run is started.
    scheduler
        The address of a Dask scheduler, to use in place of local processes.
    progress
        Whether to show a progress bar; by default, only on a terminal.

    Returns
    -------
    xarray.Dataset
        Each variable along (*layout.grid, layout.dimension, "run", *its own dimensions), with the
        tasks' fingerprints as a coordinate, and the rest of `layout`.

    Raises
    ------
    InputError
        If an argument is not valid, a file cannot be written, or `save_to` would lose something.
    ChildProcessError
        If a local worker is killed.
    ConnectionError
        If the scheduler is lost.

    Examples
    --------
    >>> from bandits import experiments
    >>> task = experiments.Task("fair", lambda rng: {"face": rng.integers(1, 7)})
    >>> layout = experiments.Layout("dice", "die", {"face": ()})
    >>> dict(experiments.run_experiment([task], layout, runs=5).face.sizes)
    {'die': 1, 'run': 5}
    """
    workers = _worker_count(workers)
    table = checked_table(tasks, layout, runs, seed, store is not None, save_to)
    labels, seed = [task.label for task in tasks], table.description.attrs["seed"]
    stored = None if store is None else RunStore(Path(store).expanduser(), table)
    if stored:
        stored.start(labels, seed)
        stored.fill_table()
        stored.check_writable()

    plan = Plan(tasks, [np.flatnonzero(~finished).tolist() for finished in table.finished], seed)
    with (
        _progress_bar(progress, table.finished.size, int(table.finished.sum())) as advance,
        closing(_start(plan, workers, scheduler)) as outcomes,
    ):
        for outcome in outcomes:
            plan.resize_batches(outcome)
            table.fill(outcome.task, outcome.runs, outcome.columns)
            if stored:
                stored.add(outcome.task, outcome.runs, outcome.columns)
            advance(len(outcome.runs))
    results = table.dataset()
    if save_to is not None:
        _save_or_set_aside(results, Path(save_to).expanduser())
    return results


def checked_table(
    tasks: Sequence[Task],
    layout: Layout,
    runs: int,
    seed: int,
    stored: bool,
    save_to: PathLike | None,
) -> RunTable:
    """The empty table of an experiment, once it is known to be valid and `save_to` may take it."""
    runs, seed = as_runs(runs), as_count(seed, "seed", 0, 2**63 - 1)
    check_tasks(tasks, layout, runs)
    labels, keys = [task.label for task in tasks], [_key(task, seed, stored) for task in tasks]
    table = RunTable(describe(layout, labels, keys, runs, seed), layout.variables)
    if save_to is not None:
        check_replaceable(save_to, table.description, pending=layout.variables)
    return table


def as_runs(runs: int) -> int:
    """Check the number of runs."""
    return as_count(runs, "runs", 1, MAX_RUNS)


def check_tasks(tasks: Sequence[Task], layout: Layout, runs: int) -> None:
    """Raise unless the tasks fill the layout with distinct labels, and their runs fit in memory."""
    if not tasks:
        raise InputError(f"give at least one {layout.dimension}")
    labels, points = [task.label for task in tasks], math.prod(layout.grid_shape)
    if not points or labels != labels[: len(labels) // points] * points:
        raise InputError(f"each of the {points} points of the grid needs tasks of the same labels")
    for name, along in {layout.dimension: labels[: len(labels) // points], **layout.grid}.items():
        label, count = Counter(along).most_common(1)[0]
        if count > 1:
            raise InputError(f"the {name} {label!r} is listed {count} times")
    values = len(tasks) * runs * layout.values_per_run
    if values > MAX_VALUES:
        raise LimitError(
            f"the result would hold {values:,} numbers, and the limit is {MAX_VALUES:,}: "
            "ask for fewer runs"
        )


def _worker_count(workers: int) -> int:
    if isinstance(workers, int) and workers == -1:
        import joblib

        return int(joblib.cpu_count())
    return as_count(workers, "workers", 1, MAX_WORKERS)


def _key(task: Task, seed: int, stored: bool) -> str:
    try:
        return fingerprint((FORMAT_VERSION, seed, task.simulate))
    except UnreadableError as error:
        if stored:
            raise InputError(
                f"the runs of {task.label!r} cannot be stored, as a change to it could go "
                f"unnoticed: {error}"
            ) from error
        return uuid.uuid4().hex


def _start(plan: Plan, workers: int, scheduler: str | None) -> Outcomes:
    missing = sum(map(len, plan.queues))
    if scheduler is not None and missing:
        return on_cluster(plan, scheduler)
    if min(workers, missing) > 1:
        return on_local_cores(plan, min(workers, missing))
    return in_process(plan)


def _save_or_set_aside(results: xr.Dataset, path: Path) -> None:
    """If another process has taken `path` meanwhile, raise, but keep the work under a new name."""
    try:
        save(results, path)
    except InputError as refusal:
        try:
            other = save(results, path.with_stem(f"{path.stem}-{uuid.uuid4().hex[:8]}"))
        except InputError:
            raise refusal from None
        raise InputError(f"{refusal}. These results were saved as {other}") from None


@contextmanager
def _progress_bar(shown: bool | None, total: int, done: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that counts finished runs. `shown=None` shows the bar on a terminal."""
    if not (sys.stderr.isatty() if shown is None else shown):
        yield lambda runs: None
        return

    from rich import progress
    from rich.console import Console

    columns = [
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
    ]
    console = Console(stderr=True)
    with progress.Progress(
        *columns, console=console, transient=console.is_terminal, redirect_stdout=False
    ) as display:
        bar = display.add_task("Runs", total=total, completed=done)
        with on_compile(lambda: display.update(bar, description="Compiling (only the first time)")):
            yield lambda runs: display.update(bar, advance=runs, description="Runs")
