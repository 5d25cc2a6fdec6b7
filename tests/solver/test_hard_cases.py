"""Values proved to 25 digits by two-sided bounds in 140-digit arithmetic."""

import pytest

import quantumkinf as qk
from tests.problems import HARD_CASES, assert_in_half_space


@pytest.mark.parametrize("case", HARD_CASES, ids=lambda case: case["name"])
def test_hard_case(case):
    arguments = [case[key] for key in ("rho", "sigma", "effect", "threshold") if key in case]
    found = getattr(qk, case["quantity"])(*arguments)
    value, atol = float(case["value"]), case["atol"]
    assert float(found) == pytest.approx(value, rel=0, abs=atol)
    if case["quantity"] != "relative_entropy":
        assert found.lower - atol <= value <= found.upper + atol
    if "effect" in case and value < float("inf"):
        assert_in_half_space(found.witness, case["effect"], case["threshold"])
