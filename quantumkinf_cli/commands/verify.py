"""`quantumkinf verify`, and the collapse check as `analyze` also reports it."""

from dataclasses import dataclass, fields, replace
from typing import Annotated, Any

from cyclopts import Parameter

from quantumkinf.base.limits import MAX_COLLAPSE_DIMENSION, check_dimension
from quantumkinf.base.observables import spectral_laws
from quantumkinf.base.states import as_arms
from quantumkinf.collapse.verify import TOLERANCE, CollapseReport, verify_collapse
from quantumkinf.files import Instance
from quantumkinf_cli.experiment_arguments import Count
from quantumkinf_cli.instance_arguments import BUILT_IN, InstanceArguments
from quantumkinf_cli.output import JsonFlag, print_json, print_table, print_text

# The collapse check of an instance's arms, as `verify` and `analyze` report it.


_MATRICES = ("minimiser", "witness")


@dataclass(frozen=True)
class ArmsCheck:
    """The collapse report of a stack of arms, with their names."""

    names: list[str]
    threshold: float
    report: CollapseReport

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

    def print_verdict(self) -> None:
        count = len(self.names)
        failed = count - int(self.report.holds.sum())
        if failed:
            print_text(f"\nThe check FAILED for {failed} of {count} arms, to within {TOLERANCE:g}.")
        elif self.report.analytic.any():
            print_text(f"\nThe collapse holds for every arm listed, to within {TOLERANCE:g}.")
        else:
            print_text(
                "\nEvery arm listed reaches the threshold, so the collapse is only 0 = 0; "
                "verify --threshold sets a higher one."
            )

    def _print(self, columns: dict[str, Any], title: str) -> None:
        print_table(["arm", *columns], zip(self.names, *columns.values(), strict=True), title=title)


def check_arms(instance: Instance, seed: int, names: tuple[str, ...] = ()) -> ArmsCheck:
    """Check the named arms, or else all, at the instance's threshold."""
    check_size(instance)
    chosen = {name: instance.arm(name) for name in names} or instance.arms
    threshold = instance.threshold
    if threshold is None:
        threshold = spectral_laws(instance.arms, instance.effect).best_mean
    report = verify_collapse(as_arms(chosen), instance.effect, threshold, seed)
    return ArmsCheck(list(chosen), threshold, report)


def check_size(instance: Instance) -> None:
    dimension = len(instance.effect)
    check_dimension(dimension, "for the collapse check, each arm", MAX_COLLAPSE_DIMENSION)


# `quantumkinf verify`.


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
    loaded = instance.load(notes_in_report=not json)
    if threshold is not None:
        loaded = replace(loaded, threshold=threshold)
    check = check_arms(loaded, seed, arm)
    if json:
        print_json(check.to_dict() | {"adjustments": loaded.adjustments})
    else:
        check.print_minimum()
        print_text()
        check.print_saddle()
        check.print_verdict()
    return int(not check.holds)
