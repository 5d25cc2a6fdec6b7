"""Writing an instance file that reads back to the same numbers, bit for bit."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from quantumkinf.arrays import Array, from_spectrum
from quantumkinf.conversion import as_matrices
from quantumkinf.errors import InputError
from quantumkinf.files.documents import document_suffix
from quantumkinf.files.limits import MAX_VALUES, USE_BINARY, check_size
from quantumkinf.inputs import as_arms, as_observable, as_real
from quantumkinf.rounding import DOUBLE


def write_instance(path: str | Path, arms: Any, effect: Any, threshold: Any = None) -> Path:
    """Write a .toml or .json instance file. `arms` is a sequence of states, or maps names to them.

    States in single precision are widened, and their round-off removed, as the text cannot say
    how precise it is.
    """
    path = Path(path).expanduser()
    suffix = document_suffix(path)
    arms = list(arms) if isinstance(arms, Iterator) else arms
    states = as_arms(arms)
    observable = as_observable(effect, "effect", states.dimension)
    values = 2 * (states.matrices.size + observable.matrix.size)
    check_size(values, MAX_VALUES[suffix], "values", path, USE_BINARY)
    given = list(arms.items() if isinstance(arms, Mapping) else enumerate(arms))
    content: dict[str, Any] = {"format": 1, "effect": _rows(observable.matrix)}
    if threshold is not None:
        content["threshold"] = as_real(threshold, "threshold")
    written = {}
    for place, (name, arm) in enumerate(given):
        matrix, precision = as_matrices(arm, "arm")
        if precision != DOUBLE:
            state = states.pick(place)
            matrix = from_spectrum(state.eigenvalues, state.eigenvectors)
        written[str(name)] = _rows(matrix)
    if len(written) < len(given):
        raise InputError("two arms have the same name")
    text = _toml(content, written) if suffix == ".toml" else _json(content | {"arms": written})
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text + "\n", encoding="utf-8")
    return path


def _rows(matrix: Array) -> list[list[float | str]]:
    return [
        [repr(entry).strip("()") if entry.imag else entry.real for entry in row]
        for row in matrix.tolist()
    ]


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _toml(settings: dict[str, Any], arms: dict[str, Any]) -> str:
    """JSON's numbers, strings and lists are also TOML's."""

    def assignment(key: str, value: Any) -> str:
        if not isinstance(value, list):
            return f"{key} = {_json(value)}"
        return "\n".join([f"{key} = [", *(f"    {_json(row)}," for row in value), "]"])

    lines = [assignment(key, value) for key, value in settings.items()]
    lines += ["", "[arms]", *(assignment(_json(name), rows) for name, rows in arms.items())]
    return "\n".join(lines)
