"""The theorems of both papers, as checks that can fail.

A claim is a function from a case to comparisons between estimates. Its negative control is a false
variant that the same function must refute. docs/proofs.md lists the claims.
"""

from quantumkinf.base.errors import require_extra

require_extra("proofs", "hypothesis", "sympy", "cvxpy", "qutip")

from proofs_check import estimates, quantities, strategies  # noqa: E402
from proofs_check.cases import Case  # noqa: E402
from proofs_check.catalogue import CLAIMS, TOPICS, check  # noqa: E402
from proofs_check.definition import Claim, Control, Evidence, claim  # noqa: E402
from proofs_check.joint_tests import JointTest, joint_test  # noqa: E402
from proofs_check.report import Failure, Outcome, Report  # noqa: E402

__all__ = [
    "CLAIMS",
    "TOPICS",
    "Case",
    "Claim",
    "Control",
    "Evidence",
    "Failure",
    "JointTest",
    "Outcome",
    "Report",
    "check",
    "claim",
    "estimates",
    "joint_test",
    "quantities",
    "strategies",
]
