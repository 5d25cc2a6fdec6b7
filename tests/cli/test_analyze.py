import os
from pathlib import Path

import pytest

from bandits import spectral
from quantumkinf.files import built_in_instance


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
