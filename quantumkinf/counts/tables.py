"""Tables of counts: which column holds what, in DataFrames and in files alike."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from quantumkinf.base.errors import InputError
from quantumkinf.counts.labels import (
    MAX_QUBITS,
    bits_of,
    is_pauli_setting,
    is_polarisation_setting,
    letters_of,
)

#: The headers of each kind of column, in any case, and perhaps followed by a unit in brackets.
_HEADERS = {
    "setting": r"(?:meas(?:urement)?[ _])?(?:settings?|bas[ie]s)|measurement|pauli"
    r"|project(?:or|ion)",
    "outcome": r"outcomes?|bit[ _]?strings?|bits|results?",
    "count": r"(?:raw[ _])?(?:counts?|coincidences?|coinc\.?|coincidence[ _]counts?)|n|occurrences"
    r"|clicks",
    "probability": r"probabilit(?:y|ies)|prob|p|freq|frequenc(?:y|ies)",
    "shots": r"(?:(?:n|num|total)[ _]?)?shots|total",
    "exposure": r"exposures?|(?:(?:integration|exposure|acquisition)[ _])?time|duration|seconds|t",
    "source": r"source|arm|name|device|circuit",
    "correction": r".*(?:accidental|background|dark|efficienc|intensit|crosstalk).*",
}
_UNIT = r"(?:[ _]s|\s*[(\[][^()\[\]/]*[)\]])?"


class Pairs(list[tuple[Any, Any]]):
    """The items of a mapping in which a key may be repeated, so that a repeat can be reported."""

    def items(self) -> Pairs:
        return self


class Entries(NamedTuple):
    """The arguments of `Counts` that a table holds."""

    counts: Pairs
    exposures: list[Any] | None = None
    shots: list[Any] | None = None


def column_kind(header: Any) -> str | None:
    """The key in `_HEADERS` that a column's header stands for, if any."""
    for kind, pattern in _HEADERS.items():
        if re.fullmatch(f"(?:{pattern}){_UNIT}", str(header).strip(), re.IGNORECASE):
            return kind
    return None


def data_frame_entries(frame: Any) -> Entries:
    """`table_entries` of a DataFrame, whose index may be one of its columns."""
    if frame.empty:
        raise InputError("there are no counts: the table is empty")
    unlabelled = frame.index.names == [None] and frame.index.dtype.kind == "i"
    frame = frame if unlabelled else frame.reset_index()
    return table_entries(list(frame.columns), list(frame.itertuples(index=False)))


def table_entries(headers: Sequence[Any], rows: Sequence[Sequence[Any]]) -> Entries:
    """The counts of one source, from a table with a header.

    A long table has a row for each setting and outcome, or for each projector. A wide table has
    the outcomes as headers and the settings in a column, or the reverse. A grid has the first
    photon's polarisation in its first column, and the second photon's as headers.
    """
    kinds = [column_kind(header) for header in headers]
    for kind in "setting", "outcome", "count", "exposure":
        if kinds.count(kind) > 1:
            raise InputError(f"two columns could hold the {kind}s; rename or delete one of them")
    columns = [[row[place] for row in rows] for place in range(len(headers))]
    named = dict(zip(kinds, columns, strict=True))
    if len(set(named.get("source", ()))) > 1:
        raise InputError("the table holds several sources; make one Counts for each")
    outcomes = [place for place, header in enumerate(headers) if bits_of(header)]
    paulis = [place for place, header in enumerate(headers) if is_pauli_setting(header)]
    photons = [place for place, header in enumerate(headers) if is_polarisation_setting(header)]
    unnamed = [column for kind, column in zip(kinds, columns, strict=True) if kind != "source"]

    if len(outcomes) > 1:
        settings = named.get("setting") or _joined_settings(unnamed)
        outcomes = [
            p for p, header in enumerate(headers) if p in outcomes or str(header).isdecimal()
        ]
        labels = _restored_outcomes([headers[p] for p in outcomes], settings[0])
        # An outcome may be left out, but not if its column may be here under a damaged header.
        if len(outcomes) < 2 ** min(len(letters_of(settings[0])), MAX_QUBITS):
            for place, column in enumerate(columns):
                if not (place in outcomes or kinds[place] or _is_letters(column)):
                    raise InputError(f"the header {str(headers[place])[:60]!r} is not an outcome")
        by_row = (Pairs(zip(labels, (row[p] for p in outcomes), strict=True)) for row in rows)
        shots = named.get("shots") or named.get("count")
        return Entries(Pairs(zip(settings, by_row, strict=True)), shots=shots)
    if paulis:
        labels = _restored_outcomes(named.get("outcome", columns[0]), headers[paulis[0]])
        by_column = (Pairs(zip(labels, columns[p], strict=True)) for p in paulis)
        return Entries(Pairs(zip((headers[p] for p in paulis), by_column, strict=True)))
    if values := named.get("count") or named.get("probability") or named.get("shots"):
        settings = named.get("setting") or _joined_settings(unnamed)
        if "outcome" not in named:
            return Entries(Pairs(zip(settings, values, strict=True)), named.get("exposure"))
        shots = None if values is named.get("shots") else named.get("shots")
        return _long_entries(settings, named["outcome"], values, shots)
    if len(photons) > 1 and any(map(_is_letters, columns)):
        counted = [place for place in photons if not _is_letters(columns[place])]
        labelled = zip(_joined_settings(columns), rows, strict=True)
        return Entries(
            Pairs(((first, headers[p]), row[p]) for first, row in labelled for p in counted)
        )
    if len(photons) > 1 and len(rows) == 1:
        return Entries(Pairs((headers[place], rows[0][place]) for place in photons))
    raise InputError(
        f"cannot tell which columns hold the counts (they are {', '.join(map(str, headers[:20]))})"
        "; head them setting, outcome and count"
    )


def _long_entries(
    settings: list[Any], outcomes: list[Any], values: list[Any], shots: list[Any] | None
) -> Entries:
    names = list(map(letters_of, settings))
    entries: dict[str, Pairs] = {name: Pairs() for name in names}
    for name, *pair in zip(names, _restored_outcomes(outcomes, names[0]), values, strict=True):
        entries[name].append(tuple(pair))
    listed = list(dict(zip(names, shots, strict=True)).values()) if shots else None
    return Entries(Pairs(entries.items()), shots=listed)


def _restored_outcomes(outcomes: Sequence[Any], setting: Any) -> list[Any]:
    """A column of outcomes, with the leading zeros that a spreadsheet drops put back.

    A column that has a digit other than 0 and 1 numbers the outcomes from 0.
    """
    texts = [str(outcome).strip().removesuffix(".0") for outcome in outcomes]
    if not all(re.fullmatch("0|[1-9][0-9]{0,15}", text) for text in texts):
        return texts
    if any(text.strip("01") for text in texts):
        return [int(text) for text in texts]
    return [text.zfill(len(letters_of(setting))) for text in texts]


def _is_letters(column: list[Any]) -> bool:
    return all(map(is_pauli_setting, column)) or all(map(is_polarisation_setting, column))


def _joined_settings(columns: list[list[Any]]) -> list[str]:
    """Each row's setting, from all columns of letters: there may be one for each qubit."""
    if not (letters := list(filter(_is_letters, columns))):
        raise InputError("cannot tell which column holds the settings; head it 'setting'")
    if len(letters) > 1 and any(len(letters_of(column[0])) > 1 for column in letters):
        raise InputError("several columns could hold the settings; head the right one 'setting'")
    return ["".join(map(letters_of, parts)) for parts in zip(*letters, strict=True)]
