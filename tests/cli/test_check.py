import shlex
import subprocess
import sys

import numpy as np
import pytest

from proofs_check import CLAIMS
from quantumkinf.confusing_sets import k_inf

QUTRITS = """
effect = [[0, 0, 0], [0, 0.5, 0], [0, 0, 1]]

[arms]
spread = { ket = [0.6, 0.64, 0.48] }
best = [[0.1, 0, 0], [0, 0.2, 0], [0, 0, 0.7]]
"""


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def broken_witness(monkeypatch):
    """Right for qubits, so that only a drawn case can show it."""
    right = k_inf.log_differences
    monkeypatch.setattr(k_inf, "log_differences", lambda x: right(x) * (x.shape[-1] == 2))


@pytest.mark.slow
def test_the_table_has_a_row_for_each_claim_and_no_file_is_left(run, tmp_path):
    status, out, _ = run("check", "--claim", "variational,two-floors", "--budget", 0.05)
    header, _, *rows = out.splitlines()
    assert status == 0
    assert header.split() == ["claim", "evidence", "cases", "worst", "margin", "control", "verdict"]
    assert [row.split()[-2:] for row in rows[:4]] == [["caught", "passed"]] * 4
    assert "4 of 4 claims passed" in out
    assert list(tmp_path.iterdir()) == []


def test_json_gives_the_worst_comparison_and_the_control(run):
    report = run("check", "--claim", "two-floors", "--budget", 0, "--seed", 7, "--json").json
    (claim,) = report["claims"]
    assert (report["passed"], report["seed"], report["counterexamples"]) == (True, 7, {})
    assert claim["worst_margin"] == claim["worst"]["margin"] > 0
    assert claim["control_refutation"]["left"] == pytest.approx(1.117330054762)


def test_the_list_states_every_claim(run):
    assert [entry["name"] for entry in run("check", "--list", "--json").json["claims"]] == [*CLAIMS]
    out = run("check", "--list", "--claim", "two-floors").out
    assert "Corollary 4" in out
    assert "False variant: K_inf = D_inf for every arm." in out


def test_a_users_instance_and_threshold(run, tmp_path):
    (tmp_path / "own.toml").write_text(QUTRITS)
    arguments = "check", "own.toml", "--claim", "witness-on-boundary", "--json"
    assert run(*arguments).json["claims"][0]["cases"] == 1
    assert run(*arguments, "--threshold", 0.9).json["claims"][0]["cases"] == 2


@pytest.mark.usefixtures("broken_witness")
def test_a_failure_is_saved_and_replays(run, tmp_path, monkeypatch):
    status, out, err = run("check", "--claim", "saddle-measurements", "--out", "my cases")
    assert status == 1
    assert "saddle-measurements: FAILED" in err
    *_, reason, replay = out.splitlines()
    saved = (tmp_path / "my cases" / "saddle-measurements.toml").read_text()

    arguments = shlex.split(replay)[2:]
    again = run(*arguments, "--out", "my cases")
    assert again.status == 1
    assert reason in again.out
    assert (tmp_path / "my cases" / "saddle-measurements.toml").read_text() == saved
    assert (tmp_path / "my cases" / "saddle-measurements-2.toml").exists()

    monkeypatch.undo()
    monkeypatch.chdir(tmp_path)
    assert run(*arguments).status == 0


def test_a_failure_that_is_no_instance_is_printed(run, tmp_path, monkeypatch):
    monkeypatch.setattr("bandits.qdn.agents.paper.exp3_law", lambda s, *_: np.ones(len(s)))
    status, out, _ = run("check", "--claim", "exploration-floor")
    assert status == 1
    assert "Case: ((0.0, 50.0, 3.0), 1.0, 0.25)" in out
    assert list(tmp_path.iterdir()) == []


@pytest.mark.usefixtures("broken_witness")
def test_the_report_survives_a_folder_that_cannot_be_made(run, tmp_path):
    (tmp_path / "file").touch()
    status, out, err = run("check", "--claim", "saddle-measurements", "--out", "file/cases")
    assert status == 1
    assert "could not save" in err
    assert "Case: " in out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--claim", "two-flors"], "two-floors"),
        (["--budget", "-1"], "budget"),
        (["--seed", "1.5"], "whole number"),
        (["absent.toml"], "absent.toml"),
        (["two-floors"], "--claim two-floors"),
        (["--out", __file__], "must be a folder"),
    ],
)
def test_bad_input_gets_one_line(run, arguments, words):
    status, out, err = run("check", *arguments)
    assert status != 0
    assert (out, err.count("\n")) == ("", 1)
    assert words in err


def test_without_the_extra_help_works_and_the_command_says_what_to_install():
    script = (
        "import sys; sys.modules['hypothesis'] = None; from quantumkinf_cli.app import main;"
        "assert main(['check', '--help']) == 0; sys.exit(main(['check']))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 1
    assert "--budget" in done.stdout
    assert 'pip install ".[proofs]"' in done.stderr
