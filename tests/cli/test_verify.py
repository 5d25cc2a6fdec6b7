from dataclasses import replace
from math import log

import numpy as np
import pytest

from quantumkinf import verify_collapse
from quantumkinf.files import write_instance


def test_the_built_in_instance(run):
    result = run("verify", "--json").json
    coherent, best = result["arms"]
    assert (result["holds"], result["threshold"]) == (True, pytest.approx(0.95))
    for key in "analytic", "numerical", "lower", "best_measurement", "worst_state":
        assert (coherent[key], best[key]) == pytest.approx((log(100 / 19) / 2, 0), abs=1e-7)
    status, out, _ = run("verify")
    assert status == 0
    assert out.count("0.8303656") >= 6


def test_the_option_overrides_the_threshold_of_the_file(run, tmp_path):
    path = write_instance(tmp_path / "i.toml", {"a": [0.6, 0.8j]}, np.diag([0, -1]), -0.5)

    def k_inf(threshold):
        return 0.36 * log(0.36 / (1 + threshold)) + 0.64 * log(-0.64 / threshold)

    for options, threshold in [([], -0.5), (["--threshold", "-0.1"], -0.1)]:
        (arm,) = run("verify", path, *options, "--json").json["arms"]
        assert arm["numerical"] == pytest.approx(k_inf(threshold), abs=1e-7)


def test_a_chosen_arm_keeps_the_best_mean_as_threshold(run):
    result = run("verify", "--arm", "coherent", "--json").json
    assert (len(result["arms"]), result["threshold"]) == (1, pytest.approx(0.95))
    assert "did you mean 'coherent'" in run("verify", "--arm", "coherant").err


def test_an_empty_check_says_so(run):
    assert "only 0 = 0" in run("verify", "--arm", "best").out


def test_an_unreachable_threshold(run):
    result = run("verify", "--threshold", 2, "--json").json
    assert [arm["analytic"] for arm in result["arms"]] == ["inf", "inf"]


@pytest.mark.parametrize("command", [["verify"], ["analyze", "--runs=1", "--horizon=10"]])
def test_a_failed_check_fails_the_command(run, monkeypatch, command):
    def failing(*arguments):
        return replace(verify_collapse(*arguments), holds=np.array([False, True]))

    monkeypatch.setattr("quantumkinf_cli.commands.verify.verify_collapse", failing)
    status, out, _ = run(*command)
    assert status == 1
    assert "FAILED for 1 of 2 arms" in out
