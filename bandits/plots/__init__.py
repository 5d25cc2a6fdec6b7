"""Figures of simulation results. Each function takes a Dataset and returns matplotlib figures."""

from importlib import import_module

import xarray as xr
from matplotlib.figure import Figure

from quantumkinf.base.errors import InputError

__all__ = ["figures"]

_KINDS = ("spectral", "qdn")


def figures(results: xr.Dataset) -> dict[str, Figure]:
    """Every figure of the results of `spectral.simulate` or `qdn.simulate`, by name."""
    kind = getattr(results, "attrs", {}).get("kind")
    if kind not in _KINDS:
        raise InputError(f"results must come from spectral.simulate or qdn.simulate, not {kind!r}")
    return import_module(f"bandits.plots.{kind}").figures(results)
