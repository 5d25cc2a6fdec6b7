"""`quantumkinf check`: test the theorems, and report the result for each claim."""

import shlex
import sys
from dataclasses import replace
from itertools import count
from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from quantumkinf.base.errors import InputError
from quantumkinf_cli.app import FAILED
from quantumkinf_cli.experiment_arguments import Count, compiling_notice
from quantumkinf_cli.instance_arguments import BUILT_IN, InstanceArguments
from quantumkinf_cli.output import (
    JsonFlag,
    print_heading,
    print_json,
    print_status,
    print_table,
    print_text,
)

if TYPE_CHECKING:
    from proofs_check.report import Failure, Outcome, Report


def check(
    instance: InstanceArguments = BUILT_IN,
    *,
    claims: Annotated[
        tuple[str, ...], Parameter(name="--claim", show_default=False, json_list=False)
    ] = (),
    threshold: Annotated[float | None, Parameter(allow_leading_hyphen=True)] = None,
    seed: Count = 0,
    budget: float = 1.0,
    jobs: Count | None = None,
    out: Path = Path("counterexamples"),
    list_claims: Annotated[bool, Parameter(name="--list")] = False,
    json: JsonFlag = False,
) -> int:
    """Test the theorems on random instances or, given files, on your own.

    Parameters
    ----------
    claims
        Names of claims or topics, repeated or separated by commas. By default, all.
    threshold
        The mean reward that bounds your instance's half-space. By default the instance file's,
        or else the best arm's mean.
    seed
        Fixes every random choice.
    budget
        Multiplies the number of cases. With 0, only the fixed examples are checked.
    jobs
        How many processes share the claims. By default, one for each core.
    out
        The folder for counterexamples. It is made only if a claim fails.
    list_claims
        Print each claim's statement, source and negative control, and check nothing.
    """
    import proofs_check

    names = [name.strip() for entry in claims for name in entry.split(",")] or None
    if list_claims:
        _print_catalogue(names, json)
        return 0
    for file in instance.files:
        if str(file) in proofs_check.CLAIMS | proofs_check.TOPICS and not file.exists():
            raise InputError(f"there is no file {file}; to check those claims, use --claim {file}")
    out = out.expanduser()
    if out.exists() and not out.is_dir():
        raise InputError(f"--out must be a folder, but {out} is a file")
    own = instance.load() if instance.files or instance.effect or threshold is not None else None
    threshold = instance.as_reward(threshold)
    if own and threshold is not None:
        own = replace(own, threshold=threshold)
    files: dict[str, Path | None] = {}

    def note(outcome: "Outcome") -> None:
        # Written at once, so that interrupting a long run loses no counterexample.
        if outcome.failure:
            files[outcome.claim.name] = _saved(outcome.failure, out, outcome.claim.name)
        if sys.stderr.isatty() or outcome.failure:
            print_status(f"{outcome.claim.name}: {outcome.verdict}")

    given: dict[str, Any] = {}
    if own:
        given = {"arms": own.arms, "effect": own.effect, "threshold": own.threshold}
    with compiling_notice():
        report = proofs_check.check(
            names, **given, seed=seed, budget=budget, on_outcome=note, jobs=jobs
        )
    if json:
        written = {name: str(path) for name, path in files.items() if path}
        adjustments = own.adjustments if own else ()
        print_json(report.to_dict() | {"counterexamples": written, "adjustments": adjustments})
    else:
        _print_report(report, files)
    return 0 if report.passed else FAILED


def _print_catalogue(names: list[str] | None, json: bool) -> None:
    from proofs_check.catalogue import select
    from proofs_check.report import describe

    entries = [describe(claim) for claim in select(names)]
    if json:
        print_json({"claims": entries})
        return
    for entry in entries:
        print_heading("{name} ({evidence}; {source})".format_map(entry))
        print_text("  {statement}\n  False variant: {control}\n".format_map(entry))


def _print_report(report: "Report", files: dict[str, Path | None]) -> None:
    columns = report.table_columns()
    columns["worst margin"] = [None if isnan(m) else f"{m:.3g}" for m in columns["worst margin"]]
    print_table(list(columns), zip(*columns.values(), strict=True))
    print_text(f"\n{report.heading()}.")
    print_text(
        "A margin is the room left in units of the tolerance: 1 at equality, negative on failure."
    )
    for name, outcome in report.outcomes.items():
        if outcome.failure:
            print_text()
            print_heading(f"{name}: {outcome.claim.statement}")
            _print_failure(name, outcome.failure, files[name])


def _print_failure(name: str, failure: "Failure", path: Path | None) -> None:
    print_text(f"  {failure.reason}")
    if path:
        options = f"--claim {name} --seed {failure.case.seed}"
        print_text(f"  Replay: quantumkinf check {shlex.quote(str(path))} {options}")
    else:
        print_text(f"  Case: {failure.case}")


def _saved(failure: "Failure", folder: Path, name: str) -> Path | None:
    """An earlier counterexample is never overwritten, and a failed write does not end the run."""
    paths = (folder / f"{name}{f'-{number}' if number > 1 else ''}.toml" for number in count(1))
    try:
        return failure.write(next(path for path in paths if not path.exists()))
    except (OSError, InputError) as error:
        print_status(f"could not save the counterexample: {error}")
        return None
