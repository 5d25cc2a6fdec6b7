import json

import numpy as np
import pytest
import qutip
from pytest import approx

import quantumkinf as qk
from quantumkinf.base.results import supported_digits
from tests.problems import I2, RUNNING, RUNNING_K_INF, Y


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_json_is_valid_with_infinite_and_undefined_values():
    data = strict(qk.k_inf((I2 + 0.9 * Y) / 2, RUNNING[1], [0.95, 2]).to_json())
    assert data["value"] == [approx(RUNNING_K_INF), "inf"]
    assert data["witness"]["im"][0][1][0] == approx(19 * np.log(19) / 400)
    assert data["witness"]["re"][1][0][0] is None


@pytest.mark.parametrize("solve", [qk.k_inf, qk.d_inf, qk.verify_collapse])
def test_a_result_converts(solve):
    found = solve(*RUNNING[:2], [0.6, 0.95])
    assert found.to_table()["lower"].tolist() == strict(found.to_json())["lower"]
    assert found.to_qutip()[1].full() == approx(found.witness[1])
    assert f"{found.lower[1]:.13g}" in repr(found)


def test_a_measurement_converts_to_qutip():
    effects = qk.measured_relative_entropy(RUNNING[0], np.diag([0.7, 0.3])).to_qutip()
    assert sum(effects).full() == approx(I2)


def test_a_long_table_is_cut_on_screen_only():
    found = qk.k_inf(*RUNNING[:2], np.linspace(0, 1, 50))
    assert "30 more" in repr(found)
    assert len(found.to_table()) == 50


def test_names_stay_text():
    found = qk.regret_constants({"<b>$x$": RUNNING[0], "\x1b[2J": [0.8, 0.6]}, RUNNING[1])
    assert "&lt;b&gt;$x$" in found._repr_html_()
    assert "\x1b" not in repr(found)
    assert found.to_table()["name"].tolist() == ["<b>$x$", "\x1b[2J"]


def test_a_bracket_formats_as_its_value():
    assert f"{qk.k_inf(*RUNNING):.4f}" == "0.8304"


@pytest.mark.parametrize("solve", [qk.k_inf, qk.d_inf, qk.verify_collapse])
def test_qutip_gets_its_dims_back(solve):
    ket = qutip.basis([2, 3], [0, 1])
    assert solve(ket, np.diag(np.arange(6)), 3).to_qutip().dims == ket.proj().dims


@pytest.mark.parametrize(
    ("bracket", "text"),
    [
        ((1 / 3, 1 / 3, 1 / 3), "0.3333333333333"),
        ((1 / 3, 0.33331, 0.33335), "0.3333"),
        ((1234.5, 1200, 1290), "1.2e+03"),
        ((5.0, 1.239, 1e4), "[1.23, 1e+04]"),
        ((np.inf, 0.5, np.inf), "[0.5, inf]"),
        ((np.inf, np.inf, np.inf), "inf"),
    ],
)
def test_supported_digits(bracket, text):
    assert supported_digits(*bracket) == text
