import csv
from pathlib import Path

import pytest

from bandits import qdn

EXAMPLE = Path(__file__).parents[2] / "examples" / "routing.toml"
QUICK = ["--runs", 2, "--horizon", 30]


def test_json_has_the_figures_of_the_library(run):
    printed = run(
        "qdn", "half-half", "--agent", "exp-ucb", "--attacker", "most-used:7", *QUICK, "--json"
    )
    results = qdn.simulate("half-half", "exp-ucb", 2, attacker=qdn.MostUsed(7), horizon=30)
    (agent,), end = printed.json["agents"], results.isel(agent=0, time=-1)
    assert agent["reward"] == pytest.approx(end.reward.mean())
    assert agent["regret_error"] == pytest.approx(abs(end.regret[0] - end.regret[1]) / 2)
    assert agent["shares"] == pytest.approx(
        results.probability.mean(["agent", "run", "time"]).values
    )
    assert printed.json["paths"][0]["best_success"]["busy"] == pytest.approx(0.826824)


def test_a_scenario_file_is_reported_saved_and_plotted_again(run, tmp_path):
    printed = run("qdn", EXAMPLE, *QUICK, "--out", tmp_path / "out")
    assert printed.status == 0
    assert "Alice - North - Bob" in printed.out and "exp-neural-ucb" in printed.out
    again = run("plot", tmp_path / "out", "--out", tmp_path / "again", "--json").json["files"]
    assert {"reward.png", "regret.png", "paths.png"} < {Path(name).name for name in again}
    assert all((tmp_path / "out" / Path(name).name).exists() for name in again)


@pytest.mark.slow
def test_paper_writes_six_figures_and_two_tables(run, tmp_path):
    printed = run("qdn", "--paper", *QUICK, "--out", tmp_path, "--format", "svg", "--json").json
    assert [each["scenario"] for each in printed["scenarios"]] == list(qdn.SCENARIOS)
    assert sorted(path.stem for path in tmp_path.glob("*.svg")) == [
        f"figure-{number}" for number in range(4, 10)
    ]
    costs = {row["agent"]: row for row in csv.DictReader((tmp_path / "table-2.csv").open())}
    assert list(costs) == list(qdn.AGENTS)
    # V⁻¹ for two paths of 512 weights and two of 640.
    assert int(costs["exp-neural-ucb"]["peak_bytes"]) > 2 * 8 * (512**2 + 640**2)
    assert len((tmp_path / "totals.csv").read_text().splitlines()) == 1 + 6 * len(qdn.AGENTS)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["all-bussy"], "did you mean 'all-busy'"),
        (["lost.toml"], "no such file"),
        (["--agent", "linkmodel"], "did you mean 'link-model'"),
        (["--attacker", "most-used:x"], "whole number"),
        (["--attacker", "markov"], "scenario file"),
        (["--runs", "1e6"], "limit"),
        (["--horizon", "0"], "horizon"),
        (["--paper"], "needs --out"),
        (["--paper", "adaptive", "--out", "unused"], "leave those out"),
    ],
)
def test_bad_input_gets_one_line(run, arguments, message):
    status, out, err = run("qdn", *arguments)
    assert status != 0 and not out
    assert message in err and err.count("\n") == 1
