import numpy as np
import pytest

from quantumkinf.base.errors import InputError
from quantumkinf.files import read_observable, read_states

from .samples import PAULI, RHO, assert_same, only_state

SAVED_FORMS = {
    "savetxt": " (5.0e-01+0.0e+00j)  (0.0e+00-4.5e-01j)\n (0.0e+00+4.5e-01j)  (5.0e-01+0.0e+00j)\n",
    "old savetxt": " (5.0e-01+0.0e+00j)  (0.0e+00+-4.5e-01j)\n (0.0e+00+4.5e-01j)  (5.0e-01+0j)\n",
    "savetxt with a header": "# rho, run 3\n(0.5+0j), (0-0.45j)\n(0+0.45j), (0.5+0j)\n",
    "MATLAB": "0.5+0i,0-0.45i\n0+0.45i,0.5+0i\n",
    "MATLAB's display": "rho =\n\n  0.5000 + 0.0000i  0.0000 - 0.4500i\n  0 + 0.45i  0.5 + 0i\n",
    "Mathematica": '0.5,"0. - 0.45*I"\n"0. + 0.45*I",5.*^-1\n',
    "Julia": "0.5 + 0.0im\t0.0 - 0.45im\n0.0 + 0.45im\t0.5 + 0.0im\n",
    "European": "0,5;-0,45i\n0,45i;0,5\n",
    "European, untidy": "\ufeffDichtematrix, Lauf 3;\r\n;\r\n0,5;-0,45i\r\n\r\n0,45i;0,5\r\n;\r\n",
    "European, with tabs": "0,5\t-0,45i\r0,45i\t0,5",
    "European, quoted": '"0,5","-0,45i"\n"0,45i","0,5"\n',
    "sep line": "sep=;\n0,5;-0,45i\n0,45i;0,5\n",
    "pandas": ",0,1\n0,(0.5+0j),-0.45j\n1,0.45j,(0.5+0j)\n",
    "pandas without index": "0,1\n(0.5+0j),-0.45j\n0.45j,(0.5+0j)\n",
    "labels": "state,H,V\nH,0.5,-0.45j\nV,0.45j,0.5\n",
    "margins": "Run 3,,,,\n,,,,\n,,0.5,-0.45j,\n,,0.45j,0.5,\n",
    "remarks": "Run 3\nshots,1000\ndate,2024-01-05\n0.5,-0.45j\n0.45j,0.5\nsaved by Ada\n",
    "typed": "1/2  -0.45j  # first row\n0.45j  1/2",
    "Pauli sum": "(I + 0.9Y)/2\n",
    "Pauli sum on lines": "# run 3, night\n0.5 * I\n+ 0.9 * Y -\n  0.45 * Y  # corrected\n",
    "Python's list": "[[0.5, -0.45j],\n [0.45j, 0.5],\n]\n",
    "Mathematica's list": "{{1/Sqrt[4], -0.45*I}, {0.45*I, 1/Sqrt[4]}}",
    "Mathematica's text": "{0.5, 0. - 0.45*I}\n{0. + 0.45*I, 0.5}",
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_saved_forms_are_one_state(write, form):
    assert_same(only_state(write(SAVED_FORMS[form])), RHO)


@pytest.mark.parametrize(
    "text",
    [
        "0.6\n0.8i\n",
        "0.6,0.8i",
        "0,6\n0,8i\n",
        "psi\n3/5\n4*I/5\n",
        "[0.6, 0.8j]",
        "Re,Im\n0.6,0\n0,0.8\n",
        "level;real;imag\nH;0,6;0\nV;0;0,8\n",
    ],
)
def test_kets(write, text):
    assert_same(only_state(write(text)), [[0.36, -0.48j], [0.48j, 0.64]])


@pytest.mark.parametrize(
    "text",
    [
        "run 1\n0.5,-0.45j\n0.45j,0.5\n\nrun 2\n0.9,0\n0,0.1\n",
        "0.5,-0.45j,0.9,0\n0.45j,0.5,0,0.1\n",
    ],
)
def test_matrices_below_or_beside_one_another(write, text):
    states = read_states(write(text))
    assert list(states) == ["rho[0]", "rho[1]"]
    assert_same(list(states.values()), [RHO, np.diag([0.9, 0.1])])


@pytest.mark.parametrize(
    ("text", "matrix"),
    [
        ("1,0\n0,0\n", np.diag([1, 0])),
        ("0,0\n0,1\n", np.diag([0, 1])),
        ("0,1\n1,0\n", PAULI["X"]),
        ("0,-I\nI,0\n", PAULI["Y"]),
        ("Reward; run 3\n1,0\n0,0\n", np.diag([1, 0])),
        ("1,500;0\n0;0\n", np.diag([1.5, 0])),
        ("0.5*I + 0.5*Z\n", np.diag([1, 0])),
    ],
)
def test_observables_whose_entries_look_like_something_else(write, text, matrix):
    assert_same(read_observable(write(text)), matrix)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("no numbers here\n", "line 1: column 1 is 'no numbers here'"),
        ("0.5,O\n0,1\n", "line 1: column 2 is 'O'"),
        ("abc,0\n0,1\n", "line 1: column 1 is 'abc'"),
        ("N/A,N/A\n0,1\n", "line 1: column 1 is 'N/A'"),
        ("1,0\n#NAME?,0\n", "line 2: column 1 is '#NAME"),
        ("1,0\n0,nan\n", "line 2: column 2 is 'nan'"),
        ("1,0\n,0\n", "line 2: column 1 is empty"),
        (",0\n0,1\n", "line 1: column 1 is empty"),
        (",0,0\n0,1,0\n0,0,0\n", "line 1: column 1 is empty"),
        ("0.5,(0.45)\n(0.45),0.5\n", r"line 1: column 2 is '\(0.45\)'"),
        ("1,0\n0\n", "line 2: it has 1 cells, but line 1 has 2"),
        ("1,0\n0,0\nn/a,n/a\nn/a,n/a\n", "line 3"),
        ("0,5;0\n0;0.5\n", "one decimal mark"),
        ("1,000\t0\n0\t0\n", "decimals or thousands"),
        ("0.5,0.4\n0,0.5\n", "not Hermitian"),
        ("1,0,0\n0,0,0\n", r"shape \(2, 3\)"),
        ("1,0\n0,0\n0,0\n0,1\n", "ambiguous: it reads both as 2 kets of dimension 4 and as 2 mat"),
        ("450,0\n0,550\n", "trace 1000"),
        ("1,1\n", "norm 1.414"),
    ],
)
def test_faults_name_their_cause(write, text, message):
    with pytest.raises(InputError, match=message):
        read_states(write(text))


def test_other_encodings_say_how_to_save(tmp_path):
    (tmp_path / "rho.txt").write_text("1,0\n0,0", encoding="utf-16")
    with pytest.raises(InputError, match="save it as UTF-8"):
        read_states(tmp_path / "rho.txt")


def test_an_observable_may_be_typed_as_a_list():
    assert_same(read_observable("[[0, -1j], [1j, 0]]"), PAULI["Y"])
    with pytest.raises(InputError, match="effect: line 2: column 1 is 'x'"):
        read_observable("[[0, 1], [x, 0]]")


def test_the_imaginary_column_of_a_ket_may_come_first(write):
    state = only_state(write("im,re\n0,0.6\n0.8,0\n"))
    assert_same(state, np.array([[0.36, -0.48j], [0.48j, 0.64]]))
