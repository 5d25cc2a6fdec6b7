import csv
from pathlib import Path

import numpy as np
import pytest

from bandits import spectral
from bandits.experiments import load
from tests.spectral.instances import QUBITS, UP

EXAMPLE = Path(__file__).parents[2] / "examples" / "three-atoms.toml"


def test_the_built_in_instance_beside_the_theory(run):
    outcome = run("simulate")
    assert outcome.status == 0
    assert "Pseudo-regret after 10,000 rounds (mean of 100 runs, seed 0)" in outcome.out
    assert "Finite-time bound for kl-ucb: 15.44" in outcome.out
    regret = spectral.simulate(QUBITS, UP).regret[0, :, -1].mean().item()
    assert run("simulate", "--json").json["policies"][0]["regret"] == pytest.approx(regret)


def test_three_atoms_with_files(run, tmp_path):
    options = "--policy=kl-ucb, UCB1", "--policy=kl-ucb-log", "--horizon=1e5", "--runs=4"
    report = run("simulate", EXAMPLE, *options, "--out", tmp_path, "--format=pdf", "--json").json
    assert (tmp_path / "regret.pdf").read_bytes().startswith(b"%PDF")
    assert [row["name"] for row in report["policies"]] == ["kl-ucb", "ucb1", "kl-ucb-log"]
    assert report["single_copy"] == pytest.approx(7.63118, abs=1e-5)
    assert load(tmp_path).regret.shape[:2] == (3, 4)
    assert all(Path(name).stat().st_size for name in report["files"])
    last = list(csv.DictReader((tmp_path / "regret.csv").read_text().splitlines()))[-1]
    assert (last["policy"], last["time"]) == ("kl-ucb-log", "100000")
    assert float(last["mean"]) == pytest.approx(report["policies"][-1]["regret"])


def test_other_states_with_the_same_laws_do_not_replace_saved_results(run, tmp_path):
    for name, x in [("a", 0.9), ("b", 0.0)]:
        arms = f"one = {{bloch = [{x}, 0, 0]}}\ntwo = {{bloch = [0, 0, 0.9]}}"
        (tmp_path / f"{name}.toml").write_text(f'effect = "Z"\n[arms]\n{arms}')
    assert run("simulate", tmp_path / "a.toml", "--runs=1", "--out", tmp_path).status == 0
    refused = run("simulate", tmp_path / "b.toml", "--runs=1", "--out", tmp_path)
    assert refused.status == 1
    assert "would be lost" in refused.err


def test_a_measurement_from_a_file_is_reported_as_blind(run, tmp_path):
    np.save(tmp_path / "x.npy", spectral.tilted_basis(UP, np.pi / 4))
    arguments = "simulate", "--measurement", tmp_path / "x.npy", "--horizon=50", "--runs=1"
    assert "x.npy is blind: it cannot tell coherent from" in run(*arguments).out
    reference, blind = run(*arguments, "--json").json["policies"]
    assert reference["name"] == "fixed-spectral"
    assert (blind["blind_to"], blind["constant"], blind["low"]) == (["coherent"], "inf", None)


def test_parameters_jobs_and_delay(run):
    policies = "ucb1(alpha=1)", "thompson(prior=(0.5, 2.0))", "imed"
    options = "--policy", ",".join(policies), "--batch=50", "--delay=1e2", "--runs=3"
    report = run("simulate", *options, "--json").json
    expected = spectral.simulate(QUBITS, UP, policies, runs=3, batch=50, delay=100)
    found = [row["regret"] for row in report["policies"]]
    np.testing.assert_allclose(found, expected.regret[..., -1].mean("run"))
    assert "Finite-time bound" not in run("simulate", *options).out


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--policy=ucb1(c=1)", "with parameters among alpha"),
        ("--batch=0", "batch must be at least 1"),
        ("--policy=greedy", "'greedy' is unknown"),
        ("--horizon=2.5", "not a whole number"),
        ("--horizon=1e15", "the limit is 1,000,000,000,000"),
        ("--runs=many", "not a whole number"),
        ("--seed=-1", "seed must be at least 0"),
        ("--measurement=absent.npy", "absent.npy"),
    ],
)
def test_bad_options_get_one_line(run, option, message):
    outcome = run("simulate", option)
    assert outcome.status != 0
    assert message in outcome.err
    assert len(outcome.err.splitlines()) == 1
