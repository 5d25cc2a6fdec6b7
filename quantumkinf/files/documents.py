"""Users' text files, and the content of their TOML and JSON documents."""

import json
import re
import tomllib
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from quantumkinf.base.errors import InputError
from quantumkinf.files.limits import MAX_TEXT_BYTES, MAX_VALUES, USE_BINARY, check_limit

DOCUMENT_SUFFIXES = (".toml", ".json")
#: An error lists no more names than this.
_MOST_NAMES = 20
_FILE_NAME = re.compile(r".*\.(?![IXYZ]+$)[A-Za-z][A-Za-z0-9]+(?::.*)?|[.~]*/.*")


def is_file_name(text: str) -> bool:
    """Whether `text` reads as the name of a file rather than as a Pauli sum."""
    return bool(_FILE_NAME.fullmatch(text))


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
