"""What `--out` does to a folder that is in use, or full."""

import csv
import json
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

RELEASED = Path(__file__).parents[1] / "data/released/46a62d1"
COUNTS = Path(__file__).parents[2] / "examples/counts"
PAPER = "qdn", "--paper", "--horizon=5", "--runs=1"
SIMULATE = "simulate", "--horizon=20", "--runs=2"
SEARCH = "search", "--copies=1", "--starts=1", "--up-to=1"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def forbid_work(monkeypatch):
    """Call it, and any solver, search or run from then on fails the test."""

    def forbid():
        for name in [
            "bandits.experiments.runner._start",
            "quantumkinf.blocks.block_chain",
            "quantumkinf.regret_constants",
            "quantumkinf_cli.commands.constants.estimate_constants",
        ]:
            monkeypatch.setattr(name, lambda *_, **__: pytest.fail("work was started"))

    return forbid


def edit_cell(path, column, change, row=1):
    rows = list(csv.DictReader(path.read_text().splitlines()))
    rows[row][column] = change(rows[row][column])
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


@contextmanager
def files_of_at_most(size):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("command", [SIMULATE, SEARCH, ("constants",)])
def test_a_full_disk_costs_one_line_and_no_file(run, tmp_path, command):
    assert run(*command, "--out", tmp_path).status == 0
    before = contents(tmp_path)
    with files_of_at_most(200):
        status, _, err = run(*command, "--out", tmp_path)
    assert (status, err.count("\n")) == (1, 1)
    assert "File too large" in err
    assert contents(tmp_path) == before


def test_analyze_refuses_another_instances_folder_before_it_simulates(run, tmp_path):
    (tmp_path / "constants.csv").write_text("name,mean\nanother,0.5\n")
    status, _, err = run("analyze", "--out", tmp_path)
    assert (status, [path.name for path in tmp_path.iterdir()]) == (1, ["constants.csv"])
    assert "other constants, which would be lost" in err


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (SIMULATE, "pulls.csv"),
        (("analyze",), "regret.csv"),
        (("analyze",), "report.html"),
        (("constants", "--certify"), "constants.csv"),
        (("qdn",), "reward.csv"),
        (PAPER, "totals.csv"),
        (PAPER, "table-2.csv"),
    ],
)
def test_a_users_own_file_is_refused_before_any_work(run, tmp_path, forbid_work, command, name):
    (tmp_path / name).write_text("day,pulls\nMonday,3\n")
    before = contents(tmp_path)
    forbid_work()
    status, _, err = run(*command, "--out", tmp_path)
    assert (status, contents(tmp_path)) == (1, before)
    assert f"{name} holds" in err


def test_the_last_scenario_of_the_paper_is_checked_before_the_first_is_run(
    run, tmp_path, forbid_work
):
    shutil.copytree(RELEASED / "routing", tmp_path / "attack-shift")
    forbid_work()
    assert "results that this experiment does not include" in run(*PAPER, "--out", tmp_path).err


@pytest.mark.parametrize("command", ["constants", "analyze"])
def test_another_instance_is_refused_before_any_work(run, tmp_path, forbid_work, command):
    shutil.copy(RELEASED / "constants.csv", tmp_path)
    forbid_work()
    err = run(command, RELEASED / "qutrit.json", "--minimise", "--out", tmp_path).err
    assert "other constants, which would be lost" in err


def test_other_counts_under_the_same_names_are_refused_before_any_work(run, tmp_path, forbid_work):
    for name in "bob.csv", "carol.csv":
        shutil.copy(COUNTS / name, tmp_path)
    files = tmp_path / "bob.csv", tmp_path / "carol.csv"
    command = "constants", *files, "--effect=XX", "--out", tmp_path / "out"
    assert run(*command).status == 0
    edit_cell(tmp_path / "out/constants.csv", "mean_low", lambda cell: float(cell) * (1 + 1e-9))
    assert run(*command).status == 0
    forbid_work()
    assert "other constants" in run(*command[:3], "--effect=YY", *command[4:]).err


@pytest.mark.parametrize(
    ("column", "change", "status"),
    [
        ("d_inf", lambda cell: cell, 0),
        ("mean", lambda cell: np.nextafter(float(cell), 1), 0),
        ("d_inf", lambda cell: float(cell) + 1e-13, 0),
        ("d_inf", lambda cell: float(cell) + 1e-8, 1),
        ("ratio", lambda cell: "ask Bob", 1),
    ],
)
def test_released_constants_are_compared_by_value(
    run, tmp_path, monkeypatch, column, change, status
):
    monkeypatch.setattr("quantumkinf_cli.constants_files._PLOTTED_ARMS", 0)
    table = Path(shutil.copy(RELEASED / "constants.csv", tmp_path))
    edit_cell(table, column, change)
    before = table.read_bytes()
    assert run("constants", RELEASED / "qutrit.json", "--out", tmp_path).status == status
    assert not status or table.read_bytes() == before


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
@pytest.mark.parametrize("fault", ["file name", "NUL"])
def test_odd_names_are_saved_or_refused_before_the_runs(run, tmp_path, fault):
    if fault == "NUL":
        files = [tmp_path / "arms.toml"]
        files[0].write_text('[arms]\n"a\\u0000b" = {bloch = [0, 0, 0]}\nc = {bloch = [0, 0, 0.5]}')
    else:
        files = [tmp_path / "caf\udce9.npy", tmp_path / "best.npy"]
        for file, population in zip(files, (0.5, 0.75), strict=True):
            np.save(file, np.diag([population, 1 - population]))
    options = *files, "--effect=Z", "--out", tmp_path / "out"
    status, _, err = run(*SIMULATE, *options)
    assert (status, err.count("\n"), (tmp_path / "out").exists()) == (1, 1, False)
    assert "cannot be saved" in err
    assert run("constants", *options).status == 0
    assert len((tmp_path / "out/constants.csv").read_text("utf-8").splitlines()) == 3


def test_an_addition_to_a_saved_search_is_refused_before_the_search(run, tmp_path, forbid_work):
    run(*SEARCH, "--out", tmp_path)
    path = tmp_path / "search.json"
    saved = json.loads(path.read_text())
    saved["threshold"] = np.nextafter(saved["threshold"], 1)
    path.write_text(json.dumps(saved))
    assert run(*SEARCH, "--out", tmp_path).status == 0
    forbid_work()
    for part, name in [
        (saved, "note"),
        (saved["restricted"]["half_space"], "restricted.half_space.note"),
        (saved["envelopes"][0], "envelopes.note"),
    ]:
        part["note"] = "for figure 2"
        path.write_text(edited := json.dumps(saved))
        assert f"the entry {name!r}, which would be lost" in run(*SEARCH, "--out", tmp_path).err
        assert path.read_text() == edited
        del part["note"]
