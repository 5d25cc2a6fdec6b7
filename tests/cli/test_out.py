"""What `--out` does to a folder that is in use, or full."""

import sys
from contextlib import contextmanager

import numpy as np
import pytest

SIMULATE = "simulate", "--horizon=20", "--runs=2"
SEARCH = "search", "--copies=1", "--starts=1", "--up-to=1"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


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


def test_a_users_own_table_is_kept_and_so_are_the_runs(run, tmp_path):
    (tmp_path / "pulls.csv").write_text("day,pulls\nMonday,3\n")
    status, _, err = run(*SIMULATE, "--out", tmp_path)
    assert (status, (tmp_path / "pulls.csv").read_text()) == (1, "day,pulls\nMonday,3\n")
    assert "pulls.csv holds a table that quantumkinf did not write" in err
    assert (tmp_path / "results.nc").exists()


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


def test_an_addition_to_a_saved_search_is_kept(run, tmp_path):
    run(*SEARCH, "--out", tmp_path)
    path = tmp_path / "search.json"
    edited = path.read_text().removesuffix("}") + ', "note": "for figure 2"}'
    path.write_text(edited)
    assert "the entry 'note', which would be lost" in run(*SEARCH, "--out", tmp_path).err
    assert path.read_text() == edited
