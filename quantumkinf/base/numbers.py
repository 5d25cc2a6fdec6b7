"""One number in text, as NumPy, MATLAB, Mathematica, Julia, Fortran or a person writes it."""

import ast
import cmath
import re

#: Longer text is no number, and is not given to the parser.
_LONGEST = 200
_SYMBOLS = str.maketrans(
    {"−": "-", "–": "-", "×": "*", "·": "*", ",": ".", "i": "j", "[": "(", "]": ")", "\xa0": " "}
)
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"`[\d.]*", ""),  # Mathematica's mark of precision
        (r"\*\^|(?<=[\d.])d(?=[+-]?\d)", "e"),  # Mathematica's and Fortran's exponents
        (r" *jm?", "j"),  # Julia's "im"
        (r"j *([\d.]+(?:e[+-]?\d+)?)", r"j*\1"),
        (r"√([\d.]+)", r"sqrt(\1)"),
        (r"\)j", ")*j"),
    ]
]
# A spreadsheet means (0.5) to be negative, and C++ means (0,5) to be 5i.
_BRACKETED_REAL = re.compile(r"\([-+\d.,eE ]*+\)")
_ARITHMETIC = re.compile(r"(?:[0-9.ej+\-*/() ]|sqrt)+")


def parse_number(text: str) -> complex | None:
    """The value of `text`, or None if it is not one finite number. A comma is a decimal point.

    Besides decimals this reads fractions, square roots, and a real plus an imaginary part.
    """
    if len(text) > _LONGEST or "_" in text or _BRACKETED_REAL.fullmatch(text):
        return None
    if text in ("Im", "IM"):  # a heading; only "im" is Julia's imaginary unit
        return None
    try:
        value = complex(text.replace("i", "j"))
    except ValueError:
        try:
            value = _parse_expression(text)
        except SyntaxError, ValueError, ArithmeticError:
            return None
    return value if cmath.isfinite(value) else None


def _parse_expression(text: str) -> complex:
    text = text.lower().translate(_SYMBOLS).strip()
    try:
        return complex(text.replace(" + ", "+").replace(" - ", "-").replace("*j", "j"))
    except ValueError:
        for pattern, replacement in _REWRITES:
            text = pattern.sub(replacement, text)
    if not _ARITHMETIC.fullmatch(text):
        raise ValueError(text)
    return _value(ast.parse(text, mode="eval").body)


def _value(node: ast.expr) -> complex:
    """Only some arithmetic is read, since 2024-1-2 and 1/2/24 are dates and 1/2j is ambiguous."""
    match node:
        case ast.Constant(int() | float() | complex() as number):
            return complex(number)
        case ast.Name("j"):
            return 1j
        case ast.UnaryOp(ast.UAdd() | ast.USub() as sign, operand):
            return -_value(operand) if isinstance(sign, ast.USub) else _value(operand)
        case ast.Call(ast.Name("sqrt"), [argument]) if (square := _value(argument)).real >= 0:
            return cmath.sqrt(square)
        case ast.BinOp(left, ast.Mult(), right):
            return _value(left) * _value(right)
        case ast.BinOp(left, ast.Div(), right) if not _is_fraction(left):
            if not (divisor := _value(right)).imag:
                return _value(left) / divisor.real
        case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
            first, second = _value(left), _value(right)
            if not (first.imag or second.real) or not (first.real or second.imag):
                return first - second if isinstance(sign, ast.Sub) else first + second
    raise ValueError(node)


def _is_fraction(node: ast.expr) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div)
