"""Tables as rows of cells: text with any separator, and the sheets of workbooks."""

import csv
import re
from collections.abc import Iterable, Iterator
from math import inf
from pathlib import Path
from typing import NamedTuple

from quantumkinf.base.errors import InputError
from quantumkinf.base.numbers import parse_number
from quantumkinf.files.documents import read_text, suggestion
from quantumkinf.files.limits import (
    MAX_TEXT_BYTES,
    MAX_TEXT_LINES,
    MAX_TEXT_VALUES,
    USE_BINARY,
    check_limit,
)

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

_SPACES = " "
#: In order of preference: in "0,5;0,5" the commas are decimal.
_SEPARATORS = (";", "\t", ",", "|", _SPACES)
#: The separator is chosen from the first rows and cells, so that a large table is split only once.
_SAMPLED_LINES = 40
_SAMPLED_CELLS = 8

# A spreadsheet's #N/A or #NAME? is a lost value, and no comment.
_COMMENT = re.compile(r"\s*(?:%|#(?!N/A|[A-Z/0]+[!?]))")
_MARKED_NAME = re.compile(r"[#%][^\s#%]")
_SPACED_SIGN = re.compile(r" ([+-]) ")
_DECIMAL_COMMA_ENTRY = re.compile(r"\s*[+-]?0(?:,[^,]+)?")
_GROUPED_DIGITS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


class Row(NamedTuple):
    """The cells of one line, without the empty ones at its end."""

    source: Path | str  #: the file, or FILE:SHEET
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


def read_tables(path: Path, key: str | None = None) -> dict[str, list[Row]]:
    """The tables in a file, by name: a workbook's sheets, or a text file's one table as "".

    `key` chooses a sheet; a text file has none, so it is then not used. Empty sheets are left out.
    """
    if path.suffix.lower() not in WORKBOOK_SUFFIXES:
        return {"": split_table(read_text(path), path)}
    sheets = _read_sheets(path)
    if key is not None:
        if key not in sheets:
            raise InputError(f"{path} has no sheet {key!r}; {suggestion(key, sheets)}")
        sheets = {key: sheets[key]}
    tables = {}
    for name, lines in sheets.items():
        source = f"{path}:{name}"
        numbered = enumerate(lines, start=1)
        if rows := _filled(Row(source, number, cells) for number, cells in numbered):
            _check_decimal_marks(rows, separator="")
            tables[name] = _without_margin(rows)
    if not tables:
        raise InputError(f"{path} is empty" if key is None else f"{path}:{key} is empty")
    return tables


def split_table(text: str, source: Path) -> list[Row]:
    """The rows that hold something, without comments or empty columns at either side."""
    check_limit(text.count("\n"), MAX_TEXT_LINES, "lines", source, USE_BINARY)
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
        check_limit(MAX_TEXT_VALUES - room, MAX_TEXT_VALUES, "values", source, USE_BINARY)
        rows.append(Row(source, number, cells))
    if not (rows := _filled(rows)):
        raise InputError(f"{source} is empty")
    _check_decimal_marks(rows, separator)
    _check_comments(text, rows, separator)
    return _without_margin(rows)


def _read_sheets(path: Path) -> dict[str, list[list[str]]]:
    """Each cell as text. A float keeps all its digits, and a formula gives its stored value."""
    from pandas import read_excel

    check_limit(path.stat().st_size, MAX_TEXT_BYTES, "bytes", path, USE_BINARY)
    try:
        frames = read_excel(
            path, sheet_name=None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    except ImportError, OSError:
        raise
    except Exception as error:  # the reader has an exception of its own for each kind of damage
        raise InputError(f"{path} is damaged, or is no {path.suffix} file: {error}") from error
    cells = sum(frame.size for frame in frames.values())
    check_limit(cells, MAX_TEXT_VALUES, "values", path, USE_BINARY)
    return {
        name: [[str(cell).strip() for cell in line] for line in frame.to_numpy().tolist()]
        for name, frame in frames.items()
    }


def _filled(rows: Iterable[Row]) -> list[Row]:
    """The rows that hold something, each without the empty cells at its end."""
    filled = []
    for row in rows:
        while row.cells and not row.cells[-1]:
            row.cells.pop()
        if row.cells:
            filled.append(row)
    return filled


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
