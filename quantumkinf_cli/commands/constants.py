"""`quantumkinf constants`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import quantumkinf as qk
from quantumkinf.constants import RegretConstants
from quantumkinf.rounding import DOUBLE
from quantumkinf_cli.constants_files import write_constants
from quantumkinf_cli.instance_arguments import BUILT_IN, InstanceArguments
from quantumkinf_cli.output import (
    FigureFormat,
    JsonFlag,
    print_json,
    print_saved,
    print_table,
    print_text,
)

if TYPE_CHECKING:
    from quantumkinf.certify import CertifiedConstants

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
    loaded = instance.load(notes_in_report=not json)
    # The proof comes first, as its limit of size is the lower.
    proved = qk.certify.regret_constants(loaded.arms, loaded.effect) if certify else None
    found = qk.regret_constants(loaded.arms, loaded.effect)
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
        zip(*found.table_columns().values(), strict=True),
        title=f"Arms, against the best mean {found.best_mean:.12g} (divergences in nats)",
    )
    print_text()
    rows = []
    for key, label in _CONSTANTS.items():
        value, (lower, upper) = getattr(found, key), getattr(found, f"{key}_bounds")
        # Bounds that round to one float do not make the value exact.
        rows.append([label, f"{value:.12g}", f"{max(upper - lower, DOUBLE * value):.1g}"])
    print_table(
        ["constant", "value", "bracket width"], rows, title="Least regret, per ln T, as T grows"
    )
    print_text(
        "\nKL-UCB attains the single-copy constant.\n"
        "No quantum memory can beat the floor, and none is known to reach it."
    )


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
