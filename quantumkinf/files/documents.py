"""Users' text files, and TOML and JSON documents checked against a pydantic model."""

import json
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from quantumkinf.base.errors import InputError, LimitError
from quantumkinf.files.limits import MAX_TEXT_BYTES, MAX_VALUES, USE_BINARY, check_limit

DOCUMENT_SUFFIXES = (".toml", ".json")
#: An error lists no more names than this.
_MOST_NAMES = 20


def read_text(path: Path) -> str:
    """The content of a UTF-8 file, with every kind of line ending made a newline."""
    with path.open("rb") as file:
        content = file.read(MAX_TEXT_BYTES + 1)
    check_limit(len(content), MAX_TEXT_BYTES, "bytes of text", path, USE_BINARY)
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}: line {line} is not UTF-8 text; save it as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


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


Model = TypeVar("Model", bound=Section)


def read_document(path: str | Path, model: type[Model]) -> Model:
    """Read a .toml or .json file as `model`."""
    return model.from_content(parse_document(Path(path)), path)


def parse_document(path: Path) -> Any:
    """The content of a .toml or .json file."""
    suffix = document_suffix(path)
    text = read_text(path)
    check_limit(
        max(text.count(","), text.count("=")), MAX_VALUES[suffix], "values", path, USE_BINARY
    )
    try:
        if suffix == ".toml":
            return tomllib.loads(text)
        return json.loads(text, object_pairs_hook=_without_repeated_keys)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid {suffix[1:].upper()}: {error}") from None


def document_suffix(path: Path) -> str:
    if path.suffix.lower() not in DOCUMENT_SUFFIXES:
        raise InputError(f"{path}: expected a .toml or .json file")
    return path.suffix.lower()


def suggestion(word: str, known: Iterable[str]) -> str:
    """Words for an error message: the likeliest of `known` to be meant, or else all of them."""
    by_lower_case = {name.lower(): name for name in known}
    if close := get_close_matches(word.strip().lower(), by_lower_case, n=1):
        return f"did you mean {by_lower_case[close[0]]!r}?"
    names = list(map(repr, by_lower_case.values()))
    return (
        "expected one of " + ", ".join(names[:_MOST_NAMES]) + ", ..." * (len(names) > _MOST_NAMES)
    )


def _without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    content: dict[str, Any] = {}
    for key, value in pairs:
        if key in content:
            raise ValueError(f"the key {key!r} appears twice")
        content[key] = value
    return content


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
