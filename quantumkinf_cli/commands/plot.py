"""`quantumkinf plot`: figures and tables from stored results."""

from pathlib import Path

from quantumkinf_cli.output import FigureFormat, JsonFlag, print_json, print_text


def plot(
    results: Path,
    *,
    out: Path | None = None,
    suffix: FigureFormat = "png",
    json: JsonFlag = False,
) -> None:
    """Draw stored results of an experiment, and export their means as CSV.

    Parameters
    ----------
    results
        The --out folder of an experiment, or a netCDF file of results.
    out
        A folder for the figures and tables. By default the experiment's own, or one named after
        the file.
    """
    from bandits.experiments import load
    from bandits.experiments.results import RESULTS_FILE, check_replaceable
    from quantumkinf_cli.experiment_files import write_files

    loaded = load(results)
    own_folder = _own_folder(results)
    folder = out.expanduser() if out else own_folder
    if folder.resolve() != own_folder.resolve():
        # The figures and tables of another experiment in that folder would have the same names.
        check_replaceable(folder / RESULTS_FILE, loaded)
    files = list(map(str, write_files(loaded, folder, suffix)))
    if json:
        print_json({"files": files})
    else:
        print_text("\n".join(files))


def _own_folder(results: Path) -> Path:
    """A folder in which no other experiment's figures would be replaced."""
    from bandits.experiments.results import RESULTS_FILE

    results = results.expanduser()
    if results.is_dir():
        return results
    if results.name == RESULTS_FILE:
        return results.parent
    return results.with_name(f"{results.stem}-plots")
