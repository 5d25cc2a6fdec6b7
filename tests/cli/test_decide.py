import json
from pathlib import Path

import pytest

from bandits import spectral
from quantumkinf.files import read_counts

COUNTS = Path(__file__).parents[2] / "examples" / "counts"
BELL = "(II + XX - YY + ZZ)/4"


def test_counts_in_settings(run):
    files = [COUNTS / name for name in ("alice.json", "bob.csv", "carol.csv")]
    counts = {name: each for file in files for name, each in read_counts(file).items()}
    for flags, options in ([], {}), (["--minimise"], {"minimise": True}):
        report = run("decide", *files, "--effect", BELL, *flags, "--json").json
        assert report == json.loads(spectral.decide(counts, BELL, **options).to_json())


@pytest.mark.parametrize(
    "files",
    [
        {"all.json": '{"A": {"1": 990, "-1": 10}, "B": {"+1": 900, "-1.0": 100}}'},
        {"A.json": '{"1": 990, "-1": 10}', "B.toml": '"1" = 900\n"-1" = 100'},
        {"log.csv": "Arm;Value;Counts\nA;1;490\n;-1;10\nB;1;900\nB;−1;100\nA;1;500\nSum;;2000"},
        {
            "A.csv": "# job 1\ncount,outcome\n990,1\n10,-1",
            "more.txt": "arm\treward\tn\nB\t1\t900\nB\t-1\t100",
        },
    ],
)
def test_forms_of_counts_by_eigenvalue(run, tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).write_text(text, "utf-8")
    report = run("decide", *map(tmp_path.joinpath, files), "--eigenvalues", "-1,1", "--json").json
    assert (report["best"], report["shots"]) == ("A", {"A": 1000, "B": 1000})
    assert report["means"] == pytest.approx({"A": 0.98, "B": 0.8})


@pytest.mark.parametrize(
    ("name", "text", "options", "message"),
    [
        ("a.json", '{"0": 990, "1": 10}', "--effect Z", "give --eigenvalues"),
        ("a.json", '{"00": 990, "11": 10}', "--eigenvalues 0,1", "not an eigenvalue"),
        ("a.json", '{"1": 0.99, "0": 0.01}', "--eigenvalues 0,1", "whole number"),
        ("a.json", '{"1": 9, "2": 1}', "--eigenvalues 0,1", "one of the eigenvalues"),
        ("a.json", '{"1": 9}', "--eigenvalues 0.6,0.8", "one of the eigenvalues"),
        ("a.json", '{"1": 9}', "--eigenvalues pass", "real numbers"),
        ("a.json", '{"1": 9}', "--eigenvalues 0,1 FILE", "given twice"),
        ("a.csv", "eigenvalue;count\n1;1.000\n0;10", "--eigenvalues 0,1", "line 2"),
        ("a.csv", "setting,outcome,count\nZ,0,10", "--eigenvalues 0,1", "no setting"),
        ("a.csv", "arm,value,n\ndot,1,90\nDot,0,10", "--eigenvalues 0,1", "nearly the same name"),
        ("a.csv", "1,0\n0,0", "--effect Z", "needs the counts"),
    ],
)
def test_faults_are_named(run, tmp_path, name, text, options, message):
    (path := tmp_path / name).write_text(text)
    outcome = run("decide", path, *(path if word == "FILE" else word for word in options.split()))
    assert outcome.status == 1
    assert message in outcome.err


def test_identify_saves_what_the_library_computes(run, tmp_path):
    options = "--delta", "0.05,1e-6", "--runs", 3, "--settings", "Z", "--out", tmp_path
    report = run("identify", *options, "--json").json
    results = spectral.identify([0.5, 0.95], [0, 1], [0.05, 1e-6], runs=3)
    shots = results.shots.mean(["rule", "run"]).values.tolist()
    assert [row["shots"] for row in report["rules"]] == shots
    written = {path.name for path in tmp_path.iterdir()}
    assert {"results.nc", "shots.png", "intervals.png"} <= written
    assert {name for name in written if ".csv" in name} == {"shots.csv", "wrong.csv", "pulls.csv"}


def test_reversed_bits_are_refused_and_drift_is_said(run, tmp_path):
    # The state |0+⟩, with the bit of its first qubit written last.
    turned = {"ZZ": [500, 0, 500, 0], "XX": [500, 500, 0, 0], "ZX": [1000, 0, 0, 0]}
    turned["XZ"] = [250] * 4
    (path := tmp_path / "a.json").write_text(json.dumps(turned))
    refused = run("decide", path, "--effect", "ZI")
    assert refused.status == 1
    assert "--reverse-bits" in refused.err
    report = run("decide", path, "--effect", "ZI", "--reverse-bits", "--json").json
    assert (report["means"], report["notes"]) == ({"a": pytest.approx(1)}, [])
    # The first qubit has ⟨Z⟩ = 0.8 in one setting, and 0.6 in another.
    path.write_text(json.dumps({"ZZ": [810, 90, 90, 10], "ZX": [640, 160, 160, 40]}))
    assert "may have drifted" in " ".join(run("decide", path, "--effect", "ZI").out.split())
