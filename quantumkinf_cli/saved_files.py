"""What a command may replace in its `--out` folder.

The rule is the same for all but the figures: a file is replaced only if it is what the command
writes, for the same question and with nothing added. Numbers are compared to within their accuracy,
never by their digits. A command checks all its files before it starts work, and again as it writes.
"""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from functools import partial
from math import isclose
from pathlib import Path
from types import UnionType
from typing import TYPE_CHECKING, Any, Union, get_args, get_origin, get_type_hints

from quantumkinf.base.writing import Loss, check_output

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: Round-off moves a number by less than this share of its scale, in any release and on any machine.
ROUND_OFF = 1e-12
#: An entry of a state that is zero can come out this large, through round-off.
_ZERO = 1e-15
#: The last columns of every table from `bandits.experiments.write_csv`.
_BAND_COLUMNS = ("mean", "standard_error", "low", "high")


def read_rows(content: bytes) -> list[list[str]]:
    """The cells of a CSV file, or nothing if it is not one."""
    try:
        return list(csv.reader(io.StringIO(content.decode(), newline="")))
    except UnicodeError, csv.Error:
        return []


def foreign_table(last_columns: Sequence[str] = _BAND_COLUMNS) -> Loss:
    """A check for `write_file`: the old table may be replaced if it ends in these columns."""
    return partial(_foreign_table, ",".join(last_columns).encode())


def check_tables_of_means(folder: Path | None, variables: Iterable[str]) -> None:
    """Raise if the table of one of an experiment's `variables` would replace a user's own."""
    if folder and folder.expanduser().exists():
        for name in variables:
            check_output(folder / f"{name}.csv", foreign_table())


def write_figures(figures: Mapping[str, "Figure"], folder: Path, suffix: str) -> list[Path]:
    """Save figures under their names. A figure is always replaced."""
    from quantumkinf.plots.style import save_figure

    return [save_figure(figure, folder / f"{stem}.{suffix}") for stem, figure in figures.items()]


def is_same_data(saved: Any, new: Any) -> bool:
    """Whether two pieces of JSON data differ by round-off alone."""
    if isinstance(saved, dict) and isinstance(new, dict):
        return saved.keys() == new.keys() and all(is_same_data(saved[k], new[k]) for k in new)
    if isinstance(saved, list) and isinstance(new, list):
        return len(saved) == len(new) and all(map(is_same_data, saved, new, strict=True))
    if isinstance(saved, float) and isinstance(new, float):
        return isclose(saved, new, rel_tol=ROUND_OFF, abs_tol=_ZERO)
    return bool(saved == new)


def added_entry(saved: Any, kind: Any) -> str | None:
    """The dotted name of an entry in the JSON data `saved` that no object of type `kind` has."""
    choices = get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)
    if isinstance(saved, list):
        kinds = [get_args(each)[0] for each in choices if get_origin(each) is tuple]
        nested = (each for each in saved if isinstance(each, dict | list))
        return next(filter(None, (added_entry(each, [*kinds, Any][0]) for each in nested)), None)
    if not isinstance(saved, dict):
        return None
    known: dict[str, Any] = {"re": Any, "im": Any}
    for record in choices:
        if is_dataclass(record) or hasattr(record, "_fields"):
            names = (
                [field.name for field in fields(record)] if is_dataclass(record) else record._fields
            )
            hints = get_type_hints(record)
            known = {name: hints[name] for name in names}
    for name, value in saved.items():
        if name not in known:
            return str(name)
        if inner := added_entry(value, known[name]):
            return f"{name}.{inner}"
    return None


def _foreign_table(ending: bytes, path: Path) -> str | None:
    with path.open("rb") as file:
        is_ours = file.readline().rstrip().endswith(ending)
    return None if is_ours else "a table that quantumkinf did not write"
