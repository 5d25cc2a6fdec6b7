"""A user's file as text."""

from pathlib import Path

from quantumkinf.errors import InputError, LimitError

MAX_TEXT_BYTES = 64 * 2**20


def read_text(path: Path) -> str:
    """The content of a UTF-8 file of at most `MAX_TEXT_BYTES`."""
    with path.open("rb") as file:
        content = file.read(MAX_TEXT_BYTES + 1)
    if len(content) > MAX_TEXT_BYTES:
        raise LimitError(
            f"{path}: a text file may have {MAX_TEXT_BYTES >> 20} MiB at most; "
            "keep large stacks in .npy files"
        )
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}: line {line} is not UTF-8 text; save it as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")
