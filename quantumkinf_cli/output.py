"""What the commands print: results on standard output, progress and errors on standard error.

Every string is shown as it is, never as markup, and no line is wrapped or cropped.
"""

import json
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter
from rich.cells import cell_len
from rich.console import Console

from quantumkinf.base.results import cell_text as cell_text
from quantumkinf.base.results import printable, table_lines, to_jsonable

JsonFlag = Annotated[bool, Parameter(name="--json", help="Print one JSON object instead of text.")]
FigureFormat = Annotated[
    Literal["png", "pdf", "svg"], Parameter(name="--format", help="The format of the figures.")
]


def print_json(result: object) -> None:
    """Print strictly valid JSON, in which infinities are the strings "inf" and "-inf"."""
    print(json.dumps(to_jsonable(result), indent=2, allow_nan=False, default=os.fspath))


def print_text(text: str = "") -> None:
    """Print lines of text."""
    print("\n".join(map(printable, text.split("\n"))))


def print_heading(text: str) -> None:
    """Print a section's title, in bold on a terminal."""
    Console().out(printable(text), style="bold", highlight=False)


def print_status(text: str) -> None:
    """Say something that is no part of the result, so that JSON and pipes stay clean."""
    sys.stdout.flush()
    print(printable(text), file=sys.stderr, flush=True)


def print_saved(files: Sequence[Path]) -> None:
    """End a report with the files that were written, all in one folder, if there are any."""
    if files:
        print_text(f"\nSaved in {files[0].parent}: {', '.join(path.name for path in files)}")


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], *, title: str | None = None
) -> None:
    """Print a table whose first column names its rows; cells go through `cell_text`."""
    if title:
        print_heading(title)
    print("\n".join(table_lines(header, rows, cell_len)))
