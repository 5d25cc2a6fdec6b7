"""What an instance file may hold."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from quantumkinf.base.conversion import as_numbers
from quantumkinf.base.errors import InputError
from quantumkinf.base.limits import MAX_CONSTRAINTS
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.numbers import parse_number
from quantumkinf.base.pauli import pauli_sum, state_from_means
from quantumkinf.files.documents import is_file_name
from quantumkinf.files.limits import check_state_count, check_stored_shapes
from quantumkinf.files.partial_means import StateData, from_means
from quantumkinf.files.sections import Section

_DEEPEST_STACK = 5


def _number(given: Any, place: str = "") -> complex:
    if type(given) in (float, int):
        return given
    if not isinstance(given, str) or (value := parse_number(given)) is None:
        raise InputError(f'{place}{given!r:.60} is not a number such as 0.5, "1/2" or "0.1-0.2j"')
    return value


def _real(given: Any) -> float:
    if (value := _number(given)).imag:
        raise InputError(f"{given!r} is not real")
    return value.real


def _nested_numbers(given: Any, place: str = "") -> Any:
    if isinstance(given, list) and place.count("[") < _DEEPEST_STACK:
        return [
            item if type(item) is float else _nested_numbers(item, f"{place}[{index}]")
            for index, item in enumerate(given)
        ]
    return _number(given, f"at {place}, " if place else "")


def _array(given: Any) -> Array:
    if not isinstance(given, list):
        raise InputError(f"expected a list of numbers, found {given!r:.60}")
    shape: list[int] = []
    first = given
    while isinstance(first, list) and first:
        shape, first = [*shape, len(first)], first[0]
    check_stored_shapes([tuple(shape)], "the array")
    return as_numbers(_nested_numbers(given), "the array")[0]


Real = Annotated[float, BeforeValidator(_real)]
Numbers = Annotated[Any, PlainValidator(_array)]
PauliWord = Annotated[str, Field(pattern="^[IXYZ]+$")]


class MatrixEntry(Section):
    """A state or an observable, written out. A bare list is `matrix`, a bare string `pauli`."""

    matrix: Numbers = None
    re: Numbers = None
    im: Numbers = None
    ket: Numbers = None
    bloch: tuple[Real, Real, Real] | None = None
    pauli: str | None = None
    means: Annotated[dict[PauliWord, Real], Field(min_length=1)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _name_bare_forms(cls, given: Any) -> Any:
        if isinstance(given, str) and is_file_name(given):
            raise InputError(f'to read a file, write {{ file = "{given}" }}')
        if isinstance(given, list | str):
            return {"matrix" if isinstance(given, list) else "pauli": given}
        return given

    @model_validator(mode="after")
    def _check_one_form(self) -> Self:
        forms = [name for name in type(self).model_fields if name not in ("im", "key")]
        given = [name for name in forms if getattr(self, name) is not None]
        if len(given) != 1:
            raise InputError(f"give exactly one of {', '.join(forms)}")
        if self.im is not None and np.shape(self.re) != self.im.shape:
            raise InputError("im goes with an re of the same shape")
        if self.ket is not None and self.ket.size != max(self.ket.shape):
            raise InputError(f"a ket is one list of amplitudes, not of shape {self.ket.shape}")
        return self

    def state(self, source: str) -> StateData:
        """Like `array`, but some Pauli means may be missing."""
        return self.array(source) if self.means is None else from_means(self.means, source)

    def array(self, source: str) -> Array:
        """The numbers as they were written, not yet checked to be a state or an observable."""
        if self.pauli is not None:
            return pauli_sum(self.pauli, source)
        if self.bloch is not None:
            return state_from_means(dict(zip("XYZ", self.bloch, strict=True)), source)
        if self.means is not None:
            return state_from_means(self.means, source)
        if self.im is not None:
            return self.re + 1j * self.im
        return next(array for array in (self.matrix, self.re, self.ket) if array is not None)


class Entry(MatrixEntry):
    """A state or an observable in an instance file: written out, or in a file beside it."""

    file: str | None = None
    key: str | None = None

    @model_validator(mode="after")
    def _check_key(self) -> Self:
        if self.key is not None and self.file is None:
            raise InputError("key chooses an array in a file, so it goes with file")
        return self


def _named(arms: Any) -> Any:
    if isinstance(arms, list | Mapping):
        check_state_count(len(arms), "the list")
    return {str(place): arm for place, arm in enumerate(arms)} if isinstance(arms, list) else arms


def _could_be_a_state(entry: Any) -> bool:
    """Whether an entry is a list of numbers or rows, or a table with the keys of an `Entry`."""
    if isinstance(entry, Mapping):
        return not entry.keys().isdisjoint(Entry.model_fields)
    return isinstance(entry, list) and not any(isinstance(item, Mapping) for item in entry)


class Constraint(Section):
    """Prior knowledge of the mean of one observable, in every arm."""

    observable: Entry
    value: Real


def _listed(constraints: Any) -> Any:
    """A table from Pauli sums to values is short for a list of constraints."""
    if not isinstance(constraints, Mapping):
        return constraints
    if constraints.keys() & Constraint.model_fields.keys():
        return [constraints]
    return [{"observable": key, "value": value} for key, value in constraints.items()]


ConstraintList = Annotated[
    tuple[Constraint, ...], BeforeValidator(_listed), Field(max_length=MAX_CONSTRAINTS)
]


class InstanceFile(Section):
    format: Literal[1] = 1
    effect: Entry | None = None
    threshold: Real | None = None
    fixed: ConstraintList = ()
    at_least: ConstraintList = ()
    at_most: ConstraintList = ()
    arms: Annotated[dict[str, Entry], BeforeValidator(_named), Field(min_length=1)]

    @model_validator(mode="before")
    @classmethod
    def _refuse_settings_among_arms(cls, content: Any) -> Any:
        """In TOML, a line that is added at the end of the file lands in its last table."""
        if isinstance(content, Mapping) and isinstance(arms := content.get("arms"), Mapping):
            for key in sorted((cls.model_fields.keys() - content.keys()) & arms.keys()):
                if key == "effect" or not _could_be_a_state(arms[key]):
                    raise InputError(f"{key} stands among the arms; move it above [arms]")
        return content


def is_instance(content: object) -> bool:
    """Whether a parsed document is meant as a whole instance rather than as one matrix."""
    return isinstance(content, Mapping) and content.keys().isdisjoint(MatrixEntry.model_fields)
