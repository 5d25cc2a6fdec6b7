"""The text that Octave's `save` writes by default: variables, each below `# key: value` lines."""

import re
from collections.abc import Iterator
from functools import partial
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np

from quantumkinf.base.errors import InputError
from quantumkinf.base.linear_algebra import Array
from quantumkinf.files.limits import check_array_count
from quantumkinf.files.named_arrays import StoredArray, load_chosen

_VARIABLE = re.compile(r"^# name: (\S+) *\n(?=# type: )", re.MULTILINE)
_HEADER_LINE = re.compile(r"^# (\w+): (.*\S)", re.MULTILINE)
_PUNCTUATION = str.maketrans("(,)", "   ")


class _Variable(NamedTuple):
    name: str
    header: dict[str, str]
    body: str


def is_octave_text(text: str) -> bool:
    return text.startswith("#") and bool(_VARIABLE.search(text))


def read_octave_text(text: str, path: Path, key: str | None) -> dict[str, Array]:
    """The numeric arrays, also those in cells and structures."""
    _, *parts = _VARIABLE.split(text)
    check_array_count(len(parts) // 2, path)
    variables = (
        _Variable(name, dict(_HEADER_LINE.findall(rest)), _HEADER_LINE.sub("", rest))
        for name, rest in zip(parts[::2], parts[1::2], strict=True)
    )
    try:
        stored = [
            array for variable in variables for array in _stored(variable.name, variable, variables)
        ]
        return load_chosen(stored, path, key)
    except InputError:
        raise
    except (ValueError, LookupError, RuntimeError) as error:
        raise InputError(
            f"{path} is damaged, or holds a type that is not read from Octave's text ({error}); "
            "save full(rho) with -v7"
        ) from error


def _stored(key: str, variable: _Variable, following: Iterator[_Variable]) -> Iterator[StoredArray]:
    """The arrays in a variable. The members of a cell or a structure are taken from `following`."""
    kind = variable.header["type"]
    if kind.endswith("cell"):
        for place in range(prod(_shape(variable))):
            yield from _stored(f"{key}[{place}]", next(following), following)
    elif kind.endswith("struct"):
        for _ in range(int(variable.header["length"])):
            field = next(following)
            yield from _stored(f"{key}/{field.name}", field, following)
    elif kind.endswith("matrix") and "bool" not in kind:
        yield StoredArray(key, _shape(variable), partial(_load, variable))


def _shape(variable: _Variable) -> tuple[int, ...]:
    if "ndims" in variable.header:
        return tuple(map(int, variable.body.lstrip().partition("\n")[0].split()))
    return int(variable.header["rows"]), int(variable.header["columns"])


def _load(variable: _Variable) -> Array:
    kind, shape = variable.header["type"], _shape(variable)
    numbers = np.array(
        variable.body.translate(_PUNCTUATION).split(), np.float32 if "float" in kind else float
    )

    def entries(parts: Array) -> Array:
        return parts[::2] + 1j * parts[1::2] if "complex" in kind else parts

    if "ndims" in variable.header:
        return entries(numbers[len(shape) :]).reshape(shape, order="F")
    if "diagonal" in kind:
        return np.diag(entries(numbers)).reshape(shape)
    if "sparse" in kind:  # a line for each entry: row, column, value
        lines = numbers.reshape(-1, 4 if "complex" in kind else 3)
        values = entries(lines[:, 2:].ravel())
        matrix = np.zeros(shape, values.dtype)
        matrix[tuple(lines[:, :2].astype(int).T - 1)] = values
        return matrix
    return entries(numbers).reshape(shape)
