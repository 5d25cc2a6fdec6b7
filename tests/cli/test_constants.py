import csv
from math import log
from pathlib import Path

import numpy as np
import pytest

from quantumkinf.files import write_instance
from tests.files.test_text_files import SAVED_FORMS

K_INF, D_INF = log(100 / 19) / 2, 1.117330054762
EXAMPLES = Path(__file__).parents[2] / "examples"
UP, BEST = np.diag([1.0, 0.0]), np.diag([0.95, 0.05])


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("files", [[], [EXAMPLES / "qubit.toml"]])
def test_the_built_in_instance(run, files):
    result = run("constants", "--json", *files).json
    assert result["single_copy"] == pytest.approx(0.45 / K_INF, rel=1e-14)
    assert result["memory_floor"] == pytest.approx(0.45 / D_INF, rel=1e-11)
    rows = [
        [arm[key] for key in ("name", "mean", "gap", "k_inf", "d_inf")] for arm in result["arms"]
    ]
    assert rows[0] == pytest.approx(["coherent", 0.5, 0.45, K_INF, D_INF])
    assert rows[1] == pytest.approx(["best", 0.95, 0, 0, 0])


def test_the_table(run):
    status, out, err = run("constants")
    assert (status, err) == (0, "")
    row = next(line for line in out.splitlines() if line.startswith("coherent")).split()
    assert row[1:] == ["0.5", "0.45", "0.8303656034", "1.117330055", "0.7431694868", "no"]
    assert f"{0.45 / K_INF:.12g}" in out


@pytest.mark.parametrize("form", ["savetxt", "MATLAB", "Mathematica", "European, untidy"])
def test_saved_files_with_no_instance_file(run, form):
    Path("a.csv").write_bytes(SAVED_FORMS[form].encode())
    Path("F.csv").write_text("1,0\n0,0\n")
    np.save("b.npy", BEST)
    arm = run("constants", "--effect", "F.csv", "a.csv", "b.npy", "--json").json["arms"][0]
    assert (arm["name"], arm["k_inf"], arm["d_inf"]) == pytest.approx(("a", K_INF, D_INF))


def test_a_pauli_sum_may_start_with_a_minus_and_stand_between_files(run):
    np.save("[a].npy", BEST)
    np.save("b.npy", np.eye(2) / 2)
    result = run("constants", "[a].npy", "--effect", "-Z", "b.npy", "--json").json
    assert [arm["mean"] for arm in result["arms"]] == pytest.approx([-0.9, 0])


def test_infinite_values_are_valid_json(run):
    result = run("constants", write_instance("i.toml", [UP, BEST], UP), "--json").json
    assert (result["arms"][1]["k_inf"], result["arms"][1]["ratio"]) == ("inf", None)
    assert result["single_copy"] == 0


def test_changes_to_the_states_are_reported(run):
    bell = EXAMPLES / "lab" / "bell.toml"
    status, out, err = run("constants", bell)
    assert (status, out) == (1, "")
    assert "eigenvalue -0.0113018; --repair" in err
    out = run("constants", bell, "--repair").out
    assert "rounded: renormalised, as its trace was 0.9999" in out
    assert "raw: repaired" in out
    changes = run("constants", bell, "--repair", "--json").json["adjustments"]
    assert [change["kind"] for change in changes] == ["renormalised", "repaired"]
    assert f"moved by {changes[1]['distance']:.6g}" in out


def test_many_renormalisations_take_one_line_and_hide_no_repair(run):
    np.save("lab.npy", [*[BEST * 0.9999] * 30, BEST * 0.9995, np.diag([1.01, -0.01])])
    first, second, blank, *_ = run("constants", "lab.npy", "--effect=X", "--repair").out.split("\n")
    assert "31 states were renormalised; the largest change was to lab[30]" in first
    assert (second[:23], blank) == ("note: lab[31]: repaired", "")


def test_certified_digits(run):
    proved = run("constants", "--certify", "--json").json["certified"]["single_copy"]
    assert proved["lower"] - 1e-15 <= 0.45 / K_INF <= proved["upper"] + 1e-15
    out = run("constants", "--certify").out
    assert proved["digits"] in out
    assert proved["interval"] in out


def test_names_stay_text_in_the_table_the_csv_and_file_names(run):
    names = ["=1+1", "../[red]$\\x$\x1b[2J"]
    path = write_instance("i.json", dict(zip(names, [BEST, np.eye(2) / 2], strict=True)), UP)
    out = run("constants", path, "--out", "results", "--format", "svg").out
    assert "../[red]$\\x$\\x1b[2J" in out
    assert sorted(path.name for path in Path("results").iterdir()) == [
        "constants.csv",
        "qubit-1-red-x-2J.svg",
        "thresholds-1-red-x-2J.svg",
    ]
    rows = list(csv.DictReader(Path("results/constants.csv").read_text().splitlines()))
    assert [row["name"] for row in rows] == ["'=1+1", names[1]]
    assert float(rows[1]["k_inf"]) == pytest.approx(K_INF, rel=1e-14)


def test_saved_constants_are_replaced_only_by_the_same_ones(run, tmp_path):
    tied = "constants", "--out", tmp_path / "out", "--effect"
    assert run(*tied, "Y").status == run(*tied, "Y").status == 0
    saved = (tmp_path / "out/constants.csv").read_text()
    assert "would be lost" in run(*tied, "Z").err
    assert [path.read_text() for path in (tmp_path / "out").iterdir()] == [saved]
