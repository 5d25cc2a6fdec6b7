"""Running an experiment: find what is missing, compute it, save it as it comes."""

import os
import sys
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import xarray as xr

from bandits.experiments import cluster, workers
from bandits.experiments.fingerprint import OpaqueError, fingerprint
from bandits.experiments.results import check_replaceable, save
from bandits.experiments.store import Shelf, check_writable
from bandits.experiments.tasks import FORMAT_VERSION, Columns, Layout, Task
from bandits.experiments.workers import Plan, in_process, on_local_cores
from quantumkinf.base.conversion import as_count
from quantumkinf.base.errors import InputError, LimitError
from quantumkinf.version import __version__

# The progress bar.


COMPILING = "Compiling (only the first time)"


@contextmanager
def progress_bar(shown: bool | None, total: int, done: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that counts finished runs. `shown=None` shows the bar on a terminal."""
    if not (sys.stderr.isatty() if shown is None else shown):
        yield lambda runs: None
        return

    from rich import progress
    from rich.console import Console

    from quantumkinf.base.jit import on_compile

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
        with on_compile(lambda: display.update(bar, description=COMPILING)):
            yield lambda runs: display.update(bar, advance=runs, description="Runs")


# An experiment's Dataset, filled as runs finish.


class Table:
    """The arrays of the result, filled in any order; `keys` are the tasks' fingerprints."""

    def __init__(
        self, layout: Layout, labels: list[str], keys: list[str], runs: int, seed: int
    ) -> None:
        self.layout, self.labels, self.keys, self.seed = layout, labels, keys, seed
        self.done = np.zeros((len(labels), runs), dtype=bool)
        self.arrays: Columns = {}

    def fill(self, task: int, runs: list[int], columns: Columns) -> None:
        for name in self.layout.variables:
            rows = columns[name]
            if name not in self.arrays:
                self.arrays[name] = np.zeros(self.done.shape + self.layout.shape(name), rows.dtype)
            widest = np.promote_types(self.arrays[name].dtype, rows.dtype)
            self.arrays[name] = self.arrays[name].astype(widest, copy=False)
            self.arrays[name][task, runs] = rows
        self.done[task, runs] = True

    def dataset(self) -> xr.Dataset:
        """Before any run has finished, this is the description of the experiment alone."""
        layout = self.layout
        measured = {
            name: ((layout.dimension, "run", *layout.variables[name]), array)
            for name, array in self.arrays.items()
        }
        return xr.Dataset(
            {**measured, **layout.instance},
            coords={
                layout.dimension: self.labels,
                "fingerprint": (layout.dimension, self.keys),
                "run": np.arange(self.done.shape[1]),
                **layout.coords,
            },
            attrs={
                "kind": layout.kind,
                "seed": self.seed,
                "package_version": __version__,
                "format_version": FORMAT_VERSION,
                **layout.attrs,
            },
        )


MAX_RUNS = 1_000_000
MAX_WORKERS = 1024
MAX_VALUES = 100_000_000


def run_experiment(
    tasks: Sequence[Task],
    layout: Layout,
    *,
    runs: int,
    seed: int = 0,
    workers: int = 1,
    store: str | os.PathLike[str] | None = None,
    save_to: str | os.PathLike[str] | None = None,
    scheduler: str | None = None,
    progress: bool | None = None,
) -> xr.Dataset:
    """Make `runs` runs of each task, and return them as a Dataset shaped by `layout`.

    Run i of every task gets the same random stream, which depends on `seed` and i alone.

    Args:
        workers: local processes, or -1 for one per core.
        store: a folder where runs are saved as they finish. Runs found there are not made again.
        save_to: a netCDF file for the Dataset. If it holds other results, nothing is started.
        scheduler: the address of a Dask scheduler, to use in place of local processes.
        progress: whether to show a progress bar; by default, only on a terminal.
    """
    runs = as_runs(runs)
    seed = as_count(seed, "seed", 0, 2**63 - 1)
    workers = _worker_count(workers)
    check_tasks(tasks, layout, runs)
    keys = [_key(task, seed, stored=store is not None) for task in tasks]
    table = Table(layout, [task.label for task in tasks], keys, runs, seed)
    if save_to is not None:
        check_replaceable(Path(save_to).expanduser(), table.dataset(), pending=layout.variables)
        check_writable(Path(save_to).expanduser())
    shelves = []
    if store is not None:
        for number, (task, key) in enumerate(zip(tasks, keys, strict=True)):
            shelves.append(Shelf(Path(store).expanduser() / "runs", key, task.label, seed))
            for indices, columns in shelves[number].finished(below=runs):
                table.fill(number, indices, columns)

    plan = Plan(tasks, [np.flatnonzero(~done).tolist() for done in table.done], seed)
    with (
        progress_bar(progress, table.done.size, int(table.done.sum())) as advance,
        closing(_start(plan, workers, scheduler)) as outcomes,
    ):
        for outcome in outcomes:
            plan.learn(outcome)
            table.fill(outcome.task, outcome.runs, outcome.columns)
            if shelves:
                shelves[outcome.task].add(outcome.runs, outcome.columns)
            advance(len(outcome.runs))
    results = table.dataset()
    if save_to is not None:
        save(results, save_to)
    return results


def as_runs(runs: int) -> int:
    return as_count(runs, "runs", 1, MAX_RUNS)


def _worker_count(workers: int) -> int:
    if isinstance(workers, int) and workers == -1:
        import joblib

        return int(joblib.cpu_count())
    return as_count(workers, "workers", 1, MAX_WORKERS)


def check_tasks(tasks: Sequence[Task], layout: Layout, runs: int) -> None:
    """Raise unless the tasks have distinct labels and their results fit in memory."""
    if not tasks:
        raise InputError(f"give at least one {layout.dimension}")
    label, count = Counter(task.label for task in tasks).most_common(1)[0]
    if count > 1:
        raise InputError(f"the {layout.dimension} {label!r} is listed {count} times")
    values = len(tasks) * runs * layout.values_per_run
    if values > MAX_VALUES:
        raise LimitError(
            f"the result would hold {values:,} numbers, and the limit is {MAX_VALUES:,}: "
            "ask for fewer runs"
        )


def _key(task: Task, seed: int, stored: bool) -> str:
    try:
        return fingerprint((FORMAT_VERSION, seed, task.simulate))
    except OpaqueError as error:
        if stored:
            raise InputError(
                f"the runs of {task.label!r} cannot be stored, as a change to it could go "
                f"unnoticed: {error}"
            ) from error
        return uuid.uuid4().hex


def _start(plan: Plan, workers: int, scheduler: str | None) -> workers.Outcomes:
    missing = sum(map(len, plan.queues))
    if scheduler is not None and missing:
        return cluster.on_cluster(plan, scheduler)
    if min(workers, missing) > 1:
        return on_local_cores(plan, min(workers, missing))
    return in_process(plan)
