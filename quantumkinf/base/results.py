"""What every result can do: read well in a terminal or a notebook, and convert."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from html import escape
from math import isfinite, isnan
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from quantumkinf.base.errors import InputError, require_extra

if TYPE_CHECKING:
    from pandas import DataFrame

_SHOWN_ROWS = 20


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """Base of all results. Subclasses are `@dataclass(frozen=True, repr=False, eq=False)`."""

    #: The attributes that make up the table: numbers, or arrays with an entry for each row.
    columns: ClassVar[tuple[str, ...]] = ()

    def heading(self) -> str:
        """The line above the table."""
        return type(self).__name__

    def table_columns(self) -> dict[str, Any]:
        """The table, column by column. A stack has a row for each problem, in C order."""
        return {name: np.ravel(getattr(self, name)) for name in self.columns}

    def to_table(self) -> "DataFrame":
        """The numbers as a pandas DataFrame."""
        from pandas import DataFrame

        return DataFrame(self.table_columns())

    def to_dict(self) -> dict[str, Any]:
        """Every field as plain data; see `to_jsonable`."""
        return {field.name: to_jsonable(getattr(self, field.name)) for field in fields(self)}

    def to_json(self) -> str:
        """`to_dict` as strictly valid JSON."""
        return json.dumps(self.to_dict(), allow_nan=False)

    def to_qutip(self, name: str | None = None, dims: Any = None) -> Any:
        """A matrix attribute as a `Qobj`, or as nested lists of them for stacks and effects.

        By default that is the witness, or the measurement where there is no witness.
        """
        require_extra("proofs", "qutip")
        from qutip import Qobj

        name = name or ("witness" if hasattr(self, "witness") else "measurement")
        matrices = np.asarray(getattr(self, name, None))
        if matrices.ndim < 2:
            raise InputError(f"{type(self).__name__} has no matrix named {name!r}")

        def convert(stack: Any) -> Any:
            return Qobj(stack, dims=dims) if stack.ndim == 2 else [convert(m) for m in stack]

        return convert(matrices)

    def _cells(self) -> list[list[str]]:
        table = self.table_columns()
        count = max(map(len, table.values()), default=0)
        shown = zip(*(column[:_SHOWN_ROWS] for column in table.values()), strict=True)
        cells = [list(table), *([_cell(entry) for entry in row] for row in shown)]
        if count > _SHOWN_ROWS:
            cells.append([f"… {count - _SHOWN_ROWS} more", *[""] * (len(table) - 1)])
        return cells

    def __repr__(self) -> str:
        cells = self._cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
        return "\n  ".join([self.heading(), *lines])

    def _repr_html_(self) -> str:
        rows = "".join(
            "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"
            for index, row in enumerate(self._cells())
            for tag in ["td" if index else "th"]
        )
        # The classes keep MathJax away from dollar signs in users' names.
        return (
            '<table class="tex2jax_ignore mathjax_ignore">'
            f"<caption>{escape(self.heading())}</caption>{rows}</table>"
        )


def to_jsonable(item: Any) -> Any:
    """Plain data that is valid JSON.

    Infinities become "inf" and "-inf", NaN (an undefined figure) becomes None, and complex
    numbers and arrays become {"re": ..., "im": ...}.
    """
    if isinstance(item, Result):
        return item.to_dict()
    if is_dataclass(item):
        item = {field.name: getattr(item, field.name) for field in fields(item)}
    elif hasattr(item, "_asdict"):
        item = item._asdict()
    if isinstance(item, Mapping):
        return {str(key): to_jsonable(value) for key, value in item.items()}
    if isinstance(item, list | tuple):
        return [to_jsonable(entry) for entry in item]
    if isinstance(item, np.ndarray | np.generic | complex):
        array = np.asarray(item)
        if array.dtype.kind == "c":
            return {"re": to_jsonable(array.real), "im": to_jsonable(array.imag)}
        plain = array.dtype.kind in "biuf" and np.isfinite(array).all()
        return array.tolist() if plain else to_jsonable(array.tolist())
    if isinstance(item, float) and not isfinite(item):
        return None if isnan(item) else str(item)
    return item


def _cell(entry: Any) -> str:
    if isinstance(entry, float):
        return "-" if isnan(entry) else f"{entry:.13g}"
    text = str(entry)
    return text if text.isprintable() else repr(text)
