"""Text, numbers and tables as LaTeX that needs no package."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_SYMBOLS = {
    **dict(zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ", _GREEK.split(), strict=True)),
    **{"≤": "leq", "≥": "geq", "±": "pm", "×": "times", "·": "cdot", "∞": "infty", "→": "to"},
    **{"⟨": "langle", "⟩": "rangle", "‖": "|", "⊗": "otimes", "√": "surd", "≈": "approx"},
    "\\": "backslash",
}
_ESCAPES = {
    **{letter: "\\" + letter for letter in "#$%&_"},
    **{letter: rf"$\{name}$" for letter, name in _SYMBOLS.items()},
    # In LaTeX's default encoding, the text fonts have other signs in these places.
    **{letter: f"${letter}$" for letter in "<>|"},
    **{letter: rf"$\{letter}$" for letter in "{}"},
    **{
        letter: f"$^{{{sign}}}$"
        for letter, sign in zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻", "0123456789+-", strict=True)
    },
    **{letter: f"$_{digit}$" for digit, letter in enumerate("₀₁₂₃₄₅₆₇₈₉")},
    **{"^": r"\^{}", "~": r"\~{}", '"': r'\texttt{"}', "`": r"\`{}", "−": "$-$", "…": r"\dots{}"},
    # After the end of a table's row, these two would be read as its options.
    **{"[": "{[}", "*": "{*}"},
}
_HEADINGS = {
    "k_inf": r"$K_{\mathrm{inf}}$",
    "d_inf": r"$D_{\mathrm{inf}}$",
    "single_copy": "single-copy constant",
    "regret_bound": "finite-time bound for KL-UCB",
    "quantile_95": r"$95\%$ quantile",
}
_OUTWARDS = {
    "lower": ROUND_FLOOR,
    "low": ROUND_FLOOR,
    "upper": ROUND_CEILING,
    "high": ROUND_CEILING,
}
_NUMBER = r"-?(?:inf|\d++(?:\.\d+)?(?:e[-+]\d+)?)"
_NUMERICAL = re.compile(rf"(?:{_NUMBER}|[\[\]()±%, ])+")


def latex_text(text: str) -> str:
    r"""`text` as LaTeX that prints it as it stands, whatever commands or formulas it holds.

    Greek letters and common signs become mathematics. Other scripts are left to the TeX engine.

    >>> print(latex_text(r"ρ_1 & $\input$"))
    $\rho$\_1 \& \$$\backslash$input\$
    """
    letters = unicodedata.normalize("NFC", text)
    escaped = "".join(_ESCAPES.get(letter, letter) for letter in letters)
    return re.sub("-(?=-)", "-{}", escaped)  # Two hyphens would become a dash.


def latex_numbers(text: str) -> str:
    r"""A printed number, interval or value with its error as mathematics; other text as text.

    >>> print(latex_numbers("1.5e-07 [-2, inf]"))
    $1.5\times10^{-7}\ [-2,\ \infty]$
    """
    if text == "-":
        return "--"
    if not _NUMERICAL.fullmatch(text):
        return latex_text(text)
    text = re.sub(r"e([-+]\d+)", lambda power: rf"\times10^{{{int(power[1])}}}", text)
    text = re.sub(r",(?=\d)", "{,}", text)
    for sign, command in (" ± ", r"\pm"), ("inf", r"\infty"), ("%", r"\%"), (" ", r"\ "):
        text = text.replace(sign, command)
    return f"${text}$"


def latex_heading(name: str) -> str:
    """The heading of the column or constant `name`."""
    return _HEADINGS.get(name) or latex_text(" ".join(name.replace("_", " ").split()))


def shortened(text: str, digits: int, column: str) -> str:
    """A decimal number with at most `digits` digits, rounded outwards if `column` is a bound.

    Whole numbers and all other text stay as they are.

    >>> shortened("0.123456", 3, "value"), shortened("0.123456", 3, "upper")
    ('0.123', '0.124')
    """
    if not re.fullmatch(r"-?\d+\.\d+(e[-+]\d+)?", text):
        return text
    return f"{Context(digits, _OUTWARDS.get(column)).create_decimal(text):g}"


def tabular(columns: Mapping[str, Sequence[str]], totals: Mapping[str, str]) -> str:
    """A table of cells that are LaTeX already, with a line below it for each of the `totals`."""
    alignment = "".join(
        "r" if all(cell.startswith(("$", "--")) for cell in column) else "l"
        for column in columns.values()
    )
    spanning = rf"\multicolumn{{{len(columns)}}}{{l}}"
    parts = [
        [" & ".join(columns)],
        [" & ".join(row) for row in zip(*columns.values(), strict=True)],
        [f"{spanning}{{{label}: {value}}}" for label, value in totals.items()],
    ]
    body = "".join("".join(f"{row} \\\\\n" for row in part) + "\\hline\n" for part in parts if part)
    return f"\\begin{{tabular}}{{{alignment}}}\n\\hline\n{body}\\end{{tabular}}"
