"""Matrices from Pauli words, in which the leftmost letter is the first tensor factor."""

import re
from collections import defaultdict
from collections.abc import Mapping
from itertools import product

import numpy as np

from quantumkinf.arrays import Array
from quantumkinf.errors import InputError
from quantumkinf.files.limits import MAX_QUBITS, MAX_TOML_VALUES, USE_BINARY, check_size
from quantumkinf.files.numbers import parse_number

PAULIS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
_BASE_FOUR = str.maketrans("IXYZ", "0123")

# A whole sum in brackets, as in (I + Z)/2.
_SCALED = re.compile(
    r"(?P<factor>(?:[^IXYZ(]|\([^IXYZ()]*+\))*+)"
    r"\((?P<sum>(?:[^()]|\([^()]*+\))*+)\)(?P<divisor>/[^+-]+)?"
)
_SUMMAND = re.compile(r"[+-]*+(?:[\d.][eE][+-]|\([^()]*+\)|[^+-])*+")
_TERM = re.compile(r"(?P<factor>[^IXYZ]*+)(?P<word>[IXYZ]*+)(?P<divisor>/[^IXYZ]+)?")
_COMMENT = re.compile(r"#.*")
_CONTINUATION = re.compile(r"\n(?=[+\-−])|(?<=[+\-−])\n")
_ONE_LINE_SUM = re.compile(r"[^\nXYZ]*+[XYZ][^\n]*+")


def written_sum(text: str) -> str | None:
    """The Pauli sum that a file's text holds, less comments and line breaks, if it holds one."""
    if text.count("\n") > MAX_TOML_VALUES:
        return None
    text = _COMMENT.sub("", text)
    if "," in text or ";" in text:
        return None
    text = "\n".join(filter(None, map(str.strip, text.split("\n"))))
    if "*" in text:  # without one, lines such as "-0.5 X" may as well be a table of means
        text = _CONTINUATION.sub(" ", text)
    return text if _ONE_LINE_SUM.fullmatch(text) else None


def pauli_sum(text: str, source: str) -> Array:
    """The matrix of a sum such as "0.5*II + XZ - 1/4 YY". A lone I or number is the identity."""
    check_size(text.count("+") + text.count("-"), MAX_TOML_VALUES, "terms", source, USE_BINARY)
    text, scale = " ".join(text.replace("−", "-").replace("⊗", "").split()), 1.0
    text = re.sub(r" ?([-+*/()]) ?", r"\1", text)
    if scaled := _SCALED.fullmatch(text):
        text, scale = scaled["sum"], _coefficient(scaled, source)
    coefficients: dict[str, float] = defaultdict(float)
    for summand in filter(None, _SUMMAND.findall(text)):
        if not (term := _TERM.fullmatch(summand)) or summand.strip("+-*") == "":
            raise _not_a_term(summand, source)
        coefficients[term["word"] or "I"] += scale * _coefficient(term, source)
    if not coefficients:
        raise InputError(f"{source} is empty")
    identity = coefficients.pop("I", 0.0)
    coefficients["I" * _qubits(coefficients or {"I": 0}, source)] += identity
    return _combination(coefficients)


def state_from_means(means: Mapping[str, float], source: str) -> Array:
    """The matrix ρ with Tr ρP = means[P]. Every word but the identity must be given."""
    qubits = _qubits(means, source)
    means = {"I" * qubits: 1.0, **means}
    if missing := 4**qubits - len(means):
        words = map("".join, product("IXYZ", repeat=qubits))
        first = next(word for word in words if word not in means)
        raise InputError(
            f"{source} lacks {missing} of the {4**qubits - 1} Pauli means, {first} first, "
            "so it does not fix a state; write 0 where a mean is zero"
        )
    word = max(means, key=lambda word: abs(means[word]))
    # Calibrated estimates stray a little past 1; counts and percentages go far past it.
    if abs(means[word]) > 2:
        raise InputError(f"{source}: the mean of {word} is {means[word]:g}, far outside [-1, 1]")
    return _combination(means) / 2**qubits


def check_qubits(qubits: int, source: object) -> None:
    check_size(qubits, MAX_QUBITS, "qubits", source, f"a Pauli word has {qubits:,} letters")


def _qubits(words: Mapping[str, float], source: str) -> int:
    shortest, longest = min(words, key=len), max(words, key=len)
    check_qubits(len(longest), source)
    if len(shortest) != len(longest):
        raise InputError(
            f"{source}: the Pauli words {shortest} and {longest} differ in length; "
            "write I for each idle qubit"
        )
    return len(longest)


def _combination(coefficients: Mapping[str, float]) -> Array:
    """Σ c·P, expanded one qubit at a time, so that the cost does not grow with the terms."""
    qubits = len(next(iter(coefficients)))
    tensor = np.zeros(4**qubits)
    tensor[[int(word.translate(_BASE_FOUR), 4) for word in coefficients]] = [*coefficients.values()]
    tensor = tensor.reshape([4] * qubits)
    with np.errstate(over="ignore", invalid="ignore"):  # the caller refuses what is not finite
        for _ in range(qubits):
            tensor = np.tensordot(tensor, PAULIS, axes=(0, 0))
    rows_then_columns = [*range(0, 2 * qubits, 2), *range(1, 2 * qubits, 2)]
    return tensor.transpose(rows_then_columns).reshape(2**qubits, 2**qubits)


def _coefficient(term: re.Match[str], source: str) -> float:
    factor = term["factor"].rstrip("* ")
    # As a product, a factor may stand in brackets, which a lone number may not.
    value = parse_number(f"{factor}*1" if factor.strip("+-") else f"{factor}1")
    divisor = parse_number((term["divisor"] or "/1")[1:])
    if value is None or not divisor or value.imag or divisor.imag:
        raise _not_a_term(term[0], source)
    return value.real / divisor.real


def _not_a_term(text: str, source: str) -> InputError:
    return InputError(
        f"{source}: cannot read {text[:60]!r} as a real number times a Pauli word; write a sum "
        'such as "0.5*II + XZ", with a capital I, X, Y or Z for every qubit'
    )
