"""Matrices and tables in text files: rows of cells, or nested brackets."""

import csv
import re
from collections.abc import Iterator
from math import inf
from pathlib import Path
from typing import NamedTuple

import numpy as np

from quantumkinf.base.errors import InputError
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.numbers import parse_number
from quantumkinf.files.complex_parts import paired_names
from quantumkinf.files.limits import (
    MAX_TEXT_LINES,
    MAX_TEXT_VALUES,
    USE_BINARY,
    check_size,
    check_stored_shapes,
)

# Text as rows of cells, whichever separator it was saved with.


_SPACES = " "
#: In order of preference: in "0,5;0,5" the commas are decimal.
_SEPARATORS = (";", "\t", ",", "|", _SPACES)
_SAMPLED_LINES = 40
_SAMPLED_CELLS = 8

# A spreadsheet's #N/A or #NAME? is a lost value, and no comment.
_COMMENT = re.compile(r"\s*(?:%|#(?!N/A|[A-Z/0]+[!?]))")
_MARKED_NAME = re.compile(r"[#%][^\s#%]")
_SPACED_SIGN = re.compile(r" ([+-]) ")
_DECIMAL_COMMA_ENTRY = re.compile(r"\s*[+-]?0(?:,[^,]+)?")
_GROUPED_DIGITS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


class Row(NamedTuple):
    """The cells of one line, less the empty ones at its end."""

    source: Path
    line: int
    cells: list[str]

    def fault(self, cause: str) -> InputError:
        return InputError(f"{self.source}: line {self.line}: {cause}")

    def number(self, column: int) -> complex:
        """The number in a cell that must hold one."""
        cell = self.cells[column] if column < len(self.cells) else ""
        if (value := parse_number(cell)) is None:
            found = f"{cell[:60]!r}, which is not a finite number" if cell else "empty"
            raise self.fault(f"column {column + 1} is {found}")
        return value


def split_table(text: str, source: Path) -> list[Row]:
    """The rows that hold something, without comments or empty columns at either side."""
    check_size(text.count("\n"), MAX_TEXT_LINES, "lines", source, USE_BINARY)
    lines = {
        number: line.partition(" # ")[0]
        for number, line in enumerate(text.split("\n"), start=1)
        if line.strip() and not _COMMENT.match(line)
    }
    separator = _separator(list(lines.values())[:_SAMPLED_LINES])
    rows = []
    room = MAX_TEXT_VALUES
    for number, line in lines.items():
        cells = _split(line, separator, room)
        room -= len(cells)
        check_size(MAX_TEXT_VALUES - room, MAX_TEXT_VALUES, "values", source, USE_BINARY)
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            rows.append(Row(source, number, cells))
    if not rows:
        raise InputError(f"{source} is empty")
    _check_decimal_marks(rows, separator)
    _check_comments(text, rows, separator)
    return _without_margin(rows)


def _split(line: str, separator: str, most: int) -> list[str]:
    """The cells of a line; past `most` of them, the rest is left in one piece."""
    if separator == _SPACES:
        cells = _SPACED_SIGN.sub(r"\1", line).split(maxsplit=most)
        return [cell.strip('"') for cell in cells] if '"' in line else cells
    cells = line.split(separator, most)
    if '"' in line:
        whole = separator.join(cells[:most])
        try:
            cells[:most] = next(csv.reader([whole], delimiter=separator, skipinitialspace=True), [])
        except csv.Error:
            return [line]
    return list(map(str.strip, cells))


def _separator(sample: list[str]) -> str:
    """The separator under which most lines are rows of numbers."""
    sample = [line[: 100 * _SAMPLED_CELLS] for line in sample]

    def numeric_rows(separator: str) -> tuple[int, int]:
        rows = [_split(line, separator, _SAMPLED_CELLS)[:_SAMPLED_CELLS] for line in sample]
        found = [
            [parse_number(cell) is not None for cell in cells if cell]
            for cells in rows
            if len(cells) > 1 and any(cells)
        ]
        return sum(map(all, found)), sum(map(any, found))

    best = max(_SEPARATORS, key=numeric_rows)
    if not any(numeric_rows(best)) or _is_decimal_comma_column(sample):
        return ";"
    return best


def _is_decimal_comma_column(sample: list[str]) -> bool:
    """Whether lines such as 0,6 and 0,8 are a ket: as two columns they would not be Hermitian."""
    entries = [line for line in sample if re.match(r"\s*[+-]?\d", line)]
    values = [_DECIMAL_COMMA_ENTRY.fullmatch(line) and parse_number(line) for line in entries]
    return None not in values and sum(map(bool, values)) > 1


def _check_decimal_marks(rows: list[Row], separator: str) -> None:
    """Refuse a comma that may separate thousands rather than decimals."""

    def numbers_with(mark: str) -> Iterator[tuple[Row, str]]:
        for row in rows:
            if mark in "".join(row.cells):
                marked = (cell for cell in row.cells if mark in cell)
                yield from ((row, cell) for cell in marked if parse_number(cell) is not None)

    if not (comma := next(numbers_with(","), None)):
        return
    row, cell = comma
    if point := next(numbers_with("."), None):
        raise row.fault(f"{cell!r} has a comma, but {point[1]!r} a point; use one decimal mark")
    if separator != ";" and all(_GROUPED_DIGITS.fullmatch(text) for _, text in numbers_with(",")):
        raise row.fault(f"the comma in {cell!r} may mark decimals or thousands; use decimal points")


def _check_comments(text: str, rows: list[Row], separator: str) -> None:
    """Refuse a comment that may be a row of means with a name such as #2."""
    widths = {len(row.cells) for row in rows if parse_number(row.cells[0]) is None}
    widest = max(widths, default=0)
    for number, line in enumerate(text.split("\n")[rows[0].line :], start=rows[0].line + 1):
        if _MARKED_NAME.match(line.lstrip()) and _COMMENT.match(line):
            name, *cells = _split(line, separator, widest)
            numbers = sum(parse_number(cell) is not None for cell in cells[:_SAMPLED_CELLS])
            if numbers >= 3 and len(cells) + 1 >= min(widths, default=inf):
                raise Row(rows[0].source, number, cells).fault(
                    f"{name[:60]!r} may be a name or start a comment; put a name in double "
                    f"quotes, or a space after the {name[0]} of a comment"
                )


def _without_margin(rows: list[Row]) -> list[Row]:
    """Drop the empty columns to the left of a table; a title may stand in them."""
    indents = [next(place for place, cell in enumerate(row.cells) if cell) for row in rows]
    margin = min(
        indent
        for indent, row in zip(indents, rows, strict=True)
        if len(row.cells) > 1 or row is rows[-1] or parse_number(row.cells[0]) is not None
    )
    if not margin:
        return rows
    return [row._replace(cells=row.cells[margin:] or row.cells) for row in rows]


# The block of numbers in a table, without its titles, headers and row labels.


# What was meant for a number, or what a program writes in place of one.
_ATTEMPT = re.compile(r"[\s(\[{'+\-−.,]*(?:\d|#|(?:nan|inf|n/?a)\b)", re.IGNORECASE)


def matrix_from_rows(rows: list[Row]) -> Array:
    """The numbers as a 2-D array. No line that could be a mistyped row of it is passed over."""
    rows, first_column = _without_labels(rows)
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
    """Whether a row begins as numbers do; `_entries` holds the rest of it to that."""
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


# Matrices in brackets, as Python and Mathematica write them: [[1, 0], [0, 0]].


_CLOSING = {"[": "]", "{": "}"}


def as_table(text: str) -> str | None:
    """The same numbers with a line to a row and semicolons between them, if `text` is a list."""
    text = text.strip()
    opening, closing = text[:1], text[-1:]
    if _CLOSING.get(opening) != closing or "," not in text or ";" in text:
        return None
    between_rows = rf"\{closing}[\s,\{closing}]*+(?:\{opening}[\s\{opening}]*+|$)"
    rows = re.sub(between_rows, "\n", text.replace("\n", " ").lstrip(f"{opening} "))
    return rows.replace(",", ";")
