import os
from pathlib import Path

import pytest

from bandits import spectral
from quantumkinf.files import built_in_instance

BELL = "(II + XX - YY + ZZ)/4"
THREE_MEANS = Path(__file__).parents[1] / "data" / "files" / "three-means.csv"


def test_it_joins_the_other_commands(run):
    result = run("analyze", "--horizon", "1e3", "--runs", 8, "--seed", 3, "--json").json
    assert result.items() >= run("constants", "--json").json.items()
    assert result["collapse"]["arms"] == run("verify", "--seed", 3, "--json").json["arms"]
    instance = built_in_instance()
    regret = spectral.simulate(instance.arms, instance.effect, horizon=1000, runs=8, seed=3).regret
    (policy,) = result["simulation"]["policies"]
    assert policy["regret"] == pytest.approx(float(regret.isel(time=-1).mean()))


def test_the_report_and_its_files(run, tmp_path):
    status, out, _ = run("analyze", "--runs", 4, "--out", tmp_path / "new")
    assert status == 0
    for text in "0.541929962117", "0.402745811842", "collapse holds", "10,000 rounds", "regret.png":
        assert text in out
    for stem in "regret", "thresholds-0-coherent", "qubit-0-coherent":
        assert (tmp_path / "new" / f"{stem}.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.skipif("QUANTUMKINF_LAB_DATA" not in os.environ, reason="no laboratory data")
def test_ion_trap_states(run):
    states = Path(os.environ["QUANTUMKINF_LAB_DATA"], "ion-trap", "states-024.npy")
    result = run("analyze", states, "--effect", "XII + IXX - IYY + IZZ", "--json").json
    assert result["arms"][0]["mean"] == pytest.approx(3.716680483632, abs=1e-12)
    assert result["single_copy"] == pytest.approx(17.8373365933, abs=1e-10)
    assert result["memory_floor"] == pytest.approx(15.3387046198, abs=1e-10)
    assert [arm["holds"] for arm in result["collapse"]["arms"]] == [True] * 10
    simulation = result["simulation"]
    assert 0 < simulation["policies"][0]["regret"] < simulation["regret_bound"]
    assert result["adjustments"] == []


@pytest.mark.skipif("QUANTUMKINF_LAB_DATA" not in os.environ, reason="no laboratory data")
def test_rigetti_means_keep_their_fidelity(run):
    means = Path(os.environ["QUANTUMKINF_LAB_DATA"], "rigetti-bell", "bell-state-tomography.csv")
    outcome = run("analyze", means, "--effect", BELL, "--repair", "--runs", 4, "--json")
    # (1 + XX − YY + ZZ)/4, from the three rows of the table.
    assert (outcome.status, round(outcome.json["arms"][0]["mean"], 4)) == (0, 0.9935)


def test_means_that_fix_only_the_spectral_law(run, tmp_path):
    given = THREE_MEANS, "--effect", BELL
    result = run("analyze", *given, "--runs", 4, "--json").json
    # gap / kl(0.969767085, 0.976893875), for the two fidelities.
    assert result["single_copy"] == pytest.approx(6.9401690465, abs=1e-10)
    assert (result["memory_floor"], result["collapse"]) == (None, None)
    assert result["simulation"]["policies"][0]["regret"] > 0
    assert "collapse check needs whole states" in run("analyze", *given, "--runs", 4).out
    assert "undetermined" in run("constants", *given, "--out", tmp_path / "new").out
    assert (tmp_path / "new" / "constants.csv").read_text().endswith(",,\n")
    for command in ["verify"], ["search"], ["constants", "--certify"]:
        status, _, error = run(*command, *given)
        assert status != 0
        assert "spectral law" in error


def test_an_arm_known_by_its_law_sets_the_threshold_for_the_others(run, tmp_path):
    path = tmp_path / "mixed.toml"
    path.write_text('effect = "Z"\n[arms]\nbest = { means = { Z = 0.9 } }\na = "(I + 0.9X)/2"')
    result = run("verify", path, "--json").json
    assert (result["holds"], result["left_out"]) == (True, ["best"])
    assert result["threshold"] == pytest.approx(0.9)
    floor = run("constants", path, "--json").json["memory_floor"]
    assert floor == pytest.approx(2 * run("constants", "--json").json["memory_floor"])
