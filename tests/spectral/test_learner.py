import json

import numpy as np
import pytest

from bandits.spectral import POLICIES, Learner, decide
from quantumkinf.base.errors import InputError, LimitError
from tests.spectral import plain
from tests.spectral.instances import AWKWARD, REFERENCE

INSTANCE = REFERENCE["C"]


def play(learner, rounds, seed, instance=INSTANCE):
    rng, history = np.random.default_rng(seed), []
    for _ in range(rounds):
        arm = learner.select()
        level = rng.choice(len(instance.values), p=instance.laws[arm])
        learner.update(arm, instance.values[level])
        history.append((arm, level))
    return history


@pytest.mark.parametrize("policy", [name for name in POLICIES if name != "thompson"])
@pytest.mark.parametrize("instance", [INSTANCE, AWKWARD["top unseen"]])
def test_steps_follow_the_plain_rule(policy, instance):
    learner = Learner(policy, len(instance.laws), instance.effect, seed=0)
    plain.assert_follows_rule(policy, play(learner, 300, 0, instance), instance)


@pytest.mark.parametrize("policy", [name for name in POLICIES if name != "thompson"])
def test_outcomes_of_arms_that_were_not_selected_count_too(policy):
    rng, learner = np.random.default_rng(0), Learner(policy, 5, INSTANCE.values)
    for arm in range(5):
        learner.update(arm, 0.5)
    counts, choices = [], []
    for _ in range(200):
        learner.update(rng.integers(5), rng.choice(INSTANCE.values), copies=rng.integers(9))
        counts.append(learner.counts)
        choices.append(learner.select())
    scores = plain.scores(policy, np.array(counts), INSTANCE.values)
    np.testing.assert_allclose(scores[np.arange(200), choices], scores.max(1), atol=1e-9)


@pytest.mark.parametrize("policy", [name for name in POLICIES if name != "thompson"])
def test_batches_on_the_selected_arm_follow_the_plain_rule(policy):
    rng, learner = np.random.default_rng(1), Learner(policy, 5, INSTANCE.values, seed=0)
    play(learner, 300, seed=0)
    counts, choices = [], []
    for _ in range(400):
        counts.append(learner.counts)
        choices.append(learner.select())
        for outcome in rng.choice(INSTANCE.values, 2, p=INSTANCE.laws[choices[-1]]):
            learner.update(choices[-1], outcome, copies=rng.integers(12))
    scores = plain.scores(policy, np.array(counts), INSTANCE.values)
    np.testing.assert_allclose(scores[np.arange(400), choices], scores.max(1), atol=1e-9)


def test_thompson_picks_an_arm_with_its_posterior_chance():
    learner = Learner("thompson", 2, [0, 1], seed=0)
    learner.update(0, 1, copies=2)  # Beta(3, 1) beats a uniform draw three times in four.
    assert np.mean([learner.select() == 0 for _ in range(3000)]) == pytest.approx(0.75, abs=0.03)


@pytest.mark.parametrize("policy", POLICIES)
def test_a_restored_learner_carries_on_exactly(policy):
    learner = Learner(policy, 5, INSTANCE.effect)
    play(learner, 60, seed=1)
    restored = Learner.from_dict(json.loads(json.dumps(learner.to_dict())))
    assert play(restored, 150, seed=2) == play(learner, 150, seed=2)


def test_format_1_still_opens():
    saved = {"format_version": 1, "policy": "imed", "eigenvalues": [-1.0, 1.0], "seed": 5}
    learner = Learner.from_dict(saved | {"counts": [[90, 10], [10, 90]], "asked": 200})
    assert learner.select() == 1


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize(
    "update",
    [
        (0, np.nan),
        (0, np.inf),
        (0, 1.5),
        (0, 0.25),
        (0, "1"),
        (0, None),
        (5, 1),
        (-1, 1),
        (0, 1, -2),
    ],
)
def test_a_bad_outcome_is_refused_and_changes_nothing(policy, update):
    learner, twin = (Learner(policy, 5, INSTANCE.effect, seed=0) for _ in range(2))
    assert play(learner, 8, seed=0) == play(twin, 8, seed=0)
    with pytest.raises(InputError, match=r"outcome|arm|copies"):
        learner.update(*update)
    assert learner.to_dict() == twin.to_dict()
    assert play(learner, 8, seed=1) == play(twin, 8, seed=1)


@pytest.mark.parametrize(
    "change",
    [
        {"format_version": 2},
        {"policy": "greedy"},
        {"counts": [[1, 2]]},
        {"counts": [[1, -2, 0]]},
        {"counts": [[1, 0.5, 0]]},
        {"eigenvalues": [1, 0.5, 0]},
        {"asked": None},
    ],
)
def test_damaged_saved_state_is_refused(change):
    with pytest.raises(InputError):
        Learner.from_dict(Learner("imed", 1, INSTANCE.values).to_dict() | change)


def test_too_many_counts_are_refused():
    with pytest.raises(LimitError, match="table of counts"):
        Learner("imed", 10_000, np.arange(10_000))


def test_eigenvalues_that_differ_by_round_off_are_one_level():
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(6, 6)))[0]
    computed = np.linalg.eigvalsh(rotation @ np.diag([0, 0, 0, 1, 1, 1]) @ rotation.T)
    learner = Learner("kl-ucb", 1, computed)
    for outcome in computed.astype(complex):
        learner.update(0, outcome)
    assert Learner.from_dict(learner.to_dict()).counts.tolist() == [[3, 3]]


@pytest.mark.parametrize("policy", [*POLICIES, "best-arm(delta=0.01)"])
def test_a_job_of_counts_on_named_arms_is_its_outcomes_one_by_one(policy):
    rng, names = np.random.default_rng(0), list("abcde")
    named, plain_learner = (Learner(policy, arms, INSTANCE.values, seed=0) for arms in (names, 5))
    for _ in range(30):
        arm = plain_learner.select()
        named = Learner.from_dict(json.loads(json.dumps(named.to_dict())))
        assert named.select() == names[arm]
        job = dict(zip(INSTANCE.values, rng.multinomial(20, INSTANCE.laws[arm]), strict=True))
        named.update(names[arm], job)
        for outcome, copies in job.items():
            plain_learner.update(arm, outcome, copies)
    counts = {
        name: dict(zip(INSTANCE.values, row, strict=True))
        for name, row in zip(names, named.counts, strict=True)
    }
    decision = decide(counts, INSTANCE.values, 0.01 if "delta" in policy else 0.05)
    assert named.intervals == decision.intervals
    assert named.means == pytest.approx(decision.means)


@pytest.mark.parametrize("policy", [*POLICIES, "best-arm"])
def test_a_job_is_shared_as_the_policy_would_spend_it(policy):
    learner = Learner(policy, ["good", "near", "poor"], [0, 1], seed=0)
    assert learner.select(shots=10) == {"good": 3, "near": 3, "poor": 4}
    for arm, passes in ("good", 900), ("near", 890), ("poor", 100):
        learner.update(arm, {1: passes, 0: 1000 - passes})
    before, job = learner.counts, learner.select(shots=5001)
    assert (set(job), sum(job.values())) == ({"good", "near"}, 5001)
    assert (learner.counts == before).all()
    if policy == "best-arm":
        assert job["good"] == pytest.approx(2500, rel=0.1)


def test_the_best_arm_policy_follows_decide_to_its_end():
    rng, learner = np.random.default_rng(0), Learner("best-arm", ["a", "b"], [-1, 1])
    while not (decision := learner.decision()).decided:
        assert learner.select() == decision.next_arm
        passes = rng.binomial(50, {"a": 0.8, "b": 0.9}[decision.next_arm])
        learner.update(decision.next_arm, {1: passes, -1: 50 - passes})
    assert decision.best == learner.select() == "b"
    assert learner.select(shots=10) == {"b": 10}


@pytest.mark.parametrize("update", [("c", 1), (0, 1), ("a", {1: 5, 2: 1}), ("a", {1: 5, 0: -1})])
def test_a_bad_job_is_refused_whole(update):
    learner = Learner("imed", ["a", "b"], [0, 1])
    with pytest.raises(InputError):
        learner.update(*update)
    assert not learner.counts.any()
