"""Pauli words, sums and means. The leftmost letter of a word is the first tensor factor."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np

from quantumkinf.base.errors import InputError, LimitError
from quantumkinf.base.limits import MAX_SOLVER_DIMENSION
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.numbers import parse_number

PAULIS = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
#: The most qubits for which a dense matrix is built. The terms of a sum may have more.
MAX_QUBITS = MAX_SOLVER_DIMENSION.bit_length() - 1
MAX_TERMS = 2**17 + 2**10
#: Calibrated estimates of a mean may exceed 1 slightly; counts and percentages exceed this too.
_LARGEST_MEAN = 2

_BASE_FOUR = str.maketrans("IXYZ", "0123")
# A whole sum in brackets, as in (I + Z)/2.
_SCALED = re.compile(
    r"(?P<factor>(?:[^IXYZ(]|\([^IXYZ()]*+\))*+)"
    r"\((?P<sum>(?:[^()]|\([^()]*+\))*+)\)(?P<divisor>/[^+-]+)?"
)
_SUMMAND = re.compile(r"[+-]*+(?:[\d.][eE][+-]|\([^()]*+\)|[^+-])*+")
_TERM = re.compile(r"(?P<factor>[^IXYZ]*+)(?P<word>[IXYZ]*+)(?P<divisor>/[^IXYZ]+)?")
# A word as OpenFermion writes it: [X0 Z1], or [] for the identity.
_NUMBERED_WORD = re.compile(r"\[((?: ?[IXYZ]\d{1,2})*+) ?\]")
_NUMBERED_LETTER = re.compile(r"([IXYZ])(\d+)")


@dataclass(frozen=True)
class PauliSum:
    """Σ c·P with real coefficients c, over words P of one length."""

    terms: dict[str, float]
    name: str  #: what an error calls it

    @property
    def qubits(self) -> int:
        return len(next(iter(self.terms)))

    def matrix(self) -> Array:
        """The dense matrix `(2ⁿ, 2ⁿ)`."""
        check_qubits(self.qubits, self.name)
        return pauli_matrix(self.terms)


def parse_pauli_sum(text: str, name: str) -> PauliSum:
    """The terms of a sum such as "0.5*II + XZ - 1/4 YY" or "0.5 [] + [X0 Z1]".

    A lone I or number is a multiple of the identity. No matrix is built.
    """
    if text.count("+") + text.count("-") > MAX_TERMS:
        raise LimitError(f"{name} is past the limit of {MAX_TERMS:,} terms; give it as a matrix")
    text, scale = " ".join(text.replace("−", "-").replace("⊗", "").split()), 1.0
    text = re.sub(r" ?([-+*/()]) ?", r"\1", _with_full_words(text, name))
    if scaled := _SCALED.fullmatch(text):
        text, scale = scaled["sum"], _coefficient(scaled, name)
    coefficients: dict[str, float] = defaultdict(float)
    for summand in filter(None, _SUMMAND.findall(text)):
        if not (term := _TERM.fullmatch(summand)) or summand.strip("+-*") == "":
            raise _not_a_term(summand, name)
        coefficients[term["word"] or "I"] += scale * _coefficient(term, name)
    if not coefficients:
        raise InputError(f"{name} is empty")
    if (identity := coefficients.pop("I", None)) is not None:
        coefficients["I" * _word_length(coefficients or ["I"], name)] += identity
    _word_length(coefficients, name)
    return PauliSum(dict(coefficients), name)


def pauli_sum(text: str, name: str) -> Array:
    """The dense matrix of a sum that `parse_pauli_sum` reads."""
    return parse_pauli_sum(text, name).matrix()


def checked_means(means: Mapping[str, float], name: str) -> dict[str, float]:
    """Check the means of some Pauli words, and add that of the identity if it is missing."""
    qubits = _word_length(means, name)
    check_qubits(qubits, name)
    word = max(means, key=lambda word: abs(means[word]))
    if abs(means[word]) > _LARGEST_MEAN:
        raise InputError(f"{name}: the mean of {word} is {means[word]:g}, far outside [-1, 1]")
    return {"I" * qubits: 1.0, **means}


def missing_means(means: Mapping[str, float]) -> str:
    """Say which words `checked_means` lacks, as in "lacks 1 of the 3 Pauli means, Y first"."""
    qubits = len(next(iter(means)))
    if len(means) == 4**qubits:
        return ""
    words = map("".join, product("IXYZ", repeat=qubits))
    first = next(word for word in words if word not in means)
    return f"lacks {4**qubits - len(means)} of the {4**qubits - 1} Pauli means, {first} first"


def state_from_means(means: Mapping[str, float], name: str) -> Array:
    """The matrix ρ with Tr ρP = means[P]. Every word but the identity must be given."""
    means = checked_means(means, name)
    if missing := missing_means(means):
        raise InputError(f"{name} {missing}, so it does not fix a state")
    matrix = pauli_matrix(means)
    return matrix / len(matrix)


def pauli_matrix(terms: Mapping[str, float]) -> Array:
    """Σ c·P, expanded one qubit at a time, so that the cost does not grow with the terms."""
    qubits = len(next(iter(terms)))
    tensor = np.zeros(4**qubits)
    tensor[[word_index(word) for word in terms]] = [*terms.values()]
    tensor = tensor.reshape([4] * qubits)
    with np.errstate(over="ignore", invalid="ignore"):  # the caller refuses what is not finite
        for _ in range(qubits):
            tensor = np.tensordot(tensor, PAULIS, axes=(0, 0))
    rows_then_columns = [*range(0, 2 * qubits, 2), *range(1, 2 * qubits, 2)]
    return tensor.transpose(rows_then_columns).reshape(2**qubits, 2**qubits)


def pauli_coefficients(matrix: Array) -> Array:
    """The c in `matrix` = Σ c·P, for a Hermitian matrix: `(4ⁿ,)`, in the order of `word_index`."""
    qubits = len(matrix).bit_length() - 1
    tensor = matrix.reshape([2] * 2 * qubits)
    for remaining in range(qubits, 0, -1):
        tensor = np.tensordot(tensor, PAULIS, axes=([0, remaining], [2, 1]))
    return tensor.real.ravel() / len(matrix)


def word_index(word: str) -> int:
    """The place of a word among those of its length, in alphabetical order."""
    return int(word.translate(_BASE_FOUR), 4)


def word_at(index: int, qubits: int) -> str:
    """The inverse of `word_index`."""
    return "".join("IXYZ"[digit] for digit in np.unravel_index(index, [4] * qubits))


def check_qubits(qubits: int, name: object) -> None:
    if qubits > MAX_QUBITS:
        raise LimitError(
            f"{name} is past the limit of {MAX_QUBITS} qubits; a Pauli word has {qubits:,} letters"
        )


def _with_full_words(text: str, name: str) -> str:
    """Replace each [X0 Z2] by XIZ. The qubits run from 0 to the highest that the sum names."""
    numbered = " ".join(_NUMBERED_WORD.findall(text))
    qubits = 1 + max((int(qubit) for _, qubit in _NUMBERED_LETTER.findall(numbered)), default=0)

    def full_word(word: re.Match[str]) -> str:
        factors = _NUMBERED_LETTER.findall(word[1])
        letters = {int(qubit): letter for letter, qubit in factors}
        if len(letters) < len(factors):
            raise InputError(f"{name}: {word[0]} names a qubit twice")
        return " " + "".join(letters.get(qubit, "I") for qubit in range(qubits))

    return _NUMBERED_WORD.sub(full_word, text).strip()


def _word_length(words: Collection[str], name: str) -> int:
    shortest, longest = min(words, key=len), max(words, key=len)
    if len(shortest) != len(longest):
        raise InputError(
            f"{name}: the Pauli words {shortest[:60]} and {longest[:60]} differ in length; "
            "write I for each idle qubit"
        )
    return len(longest)


def _coefficient(term: re.Match[str], name: str) -> float:
    factor = term["factor"].rstrip("* ")
    # As a product, a factor may stand in brackets, which a lone number may not.
    value = parse_number(f"{factor}*1" if factor.strip("+-") else f"{factor}1")
    divisor = parse_number((term["divisor"] or "/1")[1:])
    if value is None or not divisor or value.imag or divisor.imag:
        raise _not_a_term(term[0], name)
    return value.real / divisor.real


def _not_a_term(text: str, name: str) -> InputError:
    return InputError(
        f"{name}: cannot read {text[:60]!r} as a real number times a Pauli word; write a sum "
        'such as "0.5*II + XZ", with a capital I, X, Y or Z for every qubit'
    )
