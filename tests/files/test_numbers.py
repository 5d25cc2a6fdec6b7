import pytest

from quantumkinf.base.numbers import parse_number


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("(0.0e+00-4.5e-01j)", -0.45j),
        ("(0.0e+00+-4.5e-01j)", -0.45j),
        ("0-0.45i", -0.45j),
        ("0. - 0.45*I", -0.45j),
        ("0.1 - 0.45im", 0.1 - 0.45j),
        ("5.*^-1", 0.5),
        ("0.5`16. + 1.`16.*^-2*I", 0.5 + 0.01j),
        ("(-9*I)/20", -0.45j),
        ("1/2 - I/4", 0.5 - 0.25j),
        ("1/2*I", 0.5j),
        ("-0,45i", -0.45j),
        ("−0.5", -0.5),
        ("5.0D-01", 0.5),
        ("4,5E-01", 0.45),
        ("0.1+i0.2", 0.1 + 0.2j),
        ("0.1 + 0.2 i", 0.1 + 0.2j),
        ("-i", -1j),
        ("(1+i)/2", 0.5 + 0.5j),
        ("1/sqrt(2)", 0.5**0.5),
        ("I/Sqrt[2]", 0.5**0.5 * 1j),
        ("1/√2", 0.5**0.5),
    ],
)
def test_spellings(text, value):
    assert parse_number(text) == pytest.approx(value, abs=2e-16)


@pytest.mark.parametrize(
    "text",
    [
        *["", "nan", "inf", "1e999", "1/0", "1 2", "1_0", "1,000.5", "0.5.1", "50%", "True"],
        *["2024-1-2", "1/2/24", "2-Jan", "1/2j", "(0.5,0.1,0)", "9**9**9", "__import__('os')"],
        *["(0,5)", "(0.5,0)", "(0.5"],
    ],
)
def test_what_is_not_one_clear_number(text):
    assert parse_number(text) is None
