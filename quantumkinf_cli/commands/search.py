"""`quantumkinf search`."""

from math import inf
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from quantumkinf_cli.experiment_arguments import Count
from quantumkinf_cli.instance_arguments import BUILT_IN, InstanceArguments
from quantumkinf_cli.output import FigureFormat, JsonFlag, print_json, print_saved

_Repeated = Annotated[
    tuple[str, ...], Parameter(show_default=False, json_list=False, allow_leading_hyphen=True)
]
_QUBIT_ENVELOPE = 8


def search(
    instance: InstanceArguments = BUILT_IN,
    *,
    arm: str | None = None,
    threshold: Annotated[float | None, Parameter(allow_leading_hyphen=True)] = None,
    copies: Count = 2,
    fixed: _Repeated = (),
    alternative: _Repeated = (),
    outcomes: Count | None = None,
    up_to: Count | None = None,
    starts: Count = 8,
    seed: Count = 0,
    workers: Count = 1,
    out: Path | None = None,
    suffix: FigureFormat = "png",
    json: JsonFlag = False,
) -> None:
    """Search many-copy measurements for an advantage over K_inf.

    Parameters
    ----------
    arm
        The name of the arm to study. By default the one that costs the most regret.
    threshold
        The mean reward that bounds the half-space. By default the instance file's, or else the
        best arm's mean.
    copies
        The copies that are measured together.
    fixed
        Also search against a slice, such as "Y=0": a Pauli sum or a file, and its mean. It may be
        given several times. For a qubit, by default the plane through the arm and the reward.
    alternative
        Also search against this arm alone; given several times, against that list.
    outcomes
        Search POVMs with this many outcomes, in place of projective bases.
    up_to
        The most copies for the envelope K^(n). By default 8 for a qubit, otherwise --copies.
    starts
        The random measurements from which each search starts.
    seed
        The seed of those starts.
    workers
        The processes that share the starts; the result does not depend on it.
    out
        A folder for the result as JSON, and for plots.
    """
    from quantumkinf.blocks import block_chain
    from quantumkinf_cli import search_report
    from quantumkinf_cli.search_question import pose

    loaded = instance.load(notes_in_report=not json)
    question = pose(loaded, arm, threshold, fixed, alternative)
    if up_to is None and len(loaded.effect) == 2:
        up_to = _QUBIT_ENVELOPE
    asked = search_report.asked(
        question, seed, copies=copies, outcomes=outcomes, up_to=up_to, starts=starts
    )
    if out:  # before the search, so that a folder that cannot be used wastes none of it
        out = out.expanduser()
        out.mkdir(parents=True, exist_ok=True)
        search_report.check_replaceable(asked, out)
    chain = block_chain(
        *question.problem,
        copies,
        seed,
        up_to=up_to,
        fixed=question.fixed,
        alternatives=question.alternatives,
        outcomes=outcomes,
        starts=starts,
        workers=workers,
    )
    record = asked | chain.to_dict() | {"adjustments": loaded.adjustments}
    files = [search_report.write_record(record, out)] if out else []
    if out and 0 < chain.k_inf < inf:
        files += search_report.write_figures(question, chain, out, suffix)
    if json:
        print_json(record | {"files": files})
    else:
        search_report.print_chain(question, chain)
        print_saved(files)
