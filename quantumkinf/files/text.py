"""A user's file as text."""

from pathlib import Path

from quantumkinf.errors import InputError
from quantumkinf.files.limits import MAX_TEXT_BYTES, USE_BINARY, check_size


def read_text(path: Path) -> str:
    """The content of a UTF-8 file, with every kind of line ending made a newline."""
    with path.open("rb") as file:
        content = file.read(MAX_TEXT_BYTES + 1)
    check_size(len(content), MAX_TEXT_BYTES, "bytes of text", path, USE_BINARY)
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}: line {line} is not UTF-8 text; save it as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")
