"""Tables of results as CSV."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

_FORMULA_STARTS = tuple("=+-@")


def write_rows(path: Path, header: Sequence[object], rows: Iterable[Sequence[object]]) -> Path:
    """Write a UTF-8 table in which every name stays text, and every float keeps all its digits."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_inert, header))
        writer.writerows(map(_inert, row) for row in rows)
    return path


def _inert(cell: object) -> object:
    """A spreadsheet would run a name that starts like a formula; an apostrophe keeps it text."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell
