from itertools import product

import numpy as np
import pytest

from quantumkinf.base.errors import InputError, LimitError
from quantumkinf.base.pauli import parse_pauli_sum, pauli_coefficients, word_at, word_index
from tests.files.samples import random_state, word_matrix


def test_terms_need_no_matrix():
    terms = parse_pauli_sum(f"0.5 - 2*{'XZ' * 20}", "effect")
    assert (terms.qubits, terms.terms) == (40, {"I" * 40: 0.5, "XZ" * 20: -2})
    with pytest.raises(LimitError, match="10 qubits"):
        terms.matrix()


def test_numbered_qubits_count_from_zero_at_the_left():
    terms = parse_pauli_sum("(0.5+0j) [] + 0.25 [Z2 X0] - [Y1] + 0 [I3]", "effect").terms
    assert terms == {"IIII": 0.5, "XIZI": 0.25, "IYII": -1}
    with pytest.raises(InputError, match="names a qubit twice"):
        parse_pauli_sum("[X0 Z0]", "effect")


def test_coefficients_are_traces():
    state = random_state(np.random.default_rng(0), 8)
    words = list(map("".join, product("IXYZ", repeat=3)))
    expected = [np.trace(state @ word_matrix(word)).real / 8 for word in words]
    assert pauli_coefficients(state) == pytest.approx(expected, abs=1e-15)
    assert [word_at(word_index(word), 3) for word in words] == words
