"""`proofs_check.check`: selection, seeds, users' instances, and how failures are reported."""

import json
from dataclasses import replace

import numpy as np
import pytest

from proofs_check import CLAIMS, TOPICS, Claim, Control, check, strategies
from proofs_check.cases import BUILT_IN_CASE, cases_of
from proofs_check.estimates import around, at_most
from quantumkinf import UndeterminedWarning, relative_entropy
from quantumkinf.base.errors import InputError, LimitError
from quantumkinf.files import load_instance
from tests.problems import rotated

OWN = {"arms": BUILT_IN_CASE.arms, "effect": BUILT_IN_CASE.effect}


def _small(case, most=2):
    yield at_most("the dimension", around(case.dimension), around(most))


ONLY_QUBITS = Claim(
    name="only-qubits",
    check=_small,
    statement="Every instance is a qubit's.",
    source="none",
    control=Control("Every instance is a number.", most=1),
    strategy=strategies.instances(),
    draws=200,
)


def test_a_false_claim_fails_on_a_shrunk_case_that_can_be_saved(tmp_path):
    report = check(ONLY_QUBITS)
    failure = report.outcomes["only-qubits"].failure
    assert not report.passed
    assert failure.case.rho == pytest.approx(np.eye(3) / 3)
    saved = load_instance(failure.write(tmp_path / "case.toml"))
    assert np.array_equal(saved.arms["rho"], failure.case.rho)
    assert np.array_equal(saved.effect, failure.case.effect)
    assert saved.threshold == failure.case.threshold


def test_a_control_that_is_not_refuted_fails_the_run():
    report = check(replace(ONLY_QUBITS, control=Control("True.", most=2)), budget=0)
    assert report.outcomes["only-qubits"].verdict == "CONTROL MISSED"
    assert not report.passed


def test_a_control_that_crashes_is_not_caught():
    assert not check(replace(ONLY_QUBITS, control=Control("?", unknown=1)), budget=0).passed


@pytest.mark.parametrize(
    ("broken", "reason"),
    [(lambda case: 1 / 0, "ZeroDivisionError"), (lambda case: np.log(0), "RuntimeWarning")],
)
def test_errors_and_numerical_warnings_are_failures(broken, reason):
    outcome = check(replace(ONLY_QUBITS, check=broken)).outcomes["only-qubits"]
    assert outcome.verdict == "FAILED"
    assert outcome.failure.reason.startswith(reason)


def test_the_seed_fixes_the_cases_and_the_budget_counts_them():
    def drawn(seed, budget=0.1):
        seen = []
        spy = replace(ONLY_QUBITS, check=lambda case, most=0: seen.append(case.threshold) or [])
        check(spy, seed=seed, budget=budget)
        return seen[1:-1]

    assert drawn(1) == drawn(1) != drawn(2)
    assert (len(drawn(1)), drawn(1, budget=0)) == (20, [])


def test_topics_and_names_select_each_claim_once():
    report = check(["two-floors", "variational", "variational-gradient"], budget=0)
    assert list(report.outcomes) == ["two-floors", *(c.name for c in TOPICS["variational"])]
    assert json.loads(report.to_json())["passed"] is True
    assert "two-floors" in repr(report)
    assert len(CLAIMS) == sum(map(len, TOPICS.values()))


def test_each_arm_of_an_instance_is_tried_as_often_as_the_budget_says():
    assert check("two-floors", **OWN, budget=3).outcomes["two-floors"].cases == 6


def test_a_claim_that_says_nothing_about_an_instance_is_not_counted_as_passed():
    report = check("witness-on-boundary", **OWN, threshold=2)
    assert report.outcomes["witness-on-boundary"].verdict == "not applicable"
    assert report.heading().startswith("0 of 0 claims passed")


def test_a_divergence_that_round_off_leaves_open_gives_no_warning(recwarn):
    spectrum = np.logspace(0, -20, 6)
    arms = [np.eye(6) / 6, rotated(np.random.default_rng(0), spectrum / spectrum.sum())]
    with pytest.warns(UndeterminedWarning):
        relative_entropy(*arms)
    assert check("divergences", arms=arms, effect=np.diag(np.arange(6))).passed
    assert not [note for note in recwarn if note.category is UndeterminedWarning]


def test_every_case_of_a_large_instance_is_small_and_has_the_best_arm():
    arms = [np.diag([p, 1 - p]) for p in np.linspace(0.1, 0.9, 30)]
    for arm, case in zip(arms, cases_of(arms, np.diag([1, 0])), strict=True):
        assert np.array_equal(case.rho, arm)
        assert len(case.arms) == 4
        assert case.threshold == case.arms[:, 0, 0].real.max() == pytest.approx(0.9)


@pytest.mark.parametrize(
    ("arms", "effect", "threshold"),
    [
        (BUILT_IN_CASE.arms.astype(np.float32), BUILT_IN_CASE.effect, None),
        (BUILT_IN_CASE.arms[:1], 1e6 * BUILT_IN_CASE.effect - 3e5 * np.eye(2), 5e5),
        ([np.diag([1.0, 0]), np.diag([0, 1.0])], np.diag([1, -1]), None),
        (BUILT_IN_CASE.arms, np.eye(2), None),
        (BUILT_IN_CASE.arms, np.zeros((2, 2)), None),
    ],
    ids=["float32", "one arm in large units", "best arm at the top", "constant", "zero"],
)
def test_awkward_instances_raise_no_false_alarm(arms, effect, threshold):
    topics = ["divergences", "variational", "collapse", "saddle"]
    report = check(topics, arms=arms, effect=effect, threshold=threshold)
    assert {name: one.failure for name, one in report.outcomes.items() if not one.passed} == {}


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"claims": "two-flors"}, InputError, "two-floors"),
        ({"claims": []}, InputError, "empty"),
        ({"claims": 3}, InputError, "no claim 3"),
        ({"budget": -1}, InputError, "budget"),
        ({"budget": float("nan")}, InputError, "budget"),
        ({"budget": 1e9}, LimitError, "10,000"),
        ({"seed": -1}, InputError, "seed"),
        ({"arms": BUILT_IN_CASE.arms}, InputError, "both arms and effect"),
        ({"threshold": 0.5}, InputError, "both arms and effect"),
        (OWN | {"threshold": [0.5, 0.6]}, InputError, "one number"),
        ({"arms": [np.eye(65) / 65], "effect": np.eye(65)}, LimitError, "limit is 64"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, error, words):
    with pytest.raises(error, match=words):
        check(**arguments)


def test_every_control_of_a_claim_must_be_refuted():
    floor = CLAIMS["sequential-floor"]
    weakened = replace(floor, further_controls=[Control("Half of the floor holds.", factor=0.5)])
    assert check(weakened, budget=0).outcomes[floor.name].verdict == "CONTROL MISSED"
