"""What every result can do: read well in a terminal or a notebook, and convert."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, fields, is_dataclass
from html import escape
from math import ceil, floor, isfinite, isnan, log, log10, prod
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np

from quantumkinf.base.errors import InputError, require_extra
from quantumkinf.base.latex import latex_heading, latex_numbers, latex_text, shortened, tabular

if TYPE_CHECKING:
    from pandas import DataFrame
    from qutip import Qobj

_SHOWN_ROWS = 20
#: Significant digits in a result's table, where no bracket asks for fewer.
DIGITS = 13
#: A figure that has no error, such as the regret of one run, is printed with this many digits.
_DIGITS_WITHOUT_ERROR = 6

type Unit = Literal["nats", "bits"]


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """Base of all results. Subclasses are `@dataclass(frozen=True, repr=False, eq=False)`."""

    #: The tensor factors of the input, where it stated them; `to_qutip` restores them.
    subsystems: ClassVar[tuple[int, ...] | None] = None

    #: The attributes that make up the table: numbers, or arrays with an entry for each row.
    columns: ClassVar[tuple[str, ...]] = ()

    #: The fields and columns that are in nats, here or in a row, and those that are per nat, as a
    #: regret constant is. A name also stands for its `_bounds` and `_interval`.
    in_nats: ClassVar[tuple[str, ...]] = ()
    per_nat: ClassVar[tuple[str, ...]] = ()

    def with_subsystems(self, subsystems: tuple[int, ...] | None) -> Self:
        """This result, after recording the tensor factors of its input."""
        vars(self)["subsystems"] = subsystems
        return self

    def heading(self) -> str:
        """The line above the table."""
        return type(self).__name__

    def table_columns(self) -> dict[str, Any]:
        """The table, column by column. A stack has a row for each problem, in C order."""
        return {name: np.ravel(getattr(self, name)) for name in self.columns}

    def printed_columns(self) -> dict[str, Any]:
        """The table as it is shown, where that differs from `table_columns`."""
        return self.table_columns()

    def footnotes(self) -> Sequence[str]:
        """The lines below the table."""
        return ()

    def printed_totals(self) -> dict[str, str]:
        """The figures that belong to no row, such as the regret constants, by field name."""
        return {}

    def to_table(self, unit: Unit = "nats") -> "DataFrame":
        """The numbers as a pandas DataFrame, with the divergences in "nats" or "bits"."""
        from pandas import DataFrame

        return DataFrame(self._in(unit).table_columns())

    def to_latex(self, unit: Unit = "nats", digits: int = 6) -> str:
        r"""The table, with its constants below it, as a `tabular` that needs no LaTeX package.

        Parameters
        ----------
        unit : "nats" or "bits"
            Of the divergences. In bits, a regret constant is per log₂ T.
        digits : int
            The most significant digits. Fewer are shown where a bracket or an error supports
            fewer, and bounds are rounded outwards.

        Returns
        -------
        str
            Every row, with names as text. The notes come first, as comments.

        Raises
        ------
        InputError
            If bits are asked of a result that has nothing in nats.

        Examples
        --------
        >>> import quantumkinf as qk
        >>> print(qk.k_inf([0.6, 0.8], [1, 0], 0.5).to_latex("bits", digits=3))
        \begin{tabular}{rrrr}
        \hline
        value (bits) & lower (bits) & upper (bits) & multiplier (bits) \\
        \hline
        $0.0573$ & $0.0573$ & $0.0574$ & $0.808$ \\
        \hline
        \end{tabular}
        """
        if not isinstance(digits, int) or digits < 1:
            raise InputError(f"digits must be a positive whole number, not {digits!r}")
        shown = self._in(unit)
        logarithm = r"$\ln T$" if unit == "nats" else r"$\log_2 T$"

        def heading(name: str) -> str:
            per = f" (per {logarithm})" * (name in self.per_nat)
            return latex_heading(name) + f" ({unit})" * (name in self.in_nats) + per

        def cell(name: str, entry: object) -> str:
            text = cell_text(entry, 15)
            return (
                latex_text(text) if name == "name" else latex_numbers(shortened(text, digits, name))
            )

        columns = {
            heading(name): [cell(name, entry) for entry in column]
            for name, column in shown.printed_columns().items()
        }
        totals = {heading(name): cell(name, text) for name, text in shown.printed_totals().items()}
        comments = [f"% {printable(line)}" for line in self.footnotes()]
        return "\n".join([*comments, tabular(columns, totals)])

    def to_dict(self) -> dict[str, Any]:
        """Every field as plain data; see `to_jsonable`."""
        return {entry.name: to_jsonable(getattr(self, entry.name)) for entry in fields(self)}

    def to_json(self) -> str:
        """`to_dict` as strictly valid JSON."""
        return json.dumps(self.to_dict(), allow_nan=False)

    def to_qutip(
        self, name: str | None = None, dims: Sequence[Sequence[int]] | None = None
    ) -> "Qobj | list[Qobj]":
        """A matrix attribute as a `Qobj`, or as nested lists of them for stacks and effects.

        By default that is the witness, or the measurement where there is no witness. `dims` are
        those of the QuTiP or Qiskit input, repeated for a measurement on several copies.
        """
        require_extra("proofs", "qutip")
        from qutip import Qobj

        name = name or ("witness" if hasattr(self, "witness") else "measurement")
        matrices = np.asarray(getattr(self, name, None))
        if matrices.ndim < 2:
            raise InputError(f"{type(self).__name__} has no matrix named {name!r}")

        if dims is None and self.subsystems and prod(self.subsystems) > 1:
            copies = round(log10(matrices.shape[-1]) / log10(prod(self.subsystems)))
            dims = [list(self.subsystems) * copies] * 2

        def convert(stack: Any) -> Any:
            return Qobj(stack, dims=dims) if stack.ndim == 2 else [convert(m) for m in stack]

        return convert(matrices)

    def _in(self, unit: Unit) -> Self:
        """A copy in `unit`. It is only for tables, since every function expects nats."""
        if unit not in ("nats", "bits"):
            raise InputError(f'unit must be "nats" or "bits", not {unit!r}')
        if unit == "nats":
            return self
        if not (self.in_nats or self.per_nat):
            raise InputError(f"{type(self).__name__} has no divergence to give in bits")
        return _rescaled(self, {})

    def _cells(self) -> list[list[str]]:
        table = self.printed_columns()
        count = max(map(len, table.values()), default=0)
        shown = zip(*(column[:_SHOWN_ROWS] for column in table.values()), strict=True)
        cells = [list(table), *([cell_text(entry, DIGITS) for entry in row] for row in shown)]
        if count > _SHOWN_ROWS:
            cells.append([f"… {count - _SHOWN_ROWS} more", *[""] * (len(table) - 1)])
        return cells

    def __repr__(self) -> str:
        header, *rows = self._cells()
        notes = map(printable, self.footnotes())
        return "\n  ".join([self.heading(), *table_lines(header, rows), *notes])

    def _repr_html_(self) -> str:
        rows = "".join(
            "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row) + "</tr>"
            for index, row in enumerate(self._cells())
            for tag in ["td" if index else "th"]
        )
        width = len(self.table_columns())
        rows += "".join(
            f'<tr><td colspan="{width}">{escape(note)}</td></tr>' for note in self.footnotes()
        )
        # The classes keep MathJax away from dollar signs in users' names.
        return (
            '<table class="tex2jax_ignore mathjax_ignore">'
            f"<caption>{escape(self.heading())}</caption>{rows}</table>"
        )


def _rescaled(item: Any, factors: Mapping[str, float], factor: float | None = None) -> Any:
    """`item` times `factor`, or else with each of its fields times the factor of that name."""
    if isinstance(item, Result):
        factors = dict.fromkeys(item.in_nats, 1 / log(2)) | dict.fromkeys(item.per_nat, log(2))

    def field(name: str) -> Any:
        own = factors.get(name.removesuffix("_bounds").removesuffix("_interval"))
        return _rescaled(getattr(item, name), factors, factor or own)

    if isinstance(item, Result):
        changed = copy(item)
        vars(changed).update({name: field(name) for name in list(vars(item))})
        return changed
    if hasattr(item, "_fields"):
        return item._make(map(field, item._fields))
    if isinstance(item, list | tuple):
        return [_rescaled(entry, factors, factor) for entry in item]
    if isinstance(item, dict):
        return {key: _rescaled(entry, factors, factor) for key, entry in item.items()}
    return item if factor is None or item is None else item * factor


def to_jsonable(item: Any) -> Any:
    """Plain data that is valid JSON.

    Infinities become "inf" and "-inf", NaN (an undefined figure) becomes None, and complex
    numbers and arrays become {"re": ..., "im": ...}.
    """
    if isinstance(item, Result):
        return item.to_dict()
    if is_dataclass(item):
        item = {entry.name: getattr(item, entry.name) for entry in fields(item)}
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


def supported_digits(value: float | None, lower: float, upper: float, most: int = DIGITS) -> str:
    """`value`, down to the first decimal place whose unit is at least the interval's width.

    Where that leaves no digit, the interval itself is shown, rounded outwards.

    >>> supported_digits(0.123456789, 0.12345, 0.12346), supported_digits(2.5, 1.234, 7.0)
    ('0.12346', '[1.23, 7]')
    """
    if value is None or not upper > lower:
        return cell_text(value, most)
    if isfinite(value) and isfinite(upper - lower) and value:
        # The small term keeps a width of exactly one unit from rounding up to ten.
        digits = floor(log10(abs(value))) + 1 - ceil(log10(upper - lower) - 1e-9)
        if digits >= 1:
            return f"{value:.{min(digits, most)}g}"
    return f"[{_outwards(lower, floor)}, {_outwards(upper, ceil)}]"


def digits_for_error(value: float, error: float) -> str:
    """`value` as text, to the first digit of its standard error, or the second after a 1 or 2."""
    if not isfinite(value):
        return "-" if isnan(value) else str(value)
    # An error at the level of round-off comes from runs that are all equal.
    if not isfinite(error) or error <= 1e-12 * abs(value):
        return f"{value:.{_DIGITS_WITHOUT_ERROR}g}"
    place = floor(log10(error / 3))
    if abs(place) <= 8:
        return f"{round(value, -place):,.{max(-place, 0)}f}"
    return f"{value:.{max(floor(log10(abs(value) or error)) - place, 0)}e}"


def _outwards(bound: float, direction: Callable[[float], int]) -> str:
    """A bound to three significant digits, rounded in the given direction."""
    if not (isfinite(bound) and abs(bound) > 1e-300):
        return f"{bound:.3g}"
    unit = 10.0 ** (floor(log10(abs(bound))) - 2)
    return f"{direction(round(bound / unit, 9)) * unit:.3g}"


def cell_text(value: object, digits: int = 10) -> str:
    """A float to `digits` significant digits, a truth value as yes or no, None or NaN as a dash."""
    match value.item() if hasattr(value, "item") else value:
        case None:
            return "-"
        case bool(truth):
            return "yes" if truth else "no"
        case float(number):
            return "-" if isnan(number) else f"{number:.{digits}g}"
        case other:
            return printable(str(other))


def printable(text: str) -> str:
    """`text` with its control characters spelt out, since a terminal would obey them."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def table_lines(
    header: Sequence[str], rows: Iterable[Sequence[object]], width_of: Callable[[str], int] = len
) -> list[str]:
    """A table as lines of text, with the first column on the left and the others on the right."""
    cells = [[cell_text(cell) for cell in row] for row in [header, *rows]]
    widths = [max(map(width_of, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    lines = []
    for row in cells:
        gaps = [" " * (width - width_of(cell)) for cell, width in zip(row, widths, strict=True)]
        lines.append(
            "  ".join(
                [row[0] + gaps[0], *map(str.__add__, gaps[1:], row[1:], strict=True)]
            ).rstrip()
        )
    return lines
