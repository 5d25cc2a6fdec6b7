import os
from pathlib import Path

import numpy as np
import pytest

from quantumkinf.base.errors import InputError
from quantumkinf.files import load_instance, read_observable, read_states

from .samples import RHO, assert_same, only_state, word_matrix


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("0.5*I + 0.5*Z", {"I": 0.5, "Z": 0.5}),
        ("XII + IXX - IYY + IZZ", {"XII": 1, "IXX": 1, "IYY": -1, "IZZ": 1}),
        ("-Z", {"Z": -1}),
        ("(I + 0.9X)/2", {"I": 0.5, "X": 0.45}),
        ("-1/4 * (II + XY)", {"II": -0.25, "XY": -0.25}),
        ("(X + Z)/sqrt(2)", {"X": 0.5**0.5, "Z": 0.5**0.5}),
        ("1e-1 XZ + -2.5E+0*ZX + XZ/2", {"XZ": 0.6, "ZX": -2.5}),
        ("0.5 + 0.5*ZZ − I", {"II": -0.5, "ZZ": 0.5}),
        ("(0.5+0j)*X⊗Y + (1/4)*ZZ", {"XY": 0.5, "ZZ": 0.25}),
        ("[X0 Z1] - [Y1]", {"XZ": 1, "IY": -1}),
        ("1.XX", {"XX": 1}),
    ],
)
def test_sums(text, terms):
    expected = sum(factor * word_matrix(word) for word, factor in terms.items())
    assert_same(read_observable(text), expected)


@pytest.mark.parametrize(
    "text",
    [
        *["", "Z +", "X Z", "X*Z", "Z0", "z", "0.5j*Y", "X + ZZ", "(X)+(Z)", "X + Z/0"],
        *["(X + Z", "2 3 Z", "1 + (X + Z)", "1 - (X + Z)/2", "(X + Z)/2 + Y", "0.5 * -Z*"],
    ],
)
def test_unclear_sums_are_refused(text):
    with pytest.raises(InputError, match="effect"):
        read_observable(text)


@pytest.mark.parametrize(
    "text",
    [
        "X,0\nY,0.9\nZ,0\n",
        "Tomography;\nPauli;Mittelwert\nI;1\nz;0\ny;0,9\nx;0\n",
        "std_err,observable,Expectation value\n0.1,<X>,0\n0.1,<Y>,0.9\n0.1,<Z>,0\n",
        ",word,estimate\n0,X,0\n1,Y,0.9\n2,Z,0\n",
        "word,mean,error\n,-,-\nX,0,0.1\nY,0.9,0.1\nZ,0,0.1\n",
        "X3 0\nY3 0.9\nZ3 0\n",
        "X,Y,Z\n0,0.9,0\n",
    ],
)
def test_tables_of_means(write, text):
    assert_same(only_state(write(text)), RHO)


def test_a_row_or_a_column_for_each_state(write):
    states = read_states(write("run,X,Y,Z\nfirst,0,0.9,0\nsecond,0,0,1\n"))
    assert list(states) == ["rho/first", "rho/second"]
    assert_same(list(states.values()), [RHO, np.diag([1, 0])])
    path = write("word,first,second\nX,0,0\nY,0.9,0\nZ,0,1\n")
    assert_same(only_state(f"{path}:second"), np.diag([1, 0]))
    with pytest.raises(InputError, match=r"which column .* first, second"):
        read_states(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("X,0.6\nZ,0.8\n", "lacks 1 of the 3 Pauli means, Y first"),
        ("X,0\nY,0\nZ,0\nX,1\n", "line 4: the Pauli word X appears twice"),
        ("X,0\nY,90\nZ,0\n", "the mean of Y is 90"),
        ("word,mean\nX,0\nY,0,9\nZ,0\n", "line 3: it has 3 cells"),
        ("word,mean,error\nX,0,.1\nY,,.1\nZ,0,.1\n", "line 3: column 2 is empty"),
        ("run,X,Y,Z\na,0,0,.1\nb,0,0,.2\nTotal,0,0,.3\n", "line 4: 'Total' looks like a summary"),
        ("X,0\nYY,0\nZ,0\n", "differ in length"),
    ],
)
def test_faulty_tables(write, text, message):
    with pytest.raises(InputError, match=message):
        read_states(write(text))


def test_a_table_of_means_is_no_observable(write):
    with pytest.raises(InputError, match="as a sum"):
        read_observable(write("X,0\nY,0\nZ,1\n"))


@pytest.mark.skipif("QUANTUMKINF_LAB_DATA" not in os.environ, reason="no laboratory data")
def test_rigetti_means_need_repair():
    path = Path(os.environ["QUANTUMKINF_LAB_DATA"], "rigetti-bell", "bell-state-tomography.csv")
    with pytest.raises(InputError, match=r"-0\.0202171; --repair"):
        load_instance(path, effect="ZZ")
    instance = load_instance(path, effect="(II + XX - YY + ZZ)/4", repair=True)
    (state,), (change,) = instance.arms.values(), instance.adjustments
    assert np.vdot(instance.effect, state).real == pytest.approx(0.9935, abs=5e-5)
    assert change.kept == "spectral law"
    # The table's X0 is -0.050 and its X1 is 0.005, so this fixes the order of the qubits.
    assert np.trace(state @ word_matrix("XI")).real < -0.02


def test_names_may_stand_in_any_column(write):
    states = read_states(write("X,Y,Z,Name\n0,0.9,0,first\n0,0,1,second\n"))
    assert list(states) == ["rho/first", "rho/second"]


def test_a_mistyped_first_word_is_not_taken_for_the_header(write):
    with pytest.raises(InputError, match="lacks 1 of the 3 Pauli means, X first"):
        read_states(write("word,mean,error\nXa,0,0.1\nY,0.9,0.1\nZ,0,0.1\n"))


@pytest.mark.parametrize("name", ["#2", "#b", "%5"])
def test_a_row_named_like_a_comment_does_not_vanish(write, name):
    table = "#shots,1,2,3\nname,X,Y,Z\na,0,0,1\n{},0,0.9,0\n"
    with pytest.raises(InputError, match=f"line 4: '{name}' may be a name"):
        read_states(write(table.format(name)))
    assert_same(read_states(write(table.format(f'"{name}"')))[f"rho/{name}"], RHO)
    assert len(read_states(write(table.format("# b")))) == 1


def test_a_file_does_not_shadow_a_pauli_word(write, monkeypatch):
    monkeypatch.chdir(write("1,0\n0,0\n", "Z").parent)
    with pytest.raises(InputError, match="both a Pauli word and a file"):
        read_observable("Z")
    assert (read_observable("1*Z")[1, 1], read_observable("./Z")[1, 1]) == (-1, 0)
