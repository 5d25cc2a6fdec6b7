"""A short run of the check that `python -m benchmarks.rounding` makes at full size."""

from collections import Counter

from proofs_check.physical_families import trials


def test_no_answer_is_wrong_and_most_are_determined():
    judged = list(trials(seed=0, count=12, most_levels=16, most_qubits=3))
    assert [trial for trial in judged if trial.verdict in ("unsolved", "wrong")] == []
    assert {trial.form for trial in judged if trial.verdict == "refused"} <= {"rounded"}
    assert Counter(trial.verdict for trial in judged)["right"] >= 0.8 * len(judged)
