"""Bugs are planted in the library itself, and the unchanged claims must find them."""

import sys
from dataclasses import replace

import numpy as np
import pytest

import quantumkinf as qk
from bandits.qdn.agents import paper
from bandits.spectral.policies import ucb
from bandits.spectral.policies.kl_index import Threshold
from proofs_check import check
from quantumkinf.confusing_sets import k_inf
from quantumkinf.solver import derivatives


def assert_refuted(name, budget=0):
    """By a comparison: a crash would show only that the bug was planted badly."""
    outcome = check(name, budget=budget).outcomes[name]
    assert outcome.verdict == "FAILED"
    assert outcome.worst.margin < 0


@pytest.mark.parametrize(
    "name", ["spectral-collapse", "saddle-measurements", "qubit-witness", "single-copy-converse"]
)
def test_a_witness_without_its_off_diagonal_part(monkeypatch, name):
    monkeypatch.setattr(k_inf, "log_differences", lambda x: np.eye(x.shape[-1]) / x[..., None])
    assert qk.k_inf([[0.5, 0.45], [0.45, 0.5]], np.diag([1, 0]), 0.95).witness[0, 1] == 0
    assert_refuted(name)


@pytest.mark.parametrize("name", ["variational-gradient", "qubit-witness"])
@pytest.mark.parametrize(
    "mean", [lambda a, b: (a + b) / 2, lambda a, b: np.sqrt(a * b)], ids=["arithmetic", "geometric"]
)
def test_a_wrong_divided_difference(monkeypatch, name, mean):
    """Another mean for the logarithmic one, in the witness and in the claim at once."""
    right = derivatives.log_differences
    for public in qk.__all__:  # a module that was loaded later would keep the bug
        getattr(qk, public)
    for module in [module for key, module in sys.modules.items() if key.startswith("quantumkinf.")]:
        if vars(module).get("log_differences") is right:
            monkeypatch.setattr(
                module, "log_differences", lambda x: 1 / mean(x[..., None], x[..., None, :])
            )
    assert_refuted(name)


@pytest.mark.parametrize("name", ["time-uniform-coverage", "pulls-approach-constant"])
@pytest.mark.slow
def test_a_halved_threshold(monkeypatch, name):
    right = ucb.KLUCB.threshold
    monkeypatch.setattr(
        ucb.KLUCB, "threshold", lambda *given: Threshold(*(term / 2 for term in right(*given)))
    )
    assert_refuted(name)


def test_an_estimator_without_its_importance_weight(monkeypatch):
    right = paper.importance_weighted
    monkeypatch.setattr(
        paper,
        "importance_weighted",
        lambda outcome, path, law: right(outcome, path, np.ones(len(law))),
    )
    assert_refuted("unbiased-scores")


def test_a_sampling_law_without_its_floor(monkeypatch):
    right = paper.exp3_law
    monkeypatch.setattr(paper, "exp3_law", lambda scores, rate, _: right(scores, rate, 0.0))
    assert_refuted("exploration-floor")


@pytest.mark.parametrize("name", ["spectral-collapse", "projector-case"])
def test_a_k_inf_that_is_wrong_in_the_tenth_digit(monkeypatch, name):
    right = qk.k_inf

    def shifted(*problem):
        result = right(*problem)
        ends = {end: getattr(result, end) + 1e-10 for end in ("value", "lower", "upper")}
        return replace(result, **ends)

    monkeypatch.setattr(qk, "k_inf", shifted)
    assert_refuted(name)


@pytest.mark.slow
def test_a_bug_that_only_a_repeated_eigenvalue_shows(monkeypatch):
    """No fixed example has one, so the strategies must find it."""
    right = k_inf.log_differences

    def blind_to_ties(x):
        return right(x) * (abs(x[..., None] - x[..., None, :]) > 1e-12)

    monkeypatch.setattr(k_inf, "log_differences", blind_to_ties)
    assert check("spectral-collapse", budget=0).passed
    assert_refuted("spectral-collapse", budget=1)
