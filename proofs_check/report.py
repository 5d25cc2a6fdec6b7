"""What a run of the catalogue found."""

from dataclasses import dataclass
from math import inf, nan
from pathlib import Path
from typing import Any

from proofs_check.cases import Case
from proofs_check.definition import Claim
from proofs_check.estimates import Comparison
from quantumkinf.base.results import Result, to_jsonable
from quantumkinf.files import write_instance


@dataclass(frozen=True)
class Failure:
    """A case on which a comparison failed or the library raised.

    Attributes
    ----------
    case : object
        The case, shrunk if it was drawn at random. For a claim about states it is a `Case`.
    reason : str
        The comparison that failed, or the exception.

    Examples
    --------
    >>> from proofs_check import Control, check, claim
    >>> from proofs_check.estimates import is_true
    >>> @claim(statement="rho is a qutrit.", source="none", control=Control("The same."))
    ... def qutrit(case):
    ...     yield is_true("d is 3", case.dimension == 3)
    >>> check(qutrit).outcomes["qutrit"].failure.reason
    'd is 3: 0 = 1 (tolerance 0)'
    """

    case: Any
    reason: str

    def write(self, path: str | Path) -> Path | None:
        """Write the case as an instance file, if it is one. Its `seed` replays the check."""
        if not isinstance(self.case, Case):
            return None
        rho, sigma, *others = self.case.arms
        arms = {"rho": rho, "sigma": sigma} | {f"arm{3 + i}": arm for i, arm in enumerate(others)}
        return write_instance(path, arms, self.case.effect, self.case.threshold)


@dataclass(frozen=True)
class Outcome:
    """The result of checking one claim.

    Attributes
    ----------
    claim : Claim
        The claim.
    cases : int
        The number of cases that could have refuted it.
    worst : Comparison or None
        The comparison that came closest to failing, or that failed.
    failure : Failure or None
        The case that refuted the claim, if any.
    control_refutation : Comparison or None
        The comparison that refuted the negative control or, of several, the one that came nearest
        to holding. If a control was not refuted, it is None and the check has not passed.
    seconds : float
        The CPU time taken.

    Examples
    --------
    >>> import proofs_check
    >>> arms, effect = [[[0.5, 0.45], [0.45, 0.5]], [[0.95, 0], [0, 0.05]]], [[1, 0], [0, 0]]
    >>> report = proofs_check.check("two-floors", arms=arms, effect=effect)
    >>> report.outcomes["two-floors"].verdict
    'passed'
    """

    claim: Claim
    cases: int
    worst: Comparison | None
    failure: Failure | None
    control_refutation: Comparison | None
    seconds: float

    @property
    def passed(self) -> bool:
        return self.failure is None and self.control_refutation is not None

    @property
    def verdict(self) -> str:
        if self.failure:
            return "FAILED"
        if not self.control_refutation:
            return "CONTROL MISSED"
        return "passed" if self.cases else "not applicable"

    @property
    def margin(self) -> float:
        """The least margin of any comparison; NaN if there was none with a tolerance."""
        return self.worst.margin if self.worst and self.worst.margin < inf else nan

    def to_dict(self) -> dict[str, Any]:
        claim = self.claim
        return to_jsonable(
            {
                **describe(claim),
                "verdict": self.verdict,
                "cases": self.cases,
                "worst_margin": self.margin,
                "worst": self.worst,
                "control_refutation": self.control_refutation,
                "failure": self.failure,
                "seconds": self.seconds,
            }
        )


@dataclass(frozen=True, repr=False, eq=False)
class Report(Result):
    """The result of checking several claims. It prints as a table.

    Attributes
    ----------
    outcomes : dict of str to Outcome
        The outcome of each claim, by its name.
    seed : int
        The seed that repeats the run.
    budget : float
        The budget that repeats the run.

    Examples
    --------
    >>> import proofs_check
    >>> arms, effect = [[[0.5, 0.45], [0.45, 0.5]], [[0.95, 0], [0, 0.05]]], [[1, 0], [0, 0]]
    >>> report = proofs_check.check("two-floors", arms=arms, effect=effect)
    >>> report.passed, list(report.outcomes)
    (True, ['two-floors'])
    """

    outcomes: dict[str, Outcome]
    seed: int
    budget: float

    @property
    def passed(self) -> bool:
        """Whether no claim was refuted and every control was."""
        return all(outcome.passed for outcome in self.outcomes.values())

    def heading(self) -> str:
        outcomes = self.outcomes.values()
        passed = sum(outcome.verdict == "passed" for outcome in outcomes)
        caught = sum(outcome.control_refutation is not None for outcome in outcomes)
        idle = sum(outcome.verdict == "not applicable" for outcome in outcomes)
        return (
            f"{passed} of {len(outcomes) - idle} claims passed, on "
            f"{sum(outcome.cases for outcome in outcomes):,} cases"
            + (f" ({idle} more did not apply)" if idle else "")
            + f"; {caught} of {len(outcomes)} negative controls were caught"
        )

    def table_columns(self) -> dict[str, Any]:
        outcomes = self.outcomes.values()
        return {
            "claim": list(self.outcomes),
            "evidence": [str(outcome.claim.evidence) for outcome in outcomes],
            "cases": [outcome.cases for outcome in outcomes],
            "worst margin": [float(f"{outcome.margin:.3g}") for outcome in outcomes],
            "control": ["caught" if one.control_refutation else "MISSED" for one in outcomes],
            "verdict": [outcome.verdict for outcome in outcomes],
        }

    def to_dict(self) -> dict[str, Any]:
        claims = [outcome.to_dict() for outcome in self.outcomes.values()]
        return {"passed": self.passed, "seed": self.seed, "budget": self.budget, "claims": claims}


def describe(claim: Claim) -> dict[str, str]:
    """A claim's entry in the catalogue."""
    return {
        "name": claim.name,
        "statement": claim.statement,
        "source": claim.source,
        "evidence": str(claim.evidence),
        "control": " ".join(control.statement for control in claim.controls),
    }
