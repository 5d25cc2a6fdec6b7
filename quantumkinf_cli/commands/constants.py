"""`quantumkinf constants`, with the table and the figures that it writes."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import quantumkinf as qk
from quantumkinf.base.rounding import DOUBLE
from quantumkinf.base.writing import check_output, write_file
from quantumkinf.files import Instance
from quantumkinf.files.csv_tables import csv_text
from quantumkinf.regret.constants import RegretConstants
from quantumkinf_cli.instance_arguments import BUILT_IN, InstanceArguments
from quantumkinf_cli.output import (
    FigureFormat,
    JsonFlag,
    print_json,
    print_saved,
    print_status,
    print_table,
    print_text,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from quantumkinf.certify import CertifiedConstants

CONSTANTS_FILE = "constants.csv"
_TABLE_DIGITS = 10
_PLOTTED_ARMS = 4
#: An arm's figure takes about fifty times as long to compute as its row of the table.
_MAX_PLOTTED_DIMENSION = 64
_CONSTANTS = {"single_copy": "single copy", "memory_floor": "memory floor"}


def constants(
    instance: InstanceArguments = BUILT_IN,
    *,
    certify: bool = False,
    out: Path | None = None,
    suffix: FigureFormat = "png",
    json: JsonFlag = False,
) -> None:
    """Regret constants, with K_inf and D_inf for each arm.

    Parameters
    ----------
    certify
        Also prove the digits, in exact and ball arithmetic.
    out
        A folder for the table as CSV, and for plots of the arms that cost the most regret.
    """
    loaded = instance.load(notes_in_report=not json, partial_allowed=not certify)
    if out:
        check_output(out / CONSTANTS_FILE)
    # The proof has the lower limit of size, so it comes first and a refusal wastes no work.
    proved = qk.certify.regret_constants(loaded.arms, loaded.effect) if certify else None
    found = qk.regret_constants(loaded.checked_arms, loaded.checked_effect)
    files = write_constants(found, loaded, out, suffix) if out else []
    if json:
        extras: dict[str, Any] = {"certified": proved} if proved else {}
        print_json(found.to_dict() | extras | {"adjustments": loaded.adjustments, "files": files})
        return
    print_constants(found)
    if proved:
        _print_proved(proved)
    print_saved(files)


def print_constants(found: RegretConstants) -> None:
    print_table(
        ["arm", "mean", "gap", "K_inf", "D_inf", "K_inf/D_inf", "commutes"],
        (list(arm.printed(_TABLE_DIGITS).values()) for arm in found.arms),
        title=f"Arms, against the best mean {found.best_mean:.12g} (divergences in nats)",
    )
    print_text()
    rows = []
    for key, label in _CONSTANTS.items():
        width = None
        if bounds := getattr(found, f"{key}_bounds"):
            # Bounds that round to one float do not make the value exact.
            width = f"{max(bounds.upper - bounds.lower, DOUBLE * getattr(found, key)):.1g}"
        rows.append([label, found.printed(key), width])
    print_table(
        ["constant", "value", "bracket width"], rows, title="Least regret, per ln T, as T grows"
    )
    print_text(
        "\nKL-UCB attains the single-copy constant.\n"
        "No quantum memory can beat the floor, and none is known to reach it."
    )
    for note in found.notes:
        print_text(f"note: {note}")


def _print_proved(proved: "CertifiedConstants") -> None:
    print_text()
    print_table(
        ["arm", "mean", "gap", "K_inf", "D_inf"],
        zip(*proved.table_columns().values(), strict=True),
        title="Proved digits",
    )
    print_text()
    enclosures = {label: getattr(proved, key) for key, label in _CONSTANTS.items()}
    print_table(
        ["constant", "proved digits", "enclosure"],
        ([label, enclosure.digits, enclosure.interval] for label, enclosure in enclosures.items()),
    )
    for note in proved.notes:
        print_text(f"note: {note}")


def write_constants(
    found: RegretConstants, instance: Instance, folder: Path, suffix: str = "png"
) -> list[Path]:
    """Write constants.csv, and figures of the arms that cost the most regret."""
    content = _table(found)
    table = write_file(folder / CONSTANTS_FILE, content, partial(_other_constants, content))
    if len(instance.effect) > _MAX_PLOTTED_DIMENSION:
        print_status(
            f"note: arms are plotted up to dimension {_MAX_PLOTTED_DIMENSION}; "
            "quantumkinf.plots.plot_thresholds takes larger ones"
        )
        return [table]
    figures = _figures(found, instance)
    return [table, *(qk.plots.save_figure(f, folder / f"{stem}.{suffix}") for stem, f in figures)]


def check_constants_output(found: RegretConstants, folder: Path) -> None:
    """Raise if `write_constants` would refuse the folder."""
    check_output(folder / CONSTANTS_FILE, partial(_other_constants, _table(found)))


def _table(found: RegretConstants) -> bytes:
    bounds = ["k_inf_lower", "k_inf_upper", "d_inf_lower", "d_inf_upper"]
    rows = (
        [
            *(getattr(arm, name) for name in found.columns),
            *arm.k_inf_bounds,
            *(arm.d_inf_bounds or (None, None)),
        ]
        for arm in found.arms
    )
    return csv_text([*found.columns, *bounds], rows).encode(errors="backslashreplace")


def _other_constants(content: bytes, path: Path) -> str | None:
    return None if path.read_bytes() == content else "other constants"


def _figures(found: RegretConstants, instance: Instance) -> Iterator[tuple[str, "Figure"]]:
    unknown = set(instance.partial_arms)
    worse = [(n, arm) for n, arm in enumerate(found.arms) if arm.gap and arm.name not in unknown]
    worse.sort(key=lambda pair: pair[1].k_inf / pair[1].gap)
    for place, arm in worse[:_PLOTTED_ARMS]:
        # A name may be any text. Only its letters and digits are kept, so a number tells the files
        # apart.
        stem = "-".join([str(place), *re.findall("[A-Za-z0-9]+", arm.name[-40:])])
        problem = instance.arms[arm.name], instance.effect, found.best_mean
        yield f"thresholds-{stem}", qk.plots.plot_thresholds(*problem, name=arm.name)
        if len(instance.effect) == 2:
            yield f"qubit-{stem}", qk.plots.plot_qubit(*problem, name=arm.name)
