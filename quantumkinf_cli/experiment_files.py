"""The figures and tables that the commands write for an experiment."""

from collections.abc import Iterable
from pathlib import Path

import xarray as xr

from bandits.experiments import write_csv
from quantumkinf_cli.saved_files import check_tables_of_means, write_figures

#: The variables whose values are the places of arms, so that their mean has no meaning.
_LABELS = {"chosen"}


def write_files(results: xr.Dataset, folder: Path, suffix: str = "png") -> list[Path]:
    """Write every figure of `results`, and a CSV table of each variable that its runs measured.

    Nothing is written if a table would replace one that the user made, or added columns to.
    """
    from bandits.plots import figures

    check_tables_of_means(folder, _measured(results))
    return write_figures(figures(results), folder, suffix) + write_tables(results, folder)


def write_tables(results: xr.Dataset, folder: Path) -> list[Path]:
    """Write the tables alone."""
    check_tables_of_means(folder, _measured(results))
    return [write_csv(results[name], folder / f"{name}.csv") for name in _measured(results)]


def averaged(variables: Iterable[str]) -> list[str]:
    """Those of an experiment's variables that get a table of means."""
    return [name for name in variables if name not in _LABELS]


def _measured(results: xr.Dataset) -> list[str]:
    along = {"run", *results["fingerprint"].dims}
    return averaged(str(name) for name in results.data_vars if along <= set(results[name].dims))
