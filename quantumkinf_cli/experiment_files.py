"""The figures and tables that the commands write for an experiment."""

from pathlib import Path

import xarray as xr

from bandits.experiments import write_csv
from quantumkinf.base.writing import check_output

#: How the header of every table from `write_csv` ends.
_BAND_COLUMNS = b"mean,standard_error,low,high"


def write_files(results: xr.Dataset, folder: Path, suffix: str = "png") -> list[Path]:
    """Write every figure of `results`, and a CSV table of each variable that its runs measured.

    Nothing is written if a table would replace one that the user made, or added columns to.
    """
    from bandits.plots import figures
    from quantumkinf.plots.style import save_figure

    measured = {"run", *results["fingerprint"].dims}
    tables = {
        folder / f"{name}.csv": values
        for name, values in results.data_vars.items()
        if measured <= set(values.dims)
    }
    for path in tables:
        check_output(path, _foreign_table)
    drawn = figures(results).items()
    return [
        *(save_figure(figure, folder / f"{stem}.{suffix}") for stem, figure in drawn),
        *(write_csv(values, path) for path, values in tables.items()),
    ]


def _foreign_table(path: Path) -> str | None:
    with path.open("rb") as file:
        is_ours = file.readline().rstrip().endswith(_BAND_COLUMNS)
    return None if is_ours else "a table that quantumkinf did not write"
