"""Tables of results as CSV."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

from quantumkinf.base.writing import PathLike, write_file

_FORMULA_STARTS = tuple("=+-@")


def csv_text(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """A table in which every name stays text, and every float keeps all its digits."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_as_text, header))
    writer.writerows(map(_as_text, row) for row in rows)
    return text.getvalue()


def write_rows(path: PathLike, header: Sequence[object], rows: Iterable[Sequence[object]]) -> Path:
    """Write `csv_text(header, rows)` to a file, and return its path."""
    return write_file(path, csv_text(header, rows))


def _as_text(cell: object) -> object:
    """A spreadsheet would run a name that starts like a formula; an apostrophe keeps it text."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell
