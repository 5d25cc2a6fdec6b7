"""A folder of finished runs, from which an experiment resumes or is read before it has finished.

runs/<fingerprint>/     the batches of one task, and `task.json`
experiments/<hash>.nc   an experiment's Dataset without its measured variables
results.nc              the whole Dataset, if it was saved here
"""

import hashlib
import io
import json
import warnings
import zipfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from bandits.experiments.results import (
    RESULTS_FILE,
    RunTable,
    check_version,
    describe,
    read_netcdf,
    to_netcdf,
)
from bandits.experiments.tasks import FORMAT_VERSION, Columns, Layout, log_spaced_times
from quantumkinf.base.errors import InputError
from quantumkinf.base.writing import PathLike, check_output, write_file
from quantumkinf.version import __version__

#: The attribute that marks a description, and gives the dimensions of its measured variables.
_VARIABLES_ATTRIBUTE = "stored_variables"
#: Release 0.1.0 stored no descriptions. These are the layouts of its two simulators.
_RELEASED_LAYOUTS: dict[str, dict[str, tuple[str, ...]]] = {
    "policy": {"regret": ("time",), "pulls": ("arm",), "tracked_pulls": ("time", "tracked")},
    "agent": dict.fromkeys(["reward", "oracle", "regret", "successes", "attacked"], ("time",))
    | {"probability": ("time", "path")},
}


class RunStore:
    """The stored runs of the experiment in `table`. Each task has a sub-folder to itself."""

    def __init__(self, folder: Path, table: RunTable) -> None:
        self._folder = folder
        self._table = table
        self._task_folders = [folder / "runs" / key for key in table.keys]

    def start(self, labels: Sequence[str], seed: int) -> None:
        """Record what the experiment is, so that `load` can read it at any later moment."""
        for folder, label in zip(self._task_folders, labels, strict=True):
            about = {
                "format_version": FORMAT_VERSION,
                "package_version": __version__,
                "label": label,
                "seed": seed,
            }
            if not (folder / "task.json").exists():
                write_file(folder / "task.json", json.dumps(about, indent=2) + "\n")
        name = hashlib.sha256(ascii([labels, self._table.keys]).encode()).hexdigest()[:16]
        variables = {_VARIABLES_ATTRIBUTE: json.dumps(dict(self._table.variables))}
        # Without a description, which netCDF may be unable to hold, the runs are still readable.
        with suppress(InputError):
            content = to_netcdf(self._table.description.assign_attrs(variables))
            write_file(self._folder / "experiments" / f"{name}.nc", content)

    def fill_table(self) -> None:
        """Enter the stored runs in the table."""
        for task, folder in enumerate(self._task_folders):
            for runs, columns in _batches(folder, self._table.variables):
                wanted = runs < self._table.finished.shape[1]
                chosen = {name: rows[wanted] for name, rows in columns.items()}
                self._table.fill(task, runs[wanted].tolist(), chosen)

    def check_writable(self) -> None:
        """Raise if a task that still has runs to make could not save them."""
        for folder, finished in zip(self._task_folders, self._table.finished, strict=True):
            if not finished.all():
                check_output(folder / "runs.npz")

    def add(self, task: int, runs: Sequence[int], columns: Columns) -> None:
        """Save a batch of runs of task number `task`."""
        content = io.BytesIO()
        arrays = {"run": np.asarray(runs), **columns}
        np.savez(content, allow_pickle=False, **arrays)
        name = f"runs-{runs[0]:07d}-{runs[-1]:07d}-{len(runs)}.npz"
        write_file(self._task_folders[task] / name, content.getvalue())


def load(path: PathLike) -> xr.Dataset:
    """Read an experiment's results, or the finished runs of one that has not finished.

    Parameters
    ----------
    path
        A file written by `save`, or a `store` or `--out` folder. A folder gives its `results.nc`
        or, without one, the experiment that was started there last. A file in its `experiments`
        folder gives that experiment, and a folder in its `runs` folder gives the runs of one task.

    Returns
    -------
    xarray.Dataset
        The results. If runs are missing, there is a warning: they are NaN, and the coordinate
        `finished` is false for them.

    Raises
    ------
    InputError
        If there are no results, or their format is that of a later release.

    Examples
    --------
    >>> from bandits import experiments
    >>> task = experiments.Task("die", lambda rng: {"face": rng.integers(1, 7)})
    >>> layout = experiments.Layout("dice", "die", {"face": ()})
    >>> results = experiments.run_experiment([task], layout, runs=5, store="dice")
    >>> experiments.load("dice").identical(results)
    True
    """
    path = Path(path).expanduser()
    file = _file_in(path) if path.is_dir() else path
    if file is None:
        table = _undescribed_runs(path)
    else:
        results = read_netcdf(file)
        if _VARIABLES_ATTRIBUTE not in results.attrs:
            return results
        table = RunTable(results, json.loads(results.attrs.pop(_VARIABLES_ATTRIBUTE)))
        RunStore(file.absolute().parents[1], table).fill_table()
    if not table.finished.any():
        raise InputError(f"{path} holds an unfinished experiment, of which no run has finished")
    if not table.finished.all():
        warnings.warn(
            f"{path} holds an unfinished experiment, with {table.finished.sum():,} of "
            f"{table.finished.size:,} runs; means are over the finished runs of each task",
            stacklevel=2,
        )
    return table.dataset()


def _file_in(folder: Path) -> Path | None:
    """The folder's result or else its latest description, if it has either."""
    if (folder / RESULTS_FILE).exists():
        return folder / RESULTS_FILE
    descriptions = sorted(folder.glob("experiments/*.nc"), key=lambda path: path.stat().st_mtime_ns)
    if len(descriptions) > 1:
        warnings.warn(
            f"{folder} holds {len(descriptions)} experiments, and this is the last to be started; "
            f"for another, load its file in {folder / 'experiments'}",
            stacklevel=3,
        )
    return descriptions[-1] if descriptions else None


def _batches(folder: Path, variables: Collection[str]) -> Iterator[tuple[np.ndarray, Columns]]:
    """The runs and the variables of each batch of a task that is whole and holds `variables`."""
    for path in sorted(folder.glob("runs-*.npz")):
        content = path.read_bytes()
        try:
            with np.load(io.BytesIO(content), allow_pickle=False) as saved:
                # NumPy may stop reading a member before the point where its checksum is tested.
                if saved.zip.testzip() or not {*variables} <= {*saved}:
                    raise zipfile.BadZipFile
                columns = dict(saved)
            runs = columns.pop("run")
        except Exception:  # zipfile and NumPy raise a dozen kinds of error on damaged bytes.
            warnings.warn(f"{path} is damaged, so its runs count as unfinished", stacklevel=2)
            with suppress(OSError):  # Set aside, so that the warning is given once.
                path.replace(path.with_suffix(".damaged"))
        else:
            yield runs, columns


class _StoredTask(NamedTuple):
    folder: Path
    about: dict[str, Any]
    batches: list[tuple[np.ndarray, Columns]]

    def layout(self) -> Layout:
        """What its batches show of the layout of its experiment."""
        columns = self.batches[0][1]
        dimension = "task"
        variables = {
            name: tuple(f"{name}_axis_{axis}" for axis in range(rows.ndim - 1))
            for name, rows in columns.items()
        }
        for released_dimension, released in _RELEASED_LAYOUTS.items():
            if released.keys() == columns.keys():
                dimension, variables = released_dimension, released
        coords = {}
        if dimension == "policy":
            times = log_spaced_times(int(columns["pulls"][0].sum()))
            if len(times) == columns["regret"].shape[1]:
                coords["time"] = times.tolist()
        attrs = {"package_version": self.about["package_version"]}
        return Layout("runs", dimension, variables, coords, attrs=attrs)

    def traits(self) -> object:
        """What all tasks of one experiment share."""
        shapes = {name: rows.shape[1:] for name, rows in self.batches[0][1].items()}
        return self.about["seed"], shapes, self.layout()


def _undescribed_runs(folder: Path) -> RunTable:
    """The runs in a store without a description, in its `runs` folder, or in one task's folder."""
    tasks = []
    for pattern in ("task.json", "*/task.json", "runs/*/task.json"):
        for file in sorted(folder.glob(pattern), key=lambda path: path.stat().st_mtime_ns):
            try:
                about = json.loads(file.read_bytes())
            except ValueError as error:
                raise InputError(f"{file} is damaged: {error}") from error
            check_version(about.get("format_version"), file)
            names = max(
                (set(columns) for _, columns in _batches(file.parent, ())), key=len, default=()
            )
            if batches := list(_batches(file.parent, names)):
                tasks.append(_StoredTask(file.parent, about, batches))
    if not tasks:
        raise InputError(f"{folder} holds neither {RESULTS_FILE} nor any finished run")
    labels = [task.about["label"] for task in tasks]
    if len(set(labels)) < len(tasks) or any(task.traits() != tasks[0].traits() for task in tasks):
        choices = ", ".join(
            f"{t.folder} ({t.about['label']}, seed {t.about['seed']})" for t in tasks
        )
        raise InputError(f"{folder} holds runs of several experiments; load one of {choices}")
    layout, keys = tasks[0].layout(), [task.folder.resolve().name for task in tasks]
    count = 1 + max(int(runs.max()) for task in tasks for runs, _ in task.batches)
    table = RunTable(
        describe(layout, labels, keys, count, tasks[0].about["seed"]), layout.variables
    )
    for number, task in enumerate(tasks):
        for runs, columns in task.batches:
            table.fill(number, runs.tolist(), columns)
    return table
