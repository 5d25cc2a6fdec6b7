import json

import numpy as np
import pytest

import quantumkinf as qk
from quantumkinf.files import write_instance
from tests.blocks.plain import K_INF, RHO

QUICK = "--starts=1", "--up-to=2"


def test_the_built_in_instance_with_its_files(run, tmp_path):
    result = run("search", "--starts=2", "--json", "--out", tmp_path / "new").json
    chain = (
        result["k_inf"],
        result["max_min"]["value"],
        result["envelope"]["value"],
        result["d_inf"],
    )
    assert chain == pytest.approx((K_INF, K_INF, 0.871754045, 1.117330055), abs=1e-7)
    restricted = result["restricted"]
    assert restricted["half_space"]["value"] < result["orbit_average"] < K_INF < restricted["value"]
    assert (result["arm"], result["envelopes"][-1]["copies"]) == ("coherent", 8)
    assert json.loads((tmp_path / "new/search.json").read_text())["restricted"] == restricted
    for name in "measurement.png", "envelope.png":
        assert (tmp_path / "new" / name).read_bytes().startswith(b"\x89PNG")


def test_the_text_of_a_slice(run):
    status, out, _ = run("search", "--fixed", "-2*Y = 0", *QUICK)
    assert status == 0
    for text in "K_inf <= V_2 <= K^(2) <= D_inf", "0.87175404", "the slice -2*Y = 0", "0.8663":
        assert text in out


def test_an_arm_as_the_alternative(run):
    result = run("search", "--alternative", "best", "--json", *QUICK).json
    best = np.diag([0.95, 0.05])
    exact = qk.measured_relative_entropy(np.kron(RHO, RHO), np.kron(best, best)).value / 2
    assert result["restricted"]["value"] == pytest.approx(exact, abs=1e-8)


def test_the_costliest_arm_of_a_file_is_the_default(run, tmp_path):
    arms = {"best": np.diag([0, 0.4, 0.6]), "far": [0.8, 0.6, 0], "near": [0.36, 0.48, 0.8j]}
    effect = np.diag([-1.0, 0, 1])
    path = write_instance(tmp_path / "i.toml", arms, effect)
    result = run("search", path, "--copies=1", "--starts=1", "--json").json
    assert (result["arm"], result["restricted"]) == ("near", None)
    assert result["max_min"]["value"] == pytest.approx(qk.k_inf(arms["near"], effect, 0.6).value)


@pytest.mark.parametrize(("threshold", "value"), [(-1, 0), (1, "inf"), (2, "inf")])
def test_thresholds_that_need_no_search(run, tmp_path, threshold, value):
    options = "search", "--threshold", threshold, "--out", tmp_path, *QUICK
    result = run(*options, "--json").json
    assert result["max_min"]["value"] == result["envelope"]["value"] == value
    assert run(*options).out.endswith("search.json\n")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--copies=6"], "the limit for a search is 36"),
        (["--up-to=49"], "the limit is 48"),
        (["--outcomes=1000"], "the limit is 177"),
        (["--fixed=Y"], "an observable and its mean"),
        (["--fixed=X=0.9"], "the slice is empty"),
        (["--fixed=Y=0", "--alternative=best"], "not both"),
        (["--arm=coherant"], "did you mean 'coherent'"),
    ],
)
def test_bad_options(run, options, message):
    status, out, err = run("search", *options)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert message in err


def test_a_saved_search_is_replaced_only_by_the_same_one(run, tmp_path):
    search = "search", *QUICK, "--threshold=0.2", "--out", tmp_path
    assert run(*search).status == run(*search, "--workers=1").status == 0
    saved = (tmp_path / "search.json").read_text()
    for change in "--copies=1", "--seed=1", "--effect=0.6*I + 0.4*Z":
        assert "would be lost" in run(*search, change).err
    assert (tmp_path / "search.json").read_text() == saved


@pytest.mark.parametrize("option", ["--copies", "--outcomes", "--up-to", "--starts", "--seed"])
def test_a_count_is_not_rounded(run, option):
    assert "not a whole number" in run("search", option, "2.5").err
