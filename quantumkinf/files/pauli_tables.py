"""Tables of measured Pauli means, and Pauli sums that fill a file."""

import re
from pathlib import Path

from quantumkinf.base.errors import InputError
from quantumkinf.base.numbers import parse_number
from quantumkinf.base.pauli import MAX_TERMS, check_qubits
from quantumkinf.files.limits import check_stack
from quantumkinf.files.partial_means import Measured, StateData, from_means
from quantumkinf.files.tables import Row

_COMMENT = re.compile(r"#.*")
_CONTINUATION = re.compile(r"\n(?=[+\-−])|(?<=[+\-−])\n")
_ONE_LINE_SUM = re.compile(r"[^\nXYZ]*+[XYZ][^\n]*+")
_BREAK_AFTER_WORD = re.compile(r"(?<=[IXYZ\]])\n")

# XZ, <XZ>, X0 Z1, or pyQuil's "preparation→(1+0j)*X0Z1".
_LABEL = re.compile(
    r"(?:.*→\(1\+0j\)\*)?[<⟨]?(?P<word>[IXYZ]++|(?:[IXYZ]_?\d{1,6}+[ *]*+)++)[>⟩]?", re.IGNORECASE
)
_INDEXED_LETTER = re.compile(r"([IXYZ])_?(\d+)")
MEAN_HEADER = re.compile(r"(?:expectation|expval|mean|average|value)s?(?:[ _]values?)?", re.I)
_ERROR_HEADER = re.compile(r"(?:st(?:an)?d(?:ard)?\.?[ _]?)?err(?:or)?s?|sem|uncertainty", re.I)
_NAME_HEADER = re.compile(r"name|label|state|arm", re.IGNORECASE)
SUMMARY = re.compile(r"(?:grand |sub)?(?:total|sum|mean|average|avg|std|median)s?:?", re.I)
#: Words and headers are looked for in this many of a table's first rows and columns.
SEARCHED_ROWS = 40
SEARCHED_CELLS = 40


def written_sum(text: str, *, means_allowed: bool) -> str | None:
    """The Pauli sum that a file's text holds, without comments and line breaks, if it holds one.

    Lines such as "-0.5 XZ" are terms, unless a table of means, which looks the same, is allowed.
    """
    if text.count("\n") > MAX_TERMS:
        return None
    text = _COMMENT.sub("", text)
    if "," in text or ";" in text:
        return None
    text = "\n".join(filter(None, map(str.strip, text.split("\n"))))
    if "*" in text or "[" in text or not means_allowed:
        text = _CONTINUATION.sub(" ", text)
    if not means_allowed and not text.startswith(tuple("IXYZ")):  # such a line may be a title
        text = _BREAK_AFTER_WORD.sub(" + ", text)
    return text if _ONE_LINE_SUM.fullmatch(text) else None


def is_pauli_table(rows: list[Row]) -> bool:
    """Whether the table is labelled by Pauli words. I alone may be the imaginary unit."""
    words = (_word(cell) for row in rows[:SEARCHED_ROWS] for cell in row.cells[:SEARCHED_CELLS])
    return any(word.strip("I") for word in words)


def states_from_table(rows: list[Row], column: str | None) -> dict[str, StateData]:
    """What the means say of each state, by its row's label or its column's header."""
    searched = rows[:SEARCHED_ROWS]
    counts = [sum(bool(_word(cell)) for cell in row.cells[:SEARCHED_CELLS]) for row in searched]
    for place, (row, count) in enumerate(zip(searched, counts, strict=True)):
        heads_one_column = count == sum(counts) == 1 and not any(map(_is_number, row.cells))
        if count > 1 or heads_one_column:
            return _state_in_each_row(row, rows[place + 1 :])
    return {column or "": _state_in_column(rows, column)}


def _state_in_each_row(header: Row, rows: list[Row]) -> dict[str, StateData]:
    columns = [place for place, cell in enumerate(header.cells) if _word(cell)]
    words = _full_words([(header, column) for column in columns])
    dimension = 2 ** len(words[0])
    check_stack((len(rows), dimension, dimension), header.source)
    if not rows:
        raise header.fault("no means follow these Pauli words")
    named = (place for place, cell in enumerate(header.cells) if _NAME_HEADER.fullmatch(cell))
    labels = next(named, 0)
    states: dict[str, StateData] = {}
    for place, row in enumerate(rows):
        _check_width(row, header)
        label = ("" if labels in columns else "".join(row.cells[labels : labels + 1])) or str(place)
        if SUMMARY.fullmatch(label):
            raise row.fault(f"{label!r} looks like a summary, not a state; delete or rename it")
        if label in states:
            raise row.fault(f"the name {label!r} appears twice")
        means = {word: _mean(row, column) for word, column in zip(words, columns, strict=True)}
        states[label] = from_means(means, f"{row.source}: line {row.line}")
    return states


def _state_in_column(rows: list[Row], name: str | None) -> StateData:
    labels = [
        (row, column)
        for row in rows
        if (column := next((n for n, cell in enumerate(row.cells) if _word(cell)), -1)) >= 0
    ]
    body = [row for row, _ in labels]
    above = [row for row in rows if row.line < body[0].line and len(row.cells) > 1]
    above = [row for row in above if not any(map(_is_number, row.cells))] or above
    # A row of units, such as "-", may stand between the header and the means.
    header = next((row for row in above[::-1] if any(map(str.isalpha, "".join(row.cells)))), None)
    header = header or (above[-1] if above else None)
    column = _column_of_means(header, body, labels[0][1], name)
    for row in body:
        _check_width(row, header or body[0])
    means = {word: _mean(row, column) for word, row in zip(_full_words(labels), body, strict=True)}
    state = from_means(means, str(body[0].source))
    if (place := _column_of_errors(header, column)) is None:
        return state
    errors = {
        word: row.number(place).real
        for word, row in zip(means, body, strict=True)
        if "".join(row.cells[place : place + 1])
    }
    if not errors:
        return state
    from quantumkinf.counts import PauliMeans

    try:
        return Measured(PauliMeans(means, errors))
    except InputError as error:
        raise InputError(f"{body[0].source}: {error}") from None


def _column_of_errors(header: Row | None, means: int) -> int | None:
    """The column of standard errors. Those of raw_mean, for one, are headed raw_error."""
    names = header.cells if header else []
    prefix = MEAN_HEADER.split("".join(names[means : means + 1]))[0]
    found = [
        place
        for place, name in enumerate(names)
        if name.startswith(prefix) and _ERROR_HEADER.fullmatch(name.removeprefix(prefix))
    ]
    return found[0] if len(found) == 1 else None


def _column_of_means(header: Row | None, body: list[Row], words: int, name: str | None) -> int:
    names = header.cells if header else []
    if name is not None:
        chosen = [place for place, cell in enumerate(names) if cell == name]
    else:
        chosen = [place for place, cell in enumerate(names) if MEAN_HEADER.fullmatch(cell)]
        numeric = {
            place
            for row in body[:SEARCHED_ROWS]
            for place, cell in enumerate(row.cells)
            if place != words and names[place : place + 1] != [""] and _is_number(cell)
        }
        chosen = chosen or list(numeric)
    if len(chosen) != 1:
        raise _unclear_column(body[0].source, names)
    return chosen[0]


def _unclear_column(source: Path | str, names: list[str]) -> InputError:
    found = f" (the columns are {', '.join(names[:20])})" if names else ""
    return InputError(
        f"{source}: cannot tell which column holds the Pauli means{found}; "
        f"head it 'mean', or choose one as {source}:NAME"
    )


def _full_words(labels: list[tuple[Row, int]]) -> list[str]:
    """Words with a letter for every qubit; of numbered qubits, the lowest is the first factor."""
    words = [_word(row.cells[column]) for row, column in labels]
    factors = [_INDEXED_LETTER.findall(word) for word in words]
    qubits = sorted({int(index) for word in factors for _, index in word})
    check_qubits(max(len(qubits), *(len(w) * w.isalpha() for w in words)), labels[0][0].source)
    full: dict[str, None] = {}
    for (row, _), word, indexed in zip(labels, words, factors, strict=True):
        letters = {int(index): letter for letter, index in indexed}
        if len(letters) < len(indexed):
            raise row.fault(f"{word} names a qubit twice")
        if qubits and (letters or word == "I"):
            word = "".join(letters.get(qubit, "I") for qubit in qubits)
        if word in full:
            raise row.fault(f"the Pauli word {word} appears twice; give one mean for each")
        full[word] = None
    return list(full)


def _word(cell: str) -> str:
    return label["word"].upper() if (label := _LABEL.fullmatch(cell)) else ""


def _is_number(cell: str) -> bool:
    return parse_number(cell) is not None


def _mean(row: Row, column: int) -> float:
    mean = row.number(column)
    if abs(mean.imag) > 1e-9:
        raise row.fault(f"a Pauli mean must be real, not {row.cells[column]}")
    return mean.real


def _check_width(row: Row, first: Row) -> None:
    if len(row.cells) > len(first.cells):
        raise row.fault(
            f"it has {len(row.cells)} cells, but line {first.line} has {len(first.cells)}"
        )
