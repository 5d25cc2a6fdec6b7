"""`quantumkinf verify`, and the collapse check as `analyze` also reports it."""

from dataclasses import dataclass, fields
from typing import Annotated, Any

from cyclopts import Parameter

from quantumkinf.base.errors import InputError
from quantumkinf.base.limits import MAX_COLLAPSE_DIMENSION, check_dimension
from quantumkinf.base.observables import spectral_laws
from quantumkinf.base.states import as_arms
from quantumkinf.collapse.verify import TOLERANCE, CollapseReport, verify_collapse
from quantumkinf.files import Instance
from quantumkinf_cli.experiment_arguments import Count
from quantumkinf_cli.instance_arguments import BUILT_IN, InstanceArguments
from quantumkinf_cli.output import JsonFlag, print_json, print_table, print_text

_MATRICES = ("minimiser", "witness")


@dataclass(frozen=True)
class ArmsCheck:
    """The collapse report of a stack of arms, with their names."""

    names: list[str]
    threshold: float
    report: CollapseReport
    left_out: list[str]  #: arms of which only the spectral law is known

    @property
    def holds(self) -> bool:
        return bool(self.report.holds.all())

    def to_dict(self) -> dict[str, Any]:
        keys = [field.name for field in fields(self.report) if field.name not in _MATRICES]
        rows = zip(self.names, *(getattr(self.report, key) for key in keys), strict=True)
        return {
            "holds": self.holds,
            "threshold": self.threshold,
            "tolerance": TOLERANCE,
            "left_out": self.left_out,
            "arms": [dict(zip(["name", *keys], row, strict=True)) for row in rows],
        }

    def print_minimum(self) -> None:
        report = self.report
        columns = {
            "K_inf": report.analytic,
            "least D_M found": report.numerical,
            "its lower bound": report.lower,
            "distance to witness": [float(f"{gap:.1e}") for gap in report.witness_distance],
            "holds": report.holds,
        }
        self._print(columns, f"Spectral collapse at the threshold {self.threshold:.12g}")

    def print_saddle(self) -> None:
        report = self.report
        columns = {
            "random POVMs": report.best_random_measurement,
            "<= best POVM": report.best_measurement,
            "<= K_inf": report.analytic,
            "<= worst state": report.worst_state,
            "<= random states": report.worst_random_state,
        }
        self._print(columns, "Saddle point: POVMs against the witness, states against the effect")

    def verdict(self) -> str:
        count = len(self.names)
        if failed := count - int(self.report.holds.sum()):
            return f"The check FAILED for {failed} of {count} arms, to within {TOLERANCE:g}."
        if self.report.analytic.any():
            return f"The collapse holds for every arm listed, to within {TOLERANCE:g}."
        return (
            "Every arm listed reaches the threshold, so the collapse is only 0 = 0; "
            "verify --threshold sets a higher one."
        )

    def print_verdict(self) -> None:
        print_text(f"\n{self.verdict()}")
        if self.left_out:
            print_text(f"note: {left_out_note(self.left_out)}")

    def _print(self, columns: dict[str, Any], title: str) -> None:
        print_table(["arm", *columns], zip(self.names, *columns.values(), strict=True), title=title)


def check_arms(
    instance: Instance, seed: int, names: tuple[str, ...] = (), threshold: float | None = None
) -> ArmsCheck:
    """Check the named arms, or else all whose states are known, by default at the best mean."""
    check_collapse_dimension(instance)
    for name in names:
        instance.arm(name)  # refuses a misspelt name
    arms, effect = instance.checked_arms, instance.checked_effect
    unknown = set(instance.partial_arms)
    left_out = [name for name in names or arms if name in unknown]
    chosen = {name: arms[name] for name in names or arms if name not in unknown}
    if not chosen:
        raise InputError(f"{left_out_note(left_out)}; give all the Pauli means of an arm")
    if threshold is None:
        threshold = instance.threshold
    if threshold is None:
        threshold = spectral_laws(arms, effect).best_mean
    report = verify_collapse(as_arms(chosen), effect, threshold, seed, **instance.prior)
    return ArmsCheck(list(chosen), threshold, report, left_out)


def check_collapse_dimension(instance: Instance) -> None:
    dimension = len(instance.effect)
    check_dimension(dimension, "for the collapse check, each arm", MAX_COLLAPSE_DIMENSION)


def left_out_note(names: list[str]) -> str:
    return (
        "the collapse check needs whole states, "
        f"and only the spectral law is known of {', '.join(names)}"
    )


def verify(
    instance: InstanceArguments = BUILT_IN,
    *,
    threshold: Annotated[float | None, Parameter(allow_leading_hyphen=True)] = None,
    arm: Annotated[tuple[str, ...], Parameter(show_default=False, json_list=False)] = (),
    seed: Count = 0,
    json: JsonFlag = False,
) -> int:
    """Check the spectral collapse numerically for each arm.

    Parameters
    ----------
    threshold
        The mean reward that bounds the half-space. By default the instance file's, or else the
        best arm's mean.
    arm
        The name of an arm to check, in place of all. It may be given several times.
    seed
        The seed of the random starts, measurements and states.
    """
    loaded = instance.load(notes_in_report=not json, partial_allowed=True, uses_prior=True)
    check = check_arms(loaded, seed, arm, instance.as_reward(threshold))
    if json:
        print_json(check.to_dict() | {"adjustments": loaded.adjustments})
    else:
        check.print_minimum()
        print_text()
        check.print_saddle()
        check.print_verdict()
    return int(not check.holds)
