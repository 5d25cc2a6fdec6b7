"""`quantumkinf verify`."""

from dataclasses import replace
from typing import Annotated

from cyclopts import Parameter

from quantumkinf_cli.collapse_check import check_arms
from quantumkinf_cli.experiment_arguments import Count
from quantumkinf_cli.instance_arguments import BUILT_IN, InstanceArguments
from quantumkinf_cli.output import JsonFlag, print_json, print_text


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
