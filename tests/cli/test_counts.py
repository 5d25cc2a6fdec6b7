"""The commands on files of counts."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from quantumkinf.base.linear_algebra import random_state
from tests.counts import plain

EXAMPLES = Path(__file__).parents[2] / "examples" / "counts"
FILES = [EXAMPLES / name for name in ("alice.json", "bob.csv", "carol.csv")]
BELL = "--effect", "(II + XX - YY + ZZ)/4"


def write(path, table):
    path.write_text(json.dumps({name: row.tolist() for name, row in table.items()}))
    return path


def test_intervals_hold_the_fidelities_that_were_simulated(run):
    # From the kets and noise in examples/counts/simulate.py.
    fidelities = 0.97, 0.97 * np.cos(0.25) ** 2 + 0.0075, 0.94 * 0.9 + 0.015
    found = run("constants", *BELL, *FILES, "--json").json
    assert set(run("constants", "--json").json) <= set(found)
    for arm, fidelity in zip(found["arms"], fidelities, strict=True):
        low, high = arm["mean_interval"]
        assert low < fidelity < high < low + 0.04
    low, high = found["single_copy_interval"]
    assert low < found["single_copy"] < high


def test_the_command_does_not_load_the_compiler():
    code = (
        "import sys; from quantumkinf_cli.app import main; "
        "status = main(sys.argv[1:]); sys.exit(status or 'numba' in sys.modules)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, "constants", *BELL, *FILES], capture_output=True
    )
    assert done.returncode == 0
    assert b"not calibration" in done.stdout


def test_the_table_and_the_figures(run, tmp_path):
    assert run("constants", *BELL, *FILES[:2], "--out", tmp_path, "--format", "svg").status == 0
    names = {"means.svg", "constants.svg", "state-0-alice.svg", "state-1-bob.svg", "constants.csv"}
    assert {path.name for path in tmp_path.glob("[!.]*")} == names
    with (tmp_path / "constants.csv").open() as file:
        _, bob = csv.DictReader(file)
    assert float(bob["k_inf_low"]) < float(bob["k_inf"]) < float(bob["k_inf_high"])


def test_reversed_bits(run, tmp_path):
    rho = random_state(np.random.default_rng(0), 4, 1)
    table = {name: row[[0, 2, 1, 3]].round() for name, row in plain.table(rho, 1e4).items()}
    arguments = "constants", "--effect", "ZI", write(tmp_path / "a.json", table), "--json"
    status, _, err = run(*arguments)
    assert (status, "--reverse-bits" in err) == (1, True)
    mean = np.diag(rho).real @ [1, 1, -1, -1]
    assert run(*arguments, "--reverse-bits").json["best_mean"] == pytest.approx(mean, abs=1e-3)


def test_drift_is_reported_beside_the_intervals(run, tmp_path):
    table = plain.table(plain.BELL, 1000) | {"ZX": np.array([400, 400, 100, 100])}
    status, out, _ = run("constants", *BELL, write(tmp_path / "a.json", table))
    assert (status, "For a, shot noise does not explain the counts" in out) == (0, True)


def test_minimise_prefers_the_lower_mean_and_keeps_its_sign(run, tmp_path):
    paths = [write(tmp_path / f"{n}.json", {"Z": np.array([n, 1000 - n])}) for n in (100, 400)]
    lowest = run("constants", "--effect", "Z", *paths, "--minimise", "--json").json
    highest = run("constants", "--effect", "-Z", *paths, "--json").json
    assert lowest["best_mean"] == pytest.approx(-0.8)
    assert lowest["arms"][0]["mean_interval"] == [
        -x for x in highest["arms"][0]["mean_interval"][::-1]
    ]
    assert lowest["single_copy"] == highest["single_copy"]
    exact = run("constants", "--minimise", "--json").json
    assert [arm["mean"] for arm in exact["arms"]] == pytest.approx([0.5, 0.95])
    assert [arm["gap"] for arm in exact["arms"]] == pytest.approx([0, 0.45])
    check = run("verify", "--minimise", "--threshold", "0.5", "--arm", "best", "--json").json
    assert check["threshold"] == -0.5


def test_menus_by_name_and_from_a_file(run, tmp_path):
    spectral = run("constants", "--json").json["single_copy"]
    np.save(path := tmp_path / "menu.npy", [plain.effects("X"), plain.effects("Z")])
    for menu in "pauli", "X,Z", path:
        found = run("constants", "--menu", menu, "--json").json["menu"]
        assert found["constant"] == pytest.approx(spectral, rel=1e-6)
    assert "none helps" in run("constants", "--menu", "Y").out


def test_other_commands_use_the_fit_and_say_so(run):
    short = "--horizon", "100", "--runs", "2"
    for command in ["verify"], ["simulate", *short], ["analyze", *short]:
        status, out, _ = run(*command, *BELL, *FILES[:2])
        assert (status, "bob: the state is the maximum-likelihood fit" in out) == (0, True)
    assert "95% interval" in out
