"""Figures of simulation results. Each function takes a Dataset and returns matplotlib figures."""

from importlib import import_module

import xarray as xr
from matplotlib.figure import Figure

from quantumkinf.base.errors import InputError

__all__ = ["figures"]

_KINDS = ("spectral", "qdn", "identification")


def figures(results: xr.Dataset) -> dict[str, Figure]:
    """Draw every figure of a simulation.

    Parameters
    ----------
    results : xarray.Dataset
        What `spectral.simulate` or `qdn.simulate` returned, or `experiments.load` read.

    Returns
    -------
    dict of str to matplotlib.figure.Figure
        The figures by name, neither shown nor saved.

    Raises
    ------
    InputError
        If the results come from neither simulator.

    Examples
    --------
    >>> from bandits import plots, spectral
    >>> results = spectral.simulate([[0.6, 0.8], [0.8, 0.6]], [[1, 0], [0, 0]], horizon=100, runs=5)
    >>> plots.figures(results)["regret"].savefig("regret.png")
    """
    kind = getattr(results, "attrs", {}).get("kind")
    if kind not in _KINDS:
        raise InputError(f"results must come from spectral.simulate or qdn.simulate, not {kind!r}")
    return import_module(f"bandits.plots.{kind}").figures(results)
