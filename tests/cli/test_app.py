import re
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest

from quantumkinf import __version__
from quantumkinf_cli.app import COMMANDS

HEAVY = {"cvxpy", "flint", "h5py", "matplotlib", "numba", "pandas", "pydantic", "scipy", "xarray"}


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["constants", "absent.toml"], 1, "absent.toml: No such file"),
        (["constants", ".", "--effect", "Z"], 1, ".: Is a directory"),
        (["constants", "up.npy"], 1, "--effect"),
        (["constants", "--effect", "absent.csv"], 1, "absent.csv: No such file"),
        (["constants", "--effect", "ZZ"], 1, "the effect has dimension 4"),
        (["constants", "--out", "up.npy"], 1, "up.npy"),
        (["constants", "--jsn"], 2, "--json"),
        (["verify", "--threshold", "nan"], 1, "threshold is not finite"),
        (["verify", "--seed", "x"], 2, "--seed"),
        (["analyze", "--horizon", "0"], 1, "horizon must be at least 1"),
        (["analyze", "large.npy", "--effect", "Z" * 9], 1, "collapse check.*limit is 256"),
        (["analyze", "--runs", "2.5"], 2, "not a whole number"),
        (["verify", "--seed", "-1"], 1, "seed must be at least 0"),
        (["analyse"], 2, "analyze"),
    ],
)
def test_bad_input_gets_one_line(run, tmp_path, monkeypatch, arguments, status, message):
    monkeypatch.chdir(tmp_path)
    np.save("up.npy", [1, 0])
    np.save("large.npy", np.eye(1, 512))
    outcome = run(*arguments)
    assert (outcome.status, outcome.out) == (status, "")
    assert re.fullmatch(f"error: .*{message}.*\n", outcome.err)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_and_json(run, command):
    status, out, _ = run(command, "--help")
    assert status == 0
    assert "--json" in out


def test_version(run):
    assert run("--version").out.strip() == __version__


def test_a_missing_extra_says_how_to_install_it(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "hypothesis", None)
    for module in "proofs_check", "quantumkinf_cli.commands.check":
        monkeypatch.delitem(sys.modules, module, raising=False)
    assert "did you mean 'check'" in run("chek").err
    status, _, err = run("check", "--list")
    assert status == 1
    assert re.fullmatch(r"error: .*hypothesis.*pip install .*\[proofs\].*\n", err)


def test_a_warning_takes_one_line(run, monkeypatch):
    def warn(*_):
        warnings.warn("two\nlines", stacklevel=1)

    monkeypatch.setattr("quantumkinf_cli.commands.constants.print_constants", warn)
    assert run("constants") == (0, "", "warning: two lines\n")


@pytest.mark.parametrize(("argument", "unwanted"), [("--help", {"numpy"}), ("constants", HEAVY)])
def test_quick_commands_load_nothing_slow(argument, unwanted):
    program = f"import sys, quantumkinf_cli.app as a; a.main([{argument!r}]); print(*sys.modules)"
    root = Path(__file__).parents[2]
    loaded = subprocess.check_output([sys.executable, "-c", program], cwd=root).split(b"\n")[-2]
    assert b"cyclopts" in loaded
    assert not unwanted & set(loaded.decode().split())
