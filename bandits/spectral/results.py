"""The Dataset of a simulation: how it is laid out, and how one instance is read back from it.

Whatever depends on the instance is a variable, never an attribute, so that it follows `sel` and
`xarray.concat`.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import xarray as xr

from bandits.experiments import restore_axes
from bandits.spectral.bandit import Bandit, regret_constant
from quantumkinf.base.errors import InputError
from quantumkinf.base.limits import check_entries
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.observables import SpectralLaws

KIND = "spectral"
#: The pulls of this many arms, those that cost the most regret, are kept at every time.
TRACKED_ARMS = 10
#: What a run measures, with its dimensions after policy and run.
MEASURED = {"regret": ("time",), "pulls": ("arm",), "tracked_pulls": ("time", "tracked")}
#: What is known without running anything, with its dimensions for one instance.
DESCRIBED = {
    "state": ("arm", "row", "column", "part"),
    "effect": ("row", "column", "part"),
    "law": ("arm", "eigenvalue"),
    "mean_reward": ("arm",),
    "gap": ("arm",),
    "k_inf": ("arm",),
    "best_mean": (),
    "single_copy": (),
    "note": (),
    "batch_size": (),
    "feedback_delay": (),
    "rule": ("policy",),
    "information": ("policy", "arm"),
}
_RUN_AXES = ("policy", "run", "time")

#: Variables by name, with the labels of their `arm` and `eigenvalue` axes under those two names.
Description = dict[str, Any]


def describe(bandit: Bandit) -> Description:
    """The variables that say what an instance is."""
    spectrum = bandit.spectrum
    return {
        "arm": bandit.names,
        "eigenvalue": spectrum.values.tolist(),
        "state": _parts(bandit.states.matrices),
        "effect": _parts(bandit.observable.matrix),
        "law": spectrum.laws,
        "mean_reward": spectrum.means,
        "gap": spectrum.gaps,
        "k_inf": bandit.k_inf,
        "best_mean": spectrum.best_mean,
        "single_copy": regret_constant(spectrum.gaps, bandit.k_inf),
        "note": " ".join(bandit.observable.notes),
    }


def stacked(
    descriptions: Sequence[Description], sizes: Mapping[str, int]
) -> tuple[dict[str, list[Any]], dict[str, Any]]:
    """Descriptions in C order of the dimensions `sizes`, as axis labels and xarray variables.

    The labels are those of all the instances. An instance has NaN where it lacks one.
    """
    labels = {
        "arm": list(dict.fromkeys(name for each in descriptions for name in each["arm"])),
        "eigenvalue": sorted({value for each in descriptions for value in each["eigenvalue"]}),
    }
    places = {axis: {label: at for at, label in enumerate(labels[axis])} for axis in labels}
    variables = {}
    for name in [name for name in DESCRIBED if name in descriptions[0]]:
        axes, arrays = DESCRIBED[name], [np.asarray(each[name]) for each in descriptions]
        widest = np.max([array.shape for array in arrays], axis=0)
        shape = [len(labels[a]) if a in labels else n for a, n in zip(axes, widest, strict=True)]
        check_entries((len(arrays), *shape), f"the variable {name!r} of the result")
        if labels.keys().isdisjoint(axes) and name != "effect":
            table = np.array(arrays)
        else:
            table = np.full((len(arrays), *shape), np.nan)
            for row, array, each in zip(table, arrays, descriptions, strict=True):
                positions = [
                    [places[axis][label] for label in each[axis]] if axis in labels else range(size)
                    for axis, size in zip(axes, array.shape, strict=True)
                ]
                row[np.ix_(*positions)] = array
        variables[name] = (*sizes, *axes), table.reshape([*sizes.values(), *shape])
    return labels, variables


def swept_axes(results: xr.Dataset) -> list[str]:
    """The dimensions of `results` along which the instance or a parameter changes."""
    if not isinstance(results, xr.Dataset) or results.attrs.get("kind") != KIND:
        raise InputError("results must be a Dataset from spectral.simulate or spectral.sweep")
    return [str(axis) for axis in results["regret"].dims if axis not in _RUN_AXES]


def sweep_points(results: xr.Dataset) -> Iterator[tuple[dict[str, Any], xr.Dataset]]:
    """Each point of a sweep, as the values of the swept dimensions and the results there."""
    axes = swept_axes(results)
    for place in product(*(range(results.sizes[axis]) for axis in axes)):
        labels = {axis: results[axis][at].item() for axis, at in zip(axes, place, strict=True)}
        yield labels, results.isel(dict(zip(axes, place, strict=True)))


def with_all_axes(results: xr.Dataset) -> xr.Dataset:
    """The results of one point, laid out as `simulate` returns them, however they were selected.

    An axis that `.sel(policy=name)` dropped is given back with length 1. The padding and the
    repeated copies that a sweep or `xarray.concat` adds are removed.
    """
    if several := [axis for axis in swept_axes(results) if results.sizes[axis] > 1]:
        raise InputError(
            f"results vary along {', '.join(several)}; choose one point, as with "
            f"results.isel({', '.join(f'{axis}=0' for axis in several)})"
        )
    results = results.isel(dict.fromkeys(swept_axes(results), 0))
    along = {
        "policy": [*MEASURED, "rule", "information"],
        "run": list(MEASURED),
        "time": ["regret", "tracked_pulls"],
    }
    results = restore_axes(results, along)
    if "arm" not in results.dims:
        raise InputError("results must keep all their arms, on which the theory depends")
    results = _without_repeats(_without_padding(results))
    if not np.isin(results["tracked"], results["arm"]).all():
        raise InputError("results must keep all their arms, on which the theory depends")
    return results if "single_copy" in results else _with_constants(results)


def is_drawn_afresh(results: xr.Dataset) -> bool:
    """Whether each run of `with_all_axes(results)` has an instance of its own."""
    return "run" in results["law"].dims


def is_shot_by_shot(results: xr.Dataset) -> bool:
    """Whether each outcome arrived before the next choice, as the finite-time bound needs."""
    return bool(
        np.all(results.get("batch_size", 1) == 1) and np.all(results.get("feedback_delay", 0) == 0)
    )


def stored_laws(results: xr.Dataset) -> SpectralLaws:
    """The classical bandit that `results` come from."""
    results = with_all_axes(results)
    if is_drawn_afresh(results):
        raise InputError("each run has its own instance; choose one, as with results.isel(run=0)")
    names = "eigenvalue", "law", "mean_reward", "gap"
    values, laws, means, gaps = (results[name].values for name in names)
    return SpectralLaws(values, laws, means, gaps, results["best_mean"].item())


def _without_padding(results: xr.Dataset) -> xr.Dataset:
    """Drop the labels that belong only to other points."""
    for axis in _RUN_AXES:
        results = results.dropna(axis, how="all", subset=["regret"])
    absent = results["arm"][results["gap"].isnull().all(set(results["gap"].dims) - {"arm"})]
    results = results.isel(tracked=~np.isin(results["tracked"], absent))
    for axis, name in ("arm", "gap"), ("eigenvalue", "law"), ("tracked", "tracked_pulls"):
        results = results.dropna(axis, how="all", subset=[name])
    for axis in "row", "column":
        results = results.dropna(axis, how="all", subset=["effect"])
    return results


def _without_repeats(results: xr.Dataset) -> xr.Dataset:
    """Undo the copying of variables along the axis of a concatenation."""
    for name in [name for name in DESCRIBED if name in results]:
        variable = results[name].variable
        for axis in (set(variable.dims) & set(_RUN_AXES)) - set(DESCRIBED[name]):
            first = variable.isel({axis: 0})
            if variable.broadcast_equals(first):
                variable = first
            elif axis != "run" and name not in ("note", "batch_size", "feedback_delay"):
                raise InputError(f"the instance changes with {axis}; choose one {axis}")
        results = results.assign({name: variable})
    if is_drawn_afresh(results):  # An eigenvalue that an instance lacks has probability 0.
        results = results.assign(law=results["law"].fillna(0))
    return results


def _with_constants(results: xr.Dataset) -> xr.Dataset:
    """Add the two variables that early files kept as attributes, which concatenation gets wrong."""
    gaps, k_inf = results["gap"], results["k_inf"]
    at_top = (k_inf == np.inf).any("arm")
    best_mean = results["mean_reward"].max("arm").where(~at_top, results["eigenvalue"].values[-1])
    return results.assign(
        best_mean=best_mean, single_copy=(gaps / k_inf.where(gaps > 0)).sum("arm")
    )


def _parts(matrices: Array) -> Array:
    """Real and imaginary parts along a last axis, since netCDF has no complex numbers."""
    return np.stack([matrices.real, matrices.imag], axis=-1)
