"""Files of counts by eigenvalue, from measurements of the reward observable itself."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any
from unicodedata import normalize

from quantumkinf.base.conversion import as_count
from quantumkinf.base.errors import InputError
from quantumkinf.base.numbers import parse_number
from quantumkinf.counts.tables import column_kind
from quantumkinf.files.array_files import Location
from quantumkinf.files.documents import DOCUMENT_SUFFIXES, parse_document, suggestion
from quantumkinf.files.pauli_tables import SEARCHED_ROWS, SUMMARY
from quantumkinf.files.tables import Row, read_tables

#: A source, an eigenvalue and its count.
_Entry = tuple[str, float, int]
_EIGENVALUE_HEADER = re.compile(r"(?:eigen)?values?|rewards?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def read_eigenvalue_counts(*paths: str | Path) -> dict[str, dict[float, int]]:
    """The counts by eigenvalue in some files, by the name of their source.

    A document is `{"1": 990, "0": 10}`, or one such mapping for each source. A table has the
    columns eigenvalue and count, and perhaps source. Counts of one source add, within a table and
    across files, so each job may add rows or a file. A source with no name takes that of its file.

    Parameters
    ----------
    *paths : str or Path
        JSON or TOML documents, tables or workbooks. "jobs.csv:A" chooses one source.

    Returns
    -------
    dict
        For each source, a mapping from eigenvalues to counts, as `decide` takes it.

    Raises
    ------
    InputError
        If a file is faulty or is given twice; the message names the place.

    Examples
    --------
    >>> from quantumkinf.files import read_eigenvalue_counts
    >>> read_eigenvalue_counts("examples/counts/jobs.csv")["crystal"]
    {1.0: 1974, 0.0: 26}
    """
    sources: dict[str, dict[float, int]] = {}
    read: set[tuple[Path, str]] = set()
    for location in map(Location.parse, paths):
        entries = list(_entries(location.path))
        names = dict.fromkeys(name for name, _, _ in entries)
        if not names:
            raise InputError(f"{location.path} holds no counts")
        if location.key is not None and location.key not in names:
            advice = suggestion(location.key, names)
            raise InputError(f"{location.path} has no source {location.key!r}; {advice}")
        chosen = set(names) if location.key is None else {location.key}
        places = {(location.path.resolve(), name) for name in chosen}
        if places & read:
            raise InputError(f"{location} is given twice, which would count its shots twice")
        read |= places
        for name, eigenvalue, count in entries:
            if name in chosen:
                counts = sources.setdefault(name, {})
                counts[eigenvalue] = counts.get(eigenvalue, 0) + count
    _refuse_similar_names(sources)
    return sources


def _refuse_similar_names(names: Iterable[str]) -> None:
    """A misspelt name would split a source's outcomes, and give both parts a wrong mean."""
    seen: dict[str, str] = {}
    for name in names:
        other = seen.setdefault(normalize("NFKC", name).casefold().strip(" ."), name)
        if other != name:
            raise InputError(
                f"the sources {other!a} and {name!a} have nearly the same name; write it in one "
                "way, or rename one of them"
            )


def _entries(path: Path) -> Iterator[_Entry]:
    if path.suffix.lower() in DOCUMENT_SUFFIXES:
        yield from _in_document(parse_document(path), path)
        return
    tables = read_tables(path)
    for sheet, rows in tables.items():
        yield from _in_table(rows, sheet if len(tables) > 1 else path.stem)


def _in_document(content: Any, path: Path) -> Iterator[_Entry]:
    form = 'expected counts by eigenvalue, as in {"1": 990, "0": 10}, or one such for each source'
    if not isinstance(content, Mapping):
        raise InputError(f"{path}: {form}")
    is_one_source = not any(isinstance(part, Mapping) for part in content.values())
    for name, counts in ({path.stem: content} if is_one_source else content).items():
        if not isinstance(counts, Mapping) or not counts:
            raise InputError(f"{path}: {name!r} has no counts; {form}, with 0 for none so far")
        for key, count in counts.items():
            place = f"{path}: the count of {key!r:.60} for {name!r:.60}"
            yield name, _eigenvalue(key, str(path)), as_count(count, place, 0)


def _in_table(rows: list[Row], default_name: str) -> Iterator[_Entry]:
    header = next(
        (row for row in rows[:SEARCHED_ROWS] if {"outcome", "count"} <= {*_kinds(row)}), None
    )
    if header is None:
        raise InputError(f"{rows[0].source}: expected columns headed eigenvalue and count")
    kinds = _kinds(header)
    if "setting" in kinds or any(kinds.count(kind) > 1 for kind in ("outcome", "count", "source")):
        raise header.fault("counts by eigenvalue have no setting, and one column of each kind")
    name = "" if "source" in kinds else default_name
    for row in rows[rows.index(header) + 1 :]:
        if row.cells == header.cells or SUMMARY.fullmatch(row.cells[0]):
            continue
        if len(row.cells) > len(kinds):
            raise row.fault(f"it has {len(row.cells)} cells, but there are {len(kinds)} columns")
        cells = dict(zip(kinds, row.cells, strict=False))
        # A spreadsheet's merged cell names a source only in its first row.
        if not (name := cells.get("source") or name):
            raise row.fault("it names no source")
        count = row.number(kinds.index("count"))
        if count != abs(round(count.real)) or _THOUSANDS.fullmatch(cells["count"]):
            raise row.fault(
                f"the count {cells['count']!r} must be a whole number with no separators"
            )
        place = f"{row.source}: line {row.line}"
        yield name, _eigenvalue(cells.get("outcome", ""), place), int(count.real)


def _kinds(header: Row) -> list[str | None]:
    return [
        "outcome" if _EIGENVALUE_HEADER.fullmatch(cell) else column_kind(cell)
        for cell in header.cells
    ]


def _eigenvalue(text: str, place: str) -> float:
    # Digits with a leading zero, such as 01, are measured bits.
    number = None if re.match(r"0\d", text) else parse_number(text)
    if number is None or number.imag:
        raise InputError(f"{place}: {text[:60]!r} is not an eigenvalue, which is a real number")
    return number.real
