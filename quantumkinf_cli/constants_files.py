"""The table and the figures that the commands write for an instance."""

import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import quantumkinf as qk
from quantumkinf.constants import RegretConstants
from quantumkinf.errors import InputError
from quantumkinf.files import Instance
from quantumkinf.files.csv_tables import write_rows
from quantumkinf_cli.output import print_status

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PLOTTED_ARMS = 4
#: A curve costs some fifty times what its arm's row does.
_MAX_PLOTTED_DIMENSION = 64


def write_constants(
    found: RegretConstants, instance: Instance, folder: Path, suffix: str = "png"
) -> list[Path]:
    """Write constants.csv, and figures of the arms that cost the most regret."""
    folder = folder.expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    bounds = ["k_inf_lower", "k_inf_upper", "d_inf_lower", "d_inf_upper"]
    rows = (
        [*(getattr(arm, name) for name in found.columns), *arm.k_inf_bounds, *arm.d_inf_bounds]
        for arm in found.arms
    )
    table = folder / "constants.csv"
    with TemporaryDirectory(dir=folder) as scratch:
        written = write_rows(Path(scratch, table.name), [*found.columns, *bounds], rows)
        if table.exists() and table.read_bytes() != written.read_bytes():
            raise InputError(
                f"{table} holds other constants, and they would be lost: "
                "choose another place, or delete it"
            )
        written.replace(table)
    if len(instance.effect) > _MAX_PLOTTED_DIMENSION:
        print_status(
            f"note: arms are plotted up to dimension {_MAX_PLOTTED_DIMENSION}; "
            "quantumkinf.plots.plot_thresholds takes larger ones"
        )
        return [table]
    figures = _figures(found, instance)
    return [table, *(qk.plots.save_figure(f, folder / f"{stem}.{suffix}") for stem, f in figures)]


def _figures(found: RegretConstants, instance: Instance) -> Iterator[tuple[str, "Figure"]]:
    worse = [(place, arm) for place, arm in enumerate(found.arms) if arm.gap]
    worse.sort(key=lambda pair: pair[1].k_inf / pair[1].gap)
    for place, arm in worse[:_PLOTTED_ARMS]:
        # Any text may be a name, so the place keeps files apart and only plain letters are kept.
        stem = "-".join([str(place), *re.findall("[A-Za-z0-9]+", arm.name[-40:])])
        problem = instance.arms[arm.name], instance.effect, found.best_mean
        yield f"thresholds-{stem}", qk.plots.plot_thresholds(*problem, name=arm.name)
        if len(instance.effect) == 2:
            yield f"qubit-{stem}", qk.plots.plot_qubit(*problem, name=arm.name)
