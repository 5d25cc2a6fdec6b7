"""Telling counts from matrices and means in a document or a table, and reading them.

Each reader returns the counts of each source by name, or None if the file holds something else.
"""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from quantumkinf.base.errors import InputError
from quantumkinf.base.numbers import parse_number
from quantumkinf.counts.counts import Counts
from quantumkinf.counts.labels import bits_of, is_pauli_setting, is_polarisation_setting, letters_of
from quantumkinf.counts.tables import column_kind, table_entries
from quantumkinf.files import kwiat_files
from quantumkinf.files.documents import suggestion
from quantumkinf.files.pauli_tables import MEAN_HEADER, SEARCHED_CELLS, SEARCHED_ROWS, SUMMARY
from quantumkinf.files.tables import Row

#: What a document may give beside its "counts".
_OPTIONS = ("readout", "exposures", "shots")
#: A long table repeats the same few settings, outcomes and small counts in every column.
_CACHED_CELLS = 8192
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_NO_SETTING = (
    "these are the counts of one setting, but it is not named; write them as "
    '{"ZZ": {"00": 480, ...}, ...}, or in the columns setting, outcome and count'
)


def holds_counts(content: Any) -> bool:
    """Whether a parsed document is meant as counts, and not as a matrix or an instance."""
    if not isinstance(content, Mapping):
        return _is_counts(content)
    if "arms" in content or "effect" in content:
        return False
    return kwiat_files.is_kwiat_document(content) or any(
        map(_is_counts, [content, *content.values()])
    )


def counts_in_document(content: Any, path: Path) -> dict[str, Counts] | None:
    """Counts by setting; the same under "counts", beside options; or either for several sources."""
    if not holds_counts(content):
        return None
    with _errors_from(path):
        if kwiat_files.is_kwiat_document(content):
            return {"": kwiat_files.counts_from_document(content)}
        if _is_counts(content):
            return {"": _from_content(content)}
    found = {}
    for name, part in content.items():
        with _errors_from(f"{path}:{name}"):
            found[name] = _from_content(part)
    return found


def counts_in_text(text: str, path: Path) -> dict[str, Counts] | None:
    """The counts of a text file that is no table."""
    if not kwiat_files.is_kwiat_text(text):
        return None
    with _errors_from(path):
        return {"": kwiat_files.counts_from_text(text, path)}


def counts_in_table(rows: list[Row]) -> dict[str, Counts] | None:
    """The counts of a table, which may have a title, a header, totals and a column of sources."""
    with _errors_from(rows[0].source):
        if counts := kwiat_files.counts_from_rows(rows):
            return {"": counts}
        if not (found := _header_and_body(rows)):
            return None
    headers, body = found
    kinds = [column_kind(header) for header in headers]
    by_source: dict[str, list[list[Any]]] = {}
    for cells in _cells(headers, body):
        name = cells[kinds.index("source")] if "source" in kinds else ""
        by_source.setdefault(name, []).append(cells)
    sources = {}
    for name, table in by_source.items():
        with _errors_from(f"{rows[0].source}:{name}" if name else rows[0].source):
            entries = table_entries(headers, table)
            counts = Counts(entries.counts, exposures=entries.exposures, shots=entries.shots)
            sources[name] = counts if entries.shots else _unless_percentages(counts)
        counts.notes = tuple(
            f"the column {header!r} of its file is not applied"
            for header, kind in zip(headers, kinds, strict=True)
            if kind == "correction"
        )
    return sources


@contextmanager
def _errors_from(source: object) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if str(error).startswith(str(source)):
            raise
        raise type(error)(f"{source}: {error}") from None


def _is_counts(content: Any) -> bool:
    """Whether a document's keys are settings with counts, and not Pauli words with means."""
    if isinstance(content, list):
        return bool(content) and isinstance(content[0], Mapping)
    if not isinstance(content, Mapping) or not content:
        return False
    if "counts" in content or all(map(bits_of, content)):
        return True
    first = next(iter(content.values()))
    if _is_counts(first) and not all(map(bits_of, first)):
        return False  # The keys name sources, even if they are letters such as A and D.
    return any(
        (is_polarisation_setting(key) and not isinstance(entry, Mapping | list))
        or (re.fullmatch("[IXYZ]+", letters_of(key)) and isinstance(entry, Mapping | list))
        for key, entry in content.items()
    )


def _from_content(content: Any) -> Counts:
    if isinstance(content, list) and all(isinstance(record, Mapping) for record in content):
        if not content or "metadata" in content[0]:
            return Counts.from_qiskit(content)
        headers = list(content[0])
        entries = table_entries(headers, [list(map(record.get, headers)) for record in content])
        return Counts(entries.counts, exposures=entries.exposures, shots=entries.shots)
    options = {}
    if isinstance(content, Mapping) and "counts" in content:
        options = {key: entry for key, entry in content.items() if key != "counts"}
        content = content["counts"]
    for key in options:
        if key not in _OPTIONS:
            raise InputError(f"unknown key {key!r}; {suggestion(key, _OPTIONS)}")
    if isinstance(content, Mapping) and content and all(map(bits_of, content)):
        raise InputError(_NO_SETTING)
    counts = Counts(content, **options)
    return counts if "shots" in options else _unless_percentages(counts)


def _unless_percentages(counts: Counts) -> Counts:
    if not counts.poisson and (counts.values % 1).any() and np.allclose(counts.shots, 100, atol=1):
        raise InputError(
            "these look like percentages, not counts, and error bars depend on the number of "
            "shots; give the counts, or the shots of each setting"
        )
    return counts


def _header_and_body(rows: list[Row]) -> tuple[list[str], list[Row]] | None:
    """The headers of a table of counts, supplied if it has none, and the rows under them."""
    top = rows[:SEARCHED_ROWS]
    corner = (cell for row in top for cell in row.cells[:SEARCHED_CELLS])
    if len(rows[-1].cells) > 2 and not any(
        _is_setting(cell) or column_kind(cell) for cell in corner
    ):
        return None
    heads_means = False
    for place, row in enumerate(top):
        if len(row.cells) < 2:
            continue
        if any(map(MEAN_HEADER.fullmatch, row.cells)):
            heads_means = True
        elif (sample := _body(rows[place + 1 : place + SEARCHED_ROWS], row)) and _heads(
            row, sample
        ):
            return row.cells, _body(rows[place + 1 :], row)
    numeric = [row for row in rows if any(_number(cell) is not None for cell in row.cells[1:])]
    body = _body(numeric, None)
    if not body or (heads_means and not is_polarisation_setting(body[0].cells[0])):
        return None
    headers = _supplied_headers(body)
    return (headers, body) if headers else None


def _body(rows: list[Row], header: Row | None) -> list[Row]:
    """The rows of data: no repeated header, row of units, note or total."""

    def is_data(row: Row) -> bool:
        if (header and row.cells == header.cells) or any(map(SUMMARY.fullmatch, row.cells)):
            return False
        numeric = any(_number(cell) is not None for cell in row.cells)
        return (numeric and len(row.cells) > 1) or any(map(_is_setting, row.cells))

    return list(filter(is_data, rows))


def _heads(header: Row, body: list[Row]) -> bool:
    """Whether `header` is that of a table of counts."""
    kinds, first = set(map(column_kind, header.cells)), body[0].cells
    outcomes = [cell for cell in header.cells if bits_of(cell)]
    if any(_number(cell) is not None and cell not in outcomes for cell in header.cells):
        # Only a header that numbers the outcomes 0, 1, 2, ... has other numbers.
        numbers = [cell for cell in header.cells if _number(cell) is not None]
        return numbers == list(map(str, range(len(numbers)))) and any(map(is_pauli_setting, first))
    if any(map(is_pauli_setting, header.cells)):
        if "outcome" in kinds:
            return True
        # A table of means has this layout too, with the names of states in place of outcomes.
        values = _values(body, skip=1)
        labelled = all(bits_of(row.cells[0]) for row in body)
        sums_to_one = len(body) > 1 and abs(sum(_values(body, 1, 2)) - 1) < 0.01
        return labelled and bool(values) and (max(values) > 2 or (min(values) >= 0 and sums_to_one))
    if len(set(outcomes)) > 1:
        return any(map(is_pauli_setting, first)) or "setting" in kinds
    if "count" in kinds or ("outcome" in kinds and kinds & {"probability", "shots"}):
        if "setting" not in kinds and not any(map(_is_setting, first)):
            raise InputError(_NO_SETTING)
        return True
    photons = [cell for cell in header.cells if is_polarisation_setting(cell)]
    return len(photons) > 1 and not outcomes and _are_photon_counts(photons, _values(body))


def _supplied_headers(body: list[Row]) -> list[str] | None:
    """Headers for rows such as "XX,00,480", "XX,480,14,3,503", "HV,19" and "H,V,19"."""
    first, values = body[0].cells, _values(body, skip=1)
    whole = _are_whole(values)
    if all(map(is_polarisation_setting, first[:-1])):
        if _are_photon_counts([cell for row in body for cell in row.cells[:-1]], values):
            return ["setting", "count"] if len(first) == 2 else [""] * (len(first) - 1) + ["count"]
    elif is_polarisation_setting(first[0]) and re.search(
        "[DRL]", "".join(r.cells[0] for r in body)
    ):
        raise InputError("cannot tell which column holds the counts; head it 'count'")
    elif is_pauli_setting(first[0]):
        qubits = len(letters_of(first[0]))
        repeated = len({row.cells[0] for row in body}) < len(body)
        if len(first) == 3 and all(len(row.cells) > 1 and bits_of(row.cells[1]) for row in body):
            return ["setting", "outcome", "count"] if repeated or whole else None
        if len(first) == 1 + 2 ** min(qubits, 20) and whole:
            return ["setting", *(f"{outcome:0{qubits}b}" for outcome in range(2**qubits))]
    elif len(first) == 2 and whole and all(bits_of(row.cells[0]) for row in body):
        raise InputError(_NO_SETTING)
    return None


def _cells(headers: list[str], body: list[Row]) -> Iterator[list[Any]]:
    """Each row with a cell for every header, and its counts as numbers."""
    kinds = [column_kind(header) for header in headers]
    outcomes_head = sum(bool(bits_of(header)) for header in headers) > 1
    numeric = [
        kind in ("count", "probability", "shots", "exposure")
        or (outcomes_head and (bool(bits_of(header)) or header.isdecimal()))
        or (_is_setting(header) and not _is_setting(_cell(body[0], place)))
        for place, (header, kind) in enumerate(zip(headers, kinds, strict=True))
    ]
    counted = [place for place, kind in enumerate(kinds) if numeric[place] and kind != "exposure"]
    marked = [
        (row, text) for row in body for p in counted if re.search("[.,]", text := _cell(row, p))
    ]
    if marked and all(_THOUSANDS.fullmatch(text) for _, text in marked):
        row, text = marked[0]
        raise row.fault(f"{text!r} may have decimals or thousands; write counts without separators")
    above: list[Any] = [""] * len(headers)
    for row in body:
        if len(row.cells) > len(headers):
            raise row.fault(f"it has {len(row.cells)} cells, but there are {len(headers)} columns")
        cells: list[Any] = [_cell(row, place) for place in range(len(headers))]
        for place, kind in enumerate(kinds):
            # A spreadsheet's merged cell names a setting or a source only in its first row.
            if kind in ("setting", "source") and "outcome" in kinds:
                cells[place] = cells[place] or above[place]
            elif numeric[place]:
                if not cells[place]:
                    raise row.fault(f"column {place + 1} is empty; write 0 if nothing was detected")
                number = row.number(place)
                cells[place] = number if number.imag else number.real
        yield (above := cells)


def _cell(row: Row, place: int) -> str:
    return row.cells[place] if place < len(row.cells) else ""


@lru_cache(maxsize=_CACHED_CELLS)
def _number(cell: str) -> complex | None:
    return None if _is_setting(cell) else parse_number(cell)


def _values(body: list[Row], skip: int = 0, stop: int | None = None) -> list[float]:
    """The real parts of the numbers in the first rows, from column `skip` on."""
    numbers = (_number(cell) for row in body[:SEARCHED_ROWS] for cell in row.cells[skip:stop])
    return [number.real for number in numbers if number is not None]


def _are_whole(values: list[float]) -> bool:
    """Whether these are whole numbers that are too large to be amplitudes or means."""
    return all(value.is_integer() for value in values) and max(values, default=0) > 2


def _are_photon_counts(labels: list[str], values: list[float]) -> bool:
    """H and V alone may also label the entries of a ket or a matrix."""
    labels = list(filter(is_polarisation_setting, labels))
    return _are_whole(values) or len(set("".join(map(letters_of, labels)))) > 2


@lru_cache(maxsize=_CACHED_CELLS)
def _is_setting(cell: str) -> bool:
    return is_pauli_setting(cell) or is_polarisation_setting(cell)
