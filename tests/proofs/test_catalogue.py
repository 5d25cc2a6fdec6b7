"""The whole catalogue, on a small budget."""

from pathlib import Path

import pytest

from proofs_check import CLAIMS, Evidence, check

LONG_SIMULATIONS = "regret-growth", "pulls-approach-constant"


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=pytest.mark.slow) if name in LONG_SIMULATIONS else name
        for name in CLAIMS
    ],
)
def test_the_claim_passes_and_its_control_is_caught(name):
    outcome = check(name, budget=0.1).outcomes[name]
    assert outcome.failure is None
    assert outcome.cases > 0
    assert outcome.control_refutation.margin < 0
    assert outcome.verdict == "passed"


def test_every_kind_of_evidence_is_used():
    assert {claim.evidence for claim in CLAIMS.values()} == set(Evidence)


def test_the_manual_lists_every_claim():
    manual = (Path(__file__).parents[2] / "docs" / "proofs.md").read_text(encoding="utf-8")
    assert [name for name in CLAIMS if f"| `{name}` |" not in manual] == []
