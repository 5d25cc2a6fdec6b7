"""Prior knowledge about the arms, from an instance file to the constants and the collapse check."""

import json
from pathlib import Path

import numpy as np
import pytest

import quantumkinf as qk
from quantumkinf.files import load_instance
from quantumkinf_cli.app import main
from tests.problems import RUNNING, X, Z

EXAMPLE = Path(__file__).parents[2] / "examples" / "prior.toml"
ARMS = [RUNNING[0], np.diag([0.95, 0.05])]
HEAD = 'effect = "(I + Z)/2"\n'
TAIL = "\n[arms]\ncoherent = { bloch = [0.9, 0, 0] }\nbest = { bloch = [0, 0, 0.9] }\n"
#: The example's closest states have z = 0.9 and x = 0.1, so these are the reference values of
#: tests/confusing_sets/test_constraints.py.
CONSTANTS = 0.45 / 0.9366178908, 0.45 / 1.202733528


@pytest.mark.parametrize("options", [[], ["--out", "folder"]])
def test_constants(capsys, monkeypatch, tmp_path, options):
    monkeypatch.chdir(tmp_path)
    assert not main(["constants", str(EXAMPLE), "--json", *options])
    found = json.loads(capsys.readouterr().out)
    assert (found["single_copy"], found["memory_floor"]) == pytest.approx(CONSTANTS, rel=1e-9)
    assert "only the memory floor is proved" in found["notes"][-1]


def test_verify(capsys):
    assert not main(["verify", str(EXAMPLE), "--json"])
    arms = json.loads(capsys.readouterr().out)["arms"]
    assert [arm["numerical"] for arm in arms] == pytest.approx([0.9366178908, 0], abs=1e-8)


def test_a_command_says_when_it_leaves_the_knowledge_out(capsys):
    assert not main(["constants", str(EXAMPLE), "--menu", "Z"])
    printed = capsys.readouterr().out
    assert "is left out here" in printed and "0.5419299" in printed


@pytest.mark.parametrize(
    "text",
    [
        'at_most = { "X + Z" = 1 }',
        'at_most = { observable = [[1, 1], [1, -1]], value = "2/2" }',
        '[[at_least]]\nobservable = "-X - Z"\nvalue = -1',
    ],
)
def test_the_ways_to_write_a_constraint(tmp_path, text):
    (path := tmp_path / "prior.toml").write_text(HEAD + text + TAIL)
    instance = load_instance(path)
    found = qk.regret_constants(instance.arms, instance.effect, **instance.prior)
    assert found.single_copy == pytest.approx(CONSTANTS[0], rel=1e-9)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + TAIL + "at_most = { X = 1 }", "move it above"),
        (HEAD + 'fixed = [{ observable = "X" }]' + TAIL, "value"),
        (HEAD + "fixed = { XX = 0 }" + TAIL, r"fixed\[0\]"),
        (HEAD + "at_most = { X = 0.5 }" + TAIL, r"coherent contradicts.*at_most\[0\] by 0.4"),
    ],
)
def test_refusals(tmp_path, text, message):
    (path := tmp_path / "prior.toml").write_text(text)
    with pytest.raises(qk.InputError, match=message):
        instance = load_instance(path)
        qk.regret_constants(instance.arms, instance.effect, **instance.prior)


@pytest.mark.parametrize("prior", [[(Z, 0.9)], [(X + Z, 0.9), (Z - X, 0.9)]])
def test_a_best_arm_that_is_known_to_be_the_best_possible(prior):
    found = qk.regret_constants(ARMS, RUNNING[1], at_most=prior)
    assert found.single_copy == found.memory_floor == 0
    assert "best possible" in found.notes[0]
