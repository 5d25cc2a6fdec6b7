"""The figures and tables that the commands write for an experiment."""

from pathlib import Path

import xarray as xr

from bandits.experiments import write_csv
from quantumkinf_cli.saved_files import check_tables_of_means, write_figures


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


def _measured(results: xr.Dataset) -> list[str]:
    along = {"run", *results["fingerprint"].dims}
    return [str(name) for name, values in results.data_vars.items() if along <= set(values.dims)]
