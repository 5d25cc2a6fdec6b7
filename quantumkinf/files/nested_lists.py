"""Matrices in brackets, as Python and Mathematica write them: [[1, 0], [0, 0]]."""

import re

_CLOSING = {"[": "]", "{": "}"}


def as_table(text: str) -> str | None:
    """The same numbers with a line to a row and semicolons between them, if `text` is a list."""
    text = text.strip()
    opening, closing = text[:1], text[-1:]
    if _CLOSING.get(opening) != closing or "," not in text or ";" in text:
        return None
    between_rows = rf"\{closing}[\s,\{closing}]*+(?:\{opening}[\s\{opening}]*+|$)"
    rows = re.sub(between_rows, "\n", text.replace("\n", " ").lstrip(f"{opening} "))
    return rows.replace(",", ";")
