"""The enumeration against closed forms, and how near the policies come to the bounds."""

from math import log

import numpy as np
import pytest
from scipy.special import rel_entr

import quantumkinf as qk
from proofs_check import CLAIMS, check, transcripts
from proofs_check.cases import BUILT_IN_CASE
from proofs_check.transcripts import Parameters, Round, enumerate_transcripts

K_INF = log(100 / 19) / 2
FAMILIES = [
    transcripts.measuring_at_once,
    transcripts.measuring_later,
    transcripts.keeping_a_memory,
]


def rates(name, **variant):
    comparisons = CLAIMS[name].check(BUILT_IN_CASE, **variant)
    return {comparison.about.partition(",")[0]: comparison.left for comparison in comparisons}


def test_a_run_that_can_be_worked_by_hand():
    """Pull the first arm, and pull it again only after outcome 0."""
    bras = np.eye(2)[None, None, None, :, None, :]
    policy = [Round(np.ones((1, 1)), bras), Round(np.array([[1.0, 0, 0, 0]]), bras)]
    rho, sigma, other = (np.diag([p, 1 - p]) for p in (0.3, 0.8, 0.6))
    (law,), (alternative,), (pulls,) = enumerate_transcripts(policy, rho, sigma, other)
    assert pulls == pytest.approx(1.3)
    assert law[law > 0] == pytest.approx([0.3 * 0.3, 0.3 * 0.7, 0.7 * 0.6, 0.7 * 0.4])
    assert alternative[law > 0] == pytest.approx([0.8 * 0.8, 0.8 * 0.2, 0.2 * 0.6, 0.2 * 0.4])


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("dimension", [2, 3])
def test_transcripts_form_laws_that_differ_only_through_the_first_arm(family, dimension):
    rho, sigma = np.eye(dimension) / dimension, np.diag(np.eye(dimension)[0])
    policy = family(Parameters(np.random.default_rng(0)), dimension, 3)
    (law,), (other,), (pulls,) = enumerate_transcripts(policy, sigma, rho, rho)
    assert (law.sum(), other.sum()) == pytest.approx((1, 1), abs=1e-13)
    assert 0 < rel_entr(law, other).sum() < pulls * qk.relative_entropy(sigma, rho)
    (law,), (other,), _ = enumerate_transcripts(policy, rho, rho, sigma)
    assert law == pytest.approx(other, abs=1e-15)


@pytest.mark.parametrize("name", ["single-copy-converse", "stored-copies-converse"])
def test_optimised_policies_come_close_to_the_bound_and_random_ones_do_not(name):
    found = rates(name)
    assert found["a random policy"] < 0.6 * K_INF
    assert 0.999 * K_INF < found["an optimised policy"] <= K_INF + 1e-12


def test_the_best_two_copy_measurement_beats_the_single_copy_bound():
    refutation = check("single-copy-converse", budget=0).outcomes["single-copy-converse"]
    # The witness in closed form, and D_M of two copies in ball arithmetic.
    coherence = 19 * np.log(19) / 400
    rho, witness = BUILT_IN_CASE.rho.real, np.array([[0.95, coherence], [coherence, 0.05]])
    proved = qk.certify.measured_relative_entropy(np.kron(rho, rho), np.kron(witness, witness))
    assert refutation.control_refutation.left == pytest.approx(proved.lower / 2, abs=1e-9)
    assert refutation.control_refutation.right == pytest.approx(K_INF, abs=1e-14)
