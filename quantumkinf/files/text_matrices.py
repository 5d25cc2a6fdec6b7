"""A matrix in a table or in brackets, without its titles, headers and row labels."""

import re

import numpy as np

from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.numbers import parse_number
from quantumkinf.files.limits import check_stored_shapes
from quantumkinf.files.named_arrays import paired_names
from quantumkinf.files.tables import Row

# What was meant for a number, or what a program writes in place of one.
_ATTEMPT = re.compile(r"[\s(\[{'+\-−.,]*(?:\d|#|(?:nan|inf|n/?a)\b)", re.IGNORECASE)

_CLOSING = {"[": "]", "{": "}"}
_ASSIGNMENT = re.compile(r"\A\w+\s*=\s*")
_SPACED_SIGN = re.compile(r"\s+([+-])\s+")
# NumPy writes both parts of every complex entry, and pads between them: "0.  -0.4j".
_DECIMAL = r"\d++\.\d*+(?:e[+-]\d++)?"
_NUMPY_ENTRY = re.compile(rf"(?<![\d.])(-?{_DECIMAL}) *+([+-]{_DECIMAL}j)")


def matrix_from_rows(rows: list[Row]) -> Array:
    """The numbers as a 2-D array. No line that could be a mistyped row of it is passed over."""
    rows, first_column = _without_labels(_without_empty_columns(rows))
    start = next((n for n, row in enumerate(rows) if _is_numeric(row, first_column)), None)
    if start is None:
        raise _first_fault(next(filter(_has_attempt, rows), rows[0]), first_column)
    width = len(rows[start].cells)
    body = [row for row in rows[start:] if not _is_caption(row, width)]
    shape = len(body), width - first_column
    names = rows[start - 1].cells[first_column:] if start else []
    real_parts = [real for _, real, _ in paired_names(names)]
    has_parts = len(names) == shape[1] == 2 and bool(real_parts)
    for row in rows[: start - has_parts]:
        # A line such as "shots,1000" is safe to skip only if no row of the matrix is missing.
        is_remark = shape[0] == shape[1] > 1 and not _ATTEMPT.match(row.cells[0])
        if _has_attempt(row) and not is_remark and not _is_caption(row, width):
            raise _first_fault(row, first_column)
    is_ket = has_parts or 1 in shape
    check_stored_shapes([(max(shape),) * 2 if is_ket else shape], rows[0].source)
    matrix = np.array([_entries(row, first_column, rows[start]) for row in body])
    if has_parts:
        return matrix @ [1 if name in real_parts else 1j for name in names]
    return matrix[1:] if _has_numbered_header(matrix, body[0]) else matrix


def _without_empty_columns(rows: list[Row]) -> list[Row]:
    """Drop the columns that are empty in every row, as between matrices that stand side by side."""
    if all(all(row.cells) for row in rows):
        return rows
    used = {place for row in rows for place, cell in enumerate(row.cells) if cell}
    return [
        row._replace(cells=[cell for place, cell in enumerate(row.cells) if place in used])
        for row in rows
    ]


def _without_labels(rows: list[Row]) -> tuple[list[Row], int]:
    """The rows below a header with an empty corner, and the first column that is no label."""
    wide = [row for row in rows if len(row.cells) > 1]
    corner = next((row for row in wide if not row.cells[0]), None)
    if corner and not any(_is_numeric(row, 0) for row in wide if row.line < corner.line):
        below = [row for row in rows if row.line > corner.line]
        names = corner.cells[1:]
        is_header = _are_counting(names) or all(parse_number(name) is None for name in names)
        if is_header and len(below) > 1 and len(below[0].cells) == len(corner.cells):
            return below, 1
    labelled = [row.cells[0] for row in wide if _is_numeric(row, 1)]
    has_labels = len(labelled) > 1 and not any(map(_is_attempt, labelled))
    return rows, int(has_labels and not any(_is_numeric(row, 0) for row in rows))


def _is_numeric(row: Row, first_column: int) -> bool:
    """Whether a row begins as numbers do; `_entries` requires the rest to be numbers."""
    cells = row.cells[first_column : first_column + 4]
    return bool(cells) and all(parse_number(cell) is not None for cell in cells)


def _is_attempt(cell: str) -> bool:
    return bool(_ATTEMPT.match(cell)) or parse_number(cell) is not None


def _has_attempt(row: Row) -> bool:
    return any(map(_is_attempt, row.cells))


def _is_caption(row: Row, width: int) -> bool:
    """Whether a line is too short for a row of the matrix, and holds no number."""
    return len(row.cells) < width and all(parse_number(cell) is None for cell in row.cells)


def _first_fault(row: Row, first_column: int) -> Exception:
    for column in range(first_column, len(row.cells)):
        row.number(column)
    return row.fault("expected a row of numbers")


def _entries(row: Row, first_column: int, first_row: Row) -> Array:
    entries = list(map(parse_number, row.cells[first_column:]))
    if None in entries:
        raise _first_fault(row, first_column)
    if len(row.cells) != len(first_row.cells):
        raise row.fault(
            f"it has {len(row.cells)} cells, but line {first_row.line} has {len(first_row.cells)}"
        )
    return np.array(entries, dtype=complex)


def _has_numbered_header(matrix: Array, top: Row) -> bool:
    """Whether a square matrix lies below a row that numbers its columns, as from pandas."""
    height, width = matrix.shape
    return height == width + 1 > 2 and _are_counting(top.cells[-width:])


def _are_counting(cells: list[str]) -> bool:
    """Whether cells run 0, 1, 2, ... or 1, 2, 3, ... or 00, 01, 10, ..., with or without zeros."""
    places = range(len(cells))
    digits = (len(cells) - 1).bit_length()
    return cells in (
        [str(place) for place in places],
        [str(place + 1) for place in places],
        [f"{place:0{digits}b}" for place in places],
        [f"{place:b}" for place in places],
    )


def as_table(text: str) -> str | None:
    """A matrix in brackets as lines with semicolons between the cells; None for other text.

    The rows are nested lists, as Python, NumPy and Mathematica write them, or they end at
    semicolons or line breaks, as in MATLAB and Julia.
    """
    text = _ASSIGNMENT.sub("", text.strip()).removesuffix(";")
    opening, closing = text[:1], text[-1:]
    if _CLOSING.get(opening) != closing:
        return None
    inside = text[1:-1].strip()
    is_numpy = not _NUMPY_ENTRY.sub("", inside).strip("[] \n")
    if is_numpy:
        text, inside = (_NUMPY_ENTRY.sub(r"\1\2", part) for part in (text, inside))
    if opening == "[" and not inside.startswith("[") and (";" in inside or "\n" in inside):
        # Without a semicolon, the line breaks may be those of one long list.
        is_one_list = ";" not in inside and (is_numpy or ",\n" in inside)
        rows = [inside] if is_one_list else re.split(r";\s*|\n", inside)
    else:
        between_rows = rf"\{closing}[\s,\{closing}]*+(?:\{opening}[\s\{opening}]*+|$)"
        rows = re.split(between_rows, text.replace("\n", " ").lstrip(f"{opening} "))
    if "," in text:
        return "\n".join(row.replace("\n", " ").replace(",", ";") for row in rows)
    return "\n".join(";".join(_SPACED_SIGN.sub(r"\1", row).split()) for row in rows)
