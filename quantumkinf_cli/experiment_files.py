"""The figures and tables that the commands write for an experiment."""

from pathlib import Path

import xarray as xr

from bandits.experiments import write_csv


def write_files(results: xr.Dataset, folder: Path, suffix: str = "png") -> list[Path]:
    """Write every figure of `results`, and a CSV table of each variable that its runs measured."""
    from bandits.plots import figures
    from quantumkinf.plots.style import save_figure

    folder = folder.expanduser()
    written = [
        save_figure(figure, folder / f"{stem}.{suffix}")
        for stem, figure in figures(results).items()
    ]
    for name, values in results.data_vars.items():
        if "run" in values.dims:
            written.append(folder / f"{name}.csv")
            write_csv(values, written[-1])
    return written
