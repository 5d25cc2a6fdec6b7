"""An instance, which is a set of named arms and their reward observable, and its file."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from quantumkinf.base.conversion import as_matrices, as_real
from quantumkinf.base.errors import InputError
from quantumkinf.base.linear_algebra import Array, from_spectrum
from quantumkinf.base.observables import as_observable
from quantumkinf.base.rounding import DOUBLE
from quantumkinf.base.states import as_arms
from quantumkinf.files.adjustments import Adjustment
from quantumkinf.files.array_files import Location
from quantumkinf.files.documents import (
    DOCUMENT_SUFFIXES,
    document_suffix,
    parse_document,
    suggestion,
)
from quantumkinf.files.limits import MAX_VALUES, USE_BINARY, check_size
from quantumkinf.files.schema import Entry, InstanceFile, is_instance
from quantumkinf.files.states import (
    Found,
    checked_observable,
    checked_states,
    default_name,
    file_location,
    find_states,
    observable_at,
    read_observable,
)

# An instance: named arms and their reward observable.


@dataclass(frozen=True, eq=False)
class Instance:
    """What the commands work on. Pass `arms` and `effect` to any function of the library."""

    arms: dict[str, Array]
    effect: Array
    threshold: float | None = None  #: for a question about one arm; None means the best mean
    adjustments: tuple[Adjustment, ...] = ()

    def __post_init__(self) -> None:
        name, state = next(iter(self.arms.items()))
        if len(state) != len(self.effect):
            raise InputError(
                f"the effect has dimension {len(self.effect)}, but the arm {name} has {len(state)}"
            )

    def arm(self, name: str) -> Array:
        """The state of one arm; a misspelt name is refused with the likely one."""
        if name not in self.arms:
            raise InputError(f"no arm is named {name!r}; {suggestion(name, self.arms)}")
        return self.arms[name]


def built_in_instance(effect: str | Path | None = None) -> Instance:
    """The qubit arms (I + 0.9X)/2 and diag(0.95, 0.05), by default under the effect |0><0|."""
    arms = {"coherent": np.array([[0.5, 0.45], [0.45, 0.5]]), "best": np.diag([0.95, 0.05])}
    return Instance(arms, np.diag([1.0, 0.0]) if effect is None else read_observable(effect))


def load_instance(
    file: str | Path, *more: str | Path, effect: str | Path | None = None, repair: bool = False
) -> Instance:
    """Read an instance file, or files of states with an `effect` (a file or a Pauli sum).

    An `effect` given here replaces the instance file's, and further files add arms to it. A
    trace or norm within 1e-3 of 1 is renormalised; with `repair`, a matrix that has a negative
    eigenvalue is replaced by the nearest state. The result's `adjustments` list these changes.
    """
    locations = [Location.parse(name) for name in (file, *more)]
    path = locations[0].path
    document = _instance_file(path)
    changes: list[Adjustment] = []
    if effect is not None:
        observable, effect_location = read_observable(effect), file_location(effect)
    elif document and document.effect:
        effect_location = _location(document.effect, path)
        observable, changes = _effect(document.effect, path)
    else:
        advice = "add an effect to it, or give" if document else "give"
        raise InputError(
            f"{path} has no reward observable; {advice} --effect (effect= in Python), "
            'a file or a Pauli sum such as "0.5*I + 0.5*Z"'
        )
    found = chain(
        _arms(document, path, effect_location) if document else (),
        _arms_in_files(locations[1:] if document else locations, effect_location),
    )
    arms, adjustments = checked_states(found, repair)
    threshold = document.threshold if document else None
    return Instance(arms, observable, threshold, (*changes, *adjustments))


def _instance_file(path: Path) -> InstanceFile | None:
    path.stat()  # a missing file is the first thing to report
    if path.suffix.lower() in DOCUMENT_SUFFIXES and is_instance(content := parse_document(path)):
        return InstanceFile.from_content(content, path)
    return None


def _location(entry: Entry, instance_path: Path) -> Location | None:
    if entry.file is None:
        return None
    path, key = Location.parse(instance_path.parent / Path(entry.file).expanduser())
    return Location(path, entry.key or key)


def _effect(entry: Entry, path: Path) -> tuple[Array, list[Adjustment]]:
    """The observable; a ket stands for its projector, whose mean is the fidelity."""
    source = f"{path}: effect"
    if location := _location(entry, path):
        return observable_at(location), []
    if entry.ket is not None:
        states, adjustments = checked_states([Found("effect", source, entry.ket)], repair=False)
        return states["effect"], adjustments
    return checked_observable(entry.array(source), source), []


def _arms(document: InstanceFile, path: Path, effect: Location | None) -> Iterator[Found]:
    for name, entry in document.arms.items():
        source = f"{path}: arms.{name}"
        if location := _location(entry, path):
            yield from find_states(location, name, effect)
        else:
            yield Found(name, source, entry.array(source))


def _arms_in_files(locations: list[Location], effect: Location | None) -> Iterator[Found]:
    """Arms are named after their files, by the whole path where the short names would clash."""
    uses = Counter(map(default_name, locations))
    for location in locations:
        name = default_name(location)
        yield from find_states(location, name if uses[name] == 1 else str(location), effect)


# Writing an instance file that reads back to the same numbers, bit for bit.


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
