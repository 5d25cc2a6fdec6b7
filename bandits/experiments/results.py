"""An experiment's Dataset: how it is filled with runs, and its netCDF file."""

import io
from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from bandits.experiments.tasks import FORMAT_VERSION, Columns, Layout
from quantumkinf.base.errors import InputError
from quantumkinf.base.writing import PathLike, check_output, write_file
from quantumkinf.version import __version__

#: The name of the result in a command's output folder.
RESULTS_FILE = "results.nc"


def describe(
    layout: Layout, labels: Sequence[str], keys: Sequence[str], runs: int, seed: int
) -> xr.Dataset:
    """An experiment's Dataset without its measured variables; `keys` are the fingerprints."""
    fingerprints = np.reshape(keys, (*layout.grid_shape, -1))
    return xr.Dataset(
        layout.instance,
        coords={
            **{name: (name, list(along)) for name, along in layout.grid.items()},
            layout.dimension: list(labels[: fingerprints.shape[-1]]),
            "fingerprint": ((*layout.grid, layout.dimension), fingerprints),
            "run": np.arange(runs),
            **layout.coords,
        },
        attrs={
            "kind": layout.kind,
            "seed": seed,
            "package_version": __version__,
            "format_version": FORMAT_VERSION,
            **layout.attrs,
        },
    )


class RunTable:
    """The measured `variables` of a described experiment, filled in any order of tasks and runs."""

    def __init__(self, description: xr.Dataset, variables: Mapping[str, Sequence[str]]) -> None:
        self.description = description
        self.variables = variables
        self.keys: list[str] = description["fingerprint"].values.ravel().tolist()
        self.finished = np.zeros((len(self.keys), description.sizes["run"]), dtype=bool)
        self._arrays: Columns = {}

    def fill(self, task: int, runs: list[int], columns: Columns) -> None:
        """Enter some runs of task number `task`."""
        for name, dimensions in self.variables.items():
            if name not in columns:
                raise InputError(f"a run did not return the variable {name!r} of its layout")
            rows, shape = columns[name], columns[name].shape[1:]
            # The stores of release 0.1.0 leave some dimensions without labels.
            expected = tuple(self.description.sizes.get(each) for each in dimensions)
            if shape != expected and None not in expected:
                raise InputError(f"a run gave {name!r} the shape {shape}, and not {expected}")
            if name not in self._arrays:
                self._arrays[name] = np.zeros(self.finished.shape + shape, rows.dtype)
            widest = np.promote_types(self._arrays[name].dtype, rows.dtype)
            self._arrays[name] = self._arrays[name].astype(widest, copy=False)
            self._arrays[name][task, runs] = rows
        self.finished[task, runs] = True

    def dataset(self) -> xr.Dataset:
        """The result. If runs are missing, they are NaN, and the coordinate `finished` says which.

        Labels and runs for which nothing has finished are left out.
        """
        tasks = self.description["fingerprint"]

        def variable(array: np.ndarray, own: Sequence[str] = ()) -> xr.Variable:
            shape = tasks.shape + array.shape[1:]
            return xr.Variable((*tasks.dims, "run", *own), array.reshape(shape))

        measured = {
            name: variable(each, self.variables[name]) for name, each in self._arrays.items()
        }
        finished = variable(self.finished)
        if not self.finished.all():
            measured = {name: each.where(finished) for name, each in measured.items()}
        # Bare variables need no alignment, which would take most of a small experiment's time.
        described = {name: self.description.variables[name] for name in self.description.data_vars}
        results = xr.Dataset(
            {**measured, **described}, self.description.coords, self.description.attrs
        )
        if self.finished.all():
            return results
        started = {
            name: finished.any([other for other in finished.dims if other != name]).values
            for name in (tasks.dims[-1], "run")
        }
        return results.assign_coords(finished=finished).isel(started)


def save(results: xr.Dataset, path: PathLike) -> Path:
    """Write an experiment's Dataset to a netCDF file, unless that would lose what the file holds.

    Parameters
    ----------
    results
        The Dataset, or a selection from it.
    path
        The file. An existing one is replaced only if `results` include all its runs, variables
        and attributes, and it has no groups.

    Returns
    -------
    Path
        The file.

    Raises
    ------
    InputError
        If something would be lost, or the file cannot be written. The old file stays as it was.

    Examples
    --------
    >>> from bandits import experiments
    >>> task = experiments.Task("die", lambda rng: {"face": rng.integers(1, 7)})
    >>> layout = experiments.Layout("dice", "die", {"face": ()})
    >>> experiments.save(experiments.run_experiment([task], layout, runs=5), "dice.nc").name
    'dice.nc'
    """
    return write_file(path, to_netcdf(results), partial(_loss, results, ()))


def check_replaceable(path: PathLike, results: xr.Dataset, pending: Collection[str] = ()) -> None:
    """Raise if `save` would refuse `results` once they have the variables named in `pending`."""
    to_netcdf(results)
    check_output(path, partial(_loss, results, pending))


def to_netcdf(results: xr.Dataset) -> bytes:
    """The content of a netCDF file. HDF5 crashes if a write to disk fails, so it gets no disk."""
    names = (values.values for values in results.variables.values() if values.dtype.kind in "UO")
    for text in [*results.attrs.values(), *(name for array in names for name in array.flat)]:
        if isinstance(text, str) and any(c == "\0" or "\ud800" <= c <= "\udfff" for c in text):
            raise InputError(
                f"the name {str(text)!a} cannot be saved, as it holds a NUL or is not UTF-8: "
                "change it, or rename the file that it comes from"
            )
    content = io.BytesIO()
    try:
        results.to_netcdf(content, engine="h5netcdf")  # type: ignore[call-overload]
    except (TypeError, ValueError) as error:
        raise InputError(f"these results cannot be saved as netCDF: {error}") from error
    return content.getvalue()


def read_netcdf(path: Path) -> xr.Dataset:
    """The Dataset in a file that this package wrote."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    with path.open("rb") as file:
        try:
            results = xr.load_dataset(file, engine="h5netcdf", phony_dims="access")
        except (OSError, ValueError, KeyError, RuntimeError) as error:
            message = f"{path} is not a file of results: it is not readable netCDF"
            raise InputError(message) from error
    version = results.attrs.get("format_version")
    if version is None or "fingerprint" not in results.coords:
        raise InputError(f"{path} is not a file of results: quantumkinf did not write it")
    check_version(version, path)
    return results


def check_version(version: object, path: Path) -> None:
    """Raise unless this release reads the format version that `path` states."""
    if version != FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this release reads {FORMAT_VERSION}"
        )


def _loss(results: xr.Dataset, pending: Collection[str], path: Path) -> str | None:
    """What the file at `path` holds and `results` do not, apart from the values of `pending`."""
    import h5netcdf

    saved = read_netcdf(path)
    if not _contains(results, saved.drop_vars(list(pending), errors="ignore")):
        added = [name for name in saved.variables if name not in results and name not in pending]
        if added and _contains(results, saved.drop_vars([*pending, *added], errors="ignore")):
            return f"the variable {added[0]!r}"
        return "results that this experiment does not include"
    old_attributes, new_attributes = _attributes(saved), _attributes(results)
    for (owner, name), value in old_attributes.items():
        # netCDF gives back a list as an array and, if it has one entry, as that entry.
        new_value: Any = new_attributes.get((owner, name))
        is_kept = str(np.ravel(value).tolist()) == str(np.ravel(new_value).tolist())
        if not is_kept and name != "package_version":
            return f"the attribute {name!r}" + (f" of {owner!r}" if owner else "")
    with path.open("rb") as content, h5netcdf.File(content, "r", phony_dims="access") as file:
        return next((f"the group {name!r}" for name in file.groups), None)


def _contains(results: xr.Dataset, saved: xr.Dataset) -> bool:
    labels = {
        name: saved.variables[name].values
        for name in results.indexes
        if name in saved and not saved.variables[name].equals(results.variables[name])
    }
    try:
        part = results.sel(labels).variables
        return all(part[name].equals(values) for name, values in saved.variables.items())
    except KeyError, ValueError, TypeError:  # A label or a variable that `results` lack.
        return False


def _attributes(results: xr.Dataset) -> dict[tuple[Hashable, Hashable], Any]:
    """Every attribute, by the name of its variable (None for the whole Dataset) and its own."""
    owners: dict[Hashable, Any] = {None: results, **results.variables}
    return {
        (owner, name): value for owner, each in owners.items() for name, value in each.attrs.items()
    }
