"""What the commands print: results on standard output, progress and errors on standard error.

Every string is shown as it is, never as markup, and no line is wrapped or cropped.
"""

import json
import os
import sys
from collections.abc import Iterable, Sequence
from math import isnan
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter
from rich.cells import cell_len
from rich.console import Console

from quantumkinf.base.results import to_jsonable

JsonFlag = Annotated[bool, Parameter(name="--json", help="Print one JSON object instead of text.")]
FigureFormat = Annotated[
    Literal["png", "pdf", "svg"], Parameter(name="--format", help="The format of the figures.")
]


def print_json(result: object) -> None:
    """Print strictly valid JSON, in which infinities are the strings "inf" and "-inf"."""
    print(json.dumps(to_jsonable(result), indent=2, allow_nan=False, default=os.fspath))


def print_text(text: str = "") -> None:
    """Print lines of text."""
    print("\n".join(map(_printable, text.split("\n"))))


def print_heading(text: str) -> None:
    """Print a section's title, in bold on a terminal."""
    Console().out(_printable(text), style="bold", highlight=False)


def print_status(text: str) -> None:
    """Say something that is no part of the result, so that JSON and pipes stay clean."""
    sys.stdout.flush()
    print(_printable(text), file=sys.stderr, flush=True)


def print_saved(files: Sequence[Path]) -> None:
    """End a report with the files that were written, all in one folder, if there are any."""
    if files:
        print_text(f"\nSaved in {files[0].parent}: {', '.join(path.name for path in files)}")


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], *, title: str | None = None
) -> None:
    """Print a table whose first column names its rows; cells go through `cell_text`."""
    lines = [[_printable(cell_text(cell)) for cell in row] for row in [header, *rows]]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    if title:
        print_heading(title)
    for cells in lines:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=True)]
        print(cells[0] + gaps[0], *map(str.__add__, gaps[1:], cells[1:]), sep="  ")


def cell_text(value: object, digits: int = 10) -> str:
    """A float to `digits` significant digits, a truth value as yes or no, None or NaN as a dash."""
    match value.item() if hasattr(value, "item") else value:
        case None:
            return "-"
        case bool(truth):
            return "yes" if truth else "no"
        case float(number):
            return "-" if isnan(number) else f"{number:.{digits}g}"
        case other:
            return str(other)


def _printable(text: str) -> str:
    """Spell out control characters, which a terminal would obey."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
