"""TOML and JSON documents, checked against a pydantic model.

pydantic takes as long to import as NumPy, so this module is loaded only when a document is read.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from quantumkinf.base.errors import InputError, LimitError
from quantumkinf.files.documents import parse_document, suggestion


class Section(BaseModel):
    """A table of a document. A key that is not one of its fields is refused, with a suggestion."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, content: Any) -> Any:
        if isinstance(content, Mapping):
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in content:
                if key not in known:
                    raise InputError(f"unknown key {key!r}; {suggestion(str(key), known)}")
        return content

    @classmethod
    def from_content(cls, content: object, source: object) -> Self:
        """Validate parsed content; an error begins with `source` and the place in it."""
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            fault = max(error.errors(include_url=False), key=lambda fault: len(fault["loc"]))
            place = _place(fault["loc"], content, missing=fault["type"] == "missing")
            cause = fault.get("ctx", {}).get("error")
            kind = LimitError if isinstance(cause, LimitError) else InputError
            raise kind(": ".join(filter(None, [str(source), place, _cause(fault)]))) from None


def read_document[Model: Section](path: str | Path, model: type[Model]) -> Model:
    """Read a .toml or .json file as `model`."""
    return model.from_content(parse_document(Path(path)), path)


def _place(steps: Sequence[int | str], content: Any, *, missing: bool) -> str:
    """The path to a fault, as in `arms.lab.bloch[2]`, without pydantic's names of union members."""
    place = ""
    for step in steps:
        if isinstance(content, Mapping) and step in content:
            place, content = f"{place}.{step}", content[step]
        elif isinstance(content, list) and isinstance(step, int) and step < len(content):
            place, content = f"{place}[{step}]", content[step]
    if missing:
        place += f"[{steps[-1]}]" if isinstance(steps[-1], int) else f".{steps[-1]}"
    return place.removeprefix(".")


def _cause(fault: Mapping[str, Any]) -> str:
    if fault["type"] == "value_error":
        return str(fault["ctx"]["error"])
    if fault["type"] == "missing":
        return "this is required"
    found = f"{fault['input']!r:.60}"
    if fault["type"] in ("model_type", "dict_type"):
        return f"expected a table of keys and values, found {found}"
    return f"{fault['msg'].replace('Input should be', 'expected')}, found {found}"
