"""Every hard case, against its 25 digits."""

import json
from fractions import Fraction
from math import inf
from pathlib import Path

import numpy as np
import pytest

from quantumkinf import certify

CASES = json.loads((Path(__file__).parents[1] / "hard-cases.json").read_text())


def matrix(parts):
    return np.array(parts["re"]) + 1j * np.array(parts.get("im", 0))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_enclosed_to_within_atol(case):
    arguments = [matrix(case[key]) for key in ("rho", "sigma", "effect") if key in case]
    threshold = [case["threshold"]] if "threshold" in case else []
    found = getattr(certify, case["quantity"])(*arguments, *threshold)
    assert found.notes == ()
    if case["value"] == "inf":
        assert found.lower == found.upper == inf
    else:
        assert found.lower <= Fraction(case["value"]) <= found.upper
        assert found.upper - found.lower <= case["atol"]
