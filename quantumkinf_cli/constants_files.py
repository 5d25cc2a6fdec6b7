"""The table and the figures that the commands write for the regret constants."""

import re
from collections.abc import Iterator
from functools import partial
from math import inf, isclose, nan
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

import quantumkinf as qk
from quantumkinf.base.observables import spectral_laws
from quantumkinf.base.writing import check_output, write_file
from quantumkinf.counts import Counts, EstimatedConstants
from quantumkinf.files import Instance
from quantumkinf.files.csv_tables import csv_text
from quantumkinf.regret.constants import RegretConstants
from quantumkinf_cli.output import print_status
from quantumkinf_cli.saved_files import ROUND_OFF, read_rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Constants = RegretConstants | EstimatedConstants
Row = dict[str, str]

CONSTANTS_FILE = "constants.csv"
_BOUNDS = ("k_inf_lower", "k_inf_upper", "d_inf_lower", "d_inf_upper")
_ESTIMATES = tuple(
    name + end for name in EstimatedConstants.columns for end in ("", "_low", "_high")
)
#: An estimate rests on a likelihood fit, which is converged to about this share and no further.
_FIT_ACCURACY = 1e-6
_PLOTTED_ARMS = 4
#: An arm's figure takes about fifty times as long to compute as its row of the table.
_MAX_PLOTTED_DIMENSION = 64


def check_constants_output(instance: Instance, minimise: bool, folder: Path) -> None:
    """Raise if the folder has a table of other columns, arms, means or gaps than `instance` has.

    This needs no solver. Arms that differ in nothing else are told apart by `write_constants`.
    """
    check_output(folder / CONSTANTS_FILE, partial(_other_instance, instance, minimise))


def write_constants(found: Constants, instance: Instance, folder: Path) -> Path:
    """Write constants.csv, unless the one that is there has other numbers."""
    content = _table(found)
    return write_file(folder / CONSTANTS_FILE, content, partial(_other_numbers, content, instance))


def check_same_constants(found: Constants, instance: Instance, folder: Path) -> None:
    """Raise if `write_constants` would refuse the folder."""
    check_output(folder / CONSTANTS_FILE, partial(_other_numbers, _table(found), instance))


def constants_figures(found: Constants, instance: Instance, minimise: bool) -> dict[str, "Figure"]:
    """Figures of the intervals or else of the costliest arms, by the stem of their file names."""
    if isinstance(found, EstimatedConstants):
        return dict(_figures_of_estimates(found, instance))
    if instance.prior:
        print_status("note: arms are not plotted under prior knowledge")
    elif len(instance.effect) > _MAX_PLOTTED_DIMENSION:
        print_status(
            f"note: arms are plotted up to dimension {_MAX_PLOTTED_DIMENSION}; "
            "quantumkinf.plots.plot_thresholds takes larger ones"
        )
    else:
        return dict(_figures(found, instance, -found.best_mean if minimise else found.best_mean))
    return {}


def _header(is_estimated: bool) -> list[str]:
    if is_estimated:
        return ["name", *_ESTIMATES, "model_p_value"]
    return [*RegretConstants.columns, *_BOUNDS]


def _table(found: Constants) -> bytes:
    table = found.table_columns()
    if isinstance(found, EstimatedConstants):
        table["model_p_value"] = [arm.check.p_value if arm.check else None for arm in found.arms]
    else:
        bounds = ([*arm.k_inf_bounds, *(arm.d_inf_bounds or (None, None))] for arm in found.arms)
        table |= dict(zip(_BOUNDS, zip(*bounds, strict=True), strict=True))
    header = _header(isinstance(found, EstimatedConstants))
    rows = zip(*(table[name] for name in header), strict=True)
    return csv_text(header, rows).encode(errors="backslashreplace")


def _saved_rows(path: Path, instance: Instance) -> list[Row] | None:
    """The rows of the file, if it has just our columns and just the arms of `instance`."""
    names = csv_text(["name"], ([name] for name in instance.arms)).encode(errors="backslashreplace")
    header, cells = _header(bool(instance.measured)), read_rows(path.read_bytes())
    is_ours = cells[:1] == [header] and all(len(row) == len(header) for row in cells)
    if not is_ours or [row[:1] for row in cells] != read_rows(names):
        return None
    return [dict(zip(header, row, strict=True)) for row in cells[1:]]


def _other_instance(instance: Instance, minimise: bool, path: Path) -> str | None:
    rows = _saved_rows(path, instance)
    if rows is None:
        return "other constants"
    spectrum, sign = instance.checked_effect.eigenvalues, -1 if minimise else 1
    slack = _slack_in_rewards(instance)
    if instance.measured:  # The linear estimate of a mean lies in its own interval.
        is_same = all(
            _number(row["mean_low"]) - slack
            <= sign * np.clip(source.mean(instance.checked_effect), spectrum[0], spectrum[-1])
            <= _number(row["mean_high"]) + slack
            for row, source in zip(rows, instance.sources.values(), strict=True)
            if isinstance(source, Counts)
        )
    else:
        bandit = spectral_laws(instance.checked_arms, instance.checked_effect)
        saved = np.array([[_number(row[name]) for row in rows] for name in ("mean", "gap")])
        is_same = bool((abs(saved - [sign * bandit.means, bandit.gaps]) <= slack).all())
    return None if is_same else "other constants"


def _other_numbers(content: bytes, instance: Instance, path: Path) -> str | None:
    header, *cells = read_rows(content)
    new, saved = [dict(zip(header, row, strict=True)) for row in cells], _saved_rows(path, instance)
    is_same = saved is not None and all(
        _agree(name, *rows, instance) for rows in zip(saved, new, strict=True) for name in header
    )
    return None if is_same else "other constants"


def _agree(column: str, saved: Row, new: Row, instance: Instance) -> bool:
    """Whether one cell of two rows holds the same number, to within the accuracy of both."""
    if saved[column] == new[column]:
        return True
    share, slack = _FIT_ACCURACY if instance.measured else ROUND_OFF, ROUND_OFF
    if column.startswith(("mean", "gap")):
        slack = _slack_in_rewards(instance)
    elif column == "ratio":  # It follows from two columns that are compared.
        slack = inf
    elif f"{column[:5]}_lower" in new:
        for row in saved, new:
            lower, upper = (_number(row[f"{column[:5]}_{end}"]) for end in ("lower", "upper"))
            slack += upper - lower if upper > lower else 0
    return isclose(_number(saved[column]), _number(new[column]), rel_tol=share, abs_tol=slack)


def _slack_in_rewards(instance: Instance) -> float:
    return ROUND_OFF * float(abs(instance.checked_effect.eigenvalues).max())


def _number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return nan


def _figures_of_estimates(
    found: EstimatedConstants, instance: Instance
) -> Iterator[tuple[str, "Figure"]]:
    yield "means", qk.plots.plot_means(found)
    if len(found.arms) > 1:
        yield "constants", qk.plots.plot_constants(found)
    for place, arm in sorted(enumerate(found.arms), key=lambda pair: pair[1].gap)[:_PLOTTED_ARMS]:
        if arm.check and (fit := qk.fit_state(instance.measured[arm.name])).determined:
            yield f"state-{_stem(place, arm.name)}", qk.plots.plot_state(fit, name=arm.name)


def _stem(place: int, name: str) -> str:
    """A name may be any text. Only its letters and digits are kept, so a number comes first."""
    return "-".join([str(place), *re.findall("[A-Za-z0-9]+", name[-40:])])


def _figures(
    found: RegretConstants, instance: Instance, threshold: float
) -> Iterator[tuple[str, "Figure"]]:
    unknown = set(instance.partial_arms)
    worse = [(n, arm) for n, arm in enumerate(found.arms) if arm.gap and arm.name not in unknown]
    worse.sort(key=lambda pair: pair[1].k_inf / pair[1].gap)
    for place, arm in worse[:_PLOTTED_ARMS]:
        stem = _stem(place, arm.name)
        problem = instance.arms[arm.name], instance.effect, threshold
        yield f"thresholds-{stem}", qk.plots.plot_thresholds(*problem, name=arm.name)
        if len(instance.effect) == 2:
            yield f"qubit-{stem}", qk.plots.plot_qubit(*problem, name=arm.name)
