"""The theorems of both papers as checks that can fail. See docs/proofs.md."""

from quantumkinf.base.errors import require_extra

require_extra("proofs", "hypothesis", "sympy", "cvxpy", "qutip")

from proofs_check import quantities, strategies  # noqa: E402
from proofs_check.cases import Case  # noqa: E402
from proofs_check.catalogue import CLAIMS, TOPICS, check  # noqa: E402
from proofs_check.definition import Claim, Control, Evidence, claim  # noqa: E402
from proofs_check.report import Report  # noqa: E402

__all__ = [
    "CLAIMS",
    "TOPICS",
    "Case",
    "Claim",
    "Control",
    "Evidence",
    "Report",
    "check",
    "claim",
    "quantities",
    "strategies",
]
