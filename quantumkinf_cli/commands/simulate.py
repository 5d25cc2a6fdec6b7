"""`quantumkinf simulate`."""

import re
import warnings
from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

from cyclopts import Parameter

from quantumkinf.base.results import digits_for_error
from quantumkinf.files import Instance
from quantumkinf.files.array_files import Location, read_arrays
from quantumkinf_cli.experiment_arguments import (
    DEFAULT_EXPERIMENT,
    Count,
    ExperimentArguments,
    compiling_notice,
)
from quantumkinf_cli.instance_arguments import BUILT_IN, InstanceArguments
from quantumkinf_cli.output import (
    FigureFormat,
    JsonFlag,
    cell_text,
    print_json,
    print_saved,
    print_table,
    print_text,
)
from quantumkinf_cli.saved_files import check_tables_of_means

if TYPE_CHECKING:
    from bandits.spectral import Summary

_SHOWN_ARMS = 20


def simulate(
    instance: InstanceArguments = BUILT_IN,
    *,
    policy: Annotated[tuple[str, ...], Parameter(alias="--policies", show_default=False)] = (),
    measurement: Annotated[tuple[Path, ...], Parameter(show_default=False)] = (),
    horizon: Count = 10_000,
    runs: Count = 100,
    batch: Count = 1,
    delay: Count = 0,
    experiment: ExperimentArguments = DEFAULT_EXPERIMENT,
    suffix: FigureFormat = "png",
    json: JsonFlag = False,
) -> None:
    """Simulate bandit policies that measure one copy at a time.

    Parameters
    ----------
    policy
        Names, separated by commas: kl-ucb (the default), kl-ucb-log, kl-ucb-plus, kl-ucb-binary,
        ucb1, imed, thompson, or "all" for these seven; fixed-spectral, fixed-complete,
        fixed-tilted, adaptive-basis, or "baselines" for these four. Parameters go in brackets,
        as in "ucb1(alpha=1)".
    measurement
        A file with the effects of a POVM, to add the baseline that always measures it. It runs
        beside fixed-spectral, which has the same rule and the best measurement.
    horizon
        The rounds in a run, such as 1e9.
    runs
        The runs of each policy.
    batch
        The shots in a job. A policy chooses one arm for a whole job.
    delay
        The rounds that pass between the end of a job and the arrival of its outcomes.
    """
    from bandits import spectral
    from bandits.spectral.results import MEASURED
    from quantumkinf_cli.experiment_files import write_files

    check_tables_of_means(experiment.out, MEASURED)
    loaded = instance.load(notes_in_report=not json, partial_allowed=True)
    # Only under one rule is a difference in regret due to the measurement.
    names = (*policy, "fixed-spectral") if measurement else policy or ("kl-ucb",)
    policies = _named(names) | {str(path): _measuring(path, loaded) for path in measurement}
    options: dict[str, Any] = experiment.options() | {"batch": batch, "delay": delay}
    # The tables report a blind measurement.
    blindness = warnings.catch_warnings(action="ignore", category=spectral.BlindMeasurementWarning)
    with compiling_notice(), blindness:
        results = spectral.simulate(
            loaded.checked_arms, loaded.checked_effect, policies, horizon, runs, **options
        )
    summary = cast("Summary", spectral.summarise(results))
    files = write_files(results, experiment.out, suffix) if experiment.out else []
    if json:
        print_json(summary.to_dict() | {"adjustments": loaded.adjustments, "files": files})
        return
    _print_regret(summary)
    _print_pulls(summary)
    print_saved(files)


def _named(lists: tuple[str, ...]) -> dict[str, Any]:
    from bandits.spectral import BASELINES, POLICIES

    groups = {"all": POLICIES, "baselines": tuple(BASELINES)}
    words = re.findall(r"[^\s,(]*\(.*?\)+|[^\s,]+", " ".join(lists).lower())
    return {name: name for word in words for name in groups.get(word, [word])}


def _measuring(path: Path, instance: Instance) -> Any:
    from bandits.spectral import FixedMeasurement
    from quantumkinf.base.observables import as_measurement

    arrays = list(read_arrays(Location.parse(path)).values())
    effects = arrays[0] if len(arrays) == 1 else arrays
    return FixedMeasurement(as_measurement(effects, str(path), len(instance.effect)))


def _print_regret(summary: "Summary") -> None:
    columns = summary.printed_columns()
    constants = [cell_text(row.constant, 5) for row in summary.policies]
    regret = ["regret", "standard error", "95% from", "to", "median", "95% quantile", "maximum"]
    print_table(
        ["policy", *regret, "constant of its measurement"],
        zip(*columns.values(), constants, strict=True),
        title=summary.heading(),
    )
    print_text(f"\nAsymptote {summary.single_copy:.6g} ln T: {summary.asymptote:.6g}")
    if not isnan(summary.regret_bound):
        print_text(f"Finite-time bound for kl-ucb: {summary.regret_bound:.6g}")
    for note in summary.notes:
        print_text(note)
    for row in summary.policies:
        if row.blind_to:
            print_text(
                f"{row.name} is blind: it cannot tell {', '.join(map(str, row.blind_to))} "
                "from a state as good as the best arm."
            )
    print_text()


def _print_pulls(summary: "Summary") -> None:
    rows = [
        [
            arm.name,
            *_rounded(*arm[1:]),
            *(digits_for_error(row.pulls[at], row.pull_errors[at]) for row in summary.policies),
        ]
        for at, arm in enumerate(summary.arms[:_SHOWN_ARMS])
    ]
    theory = ["arm", "mean", "gap", "K_inf", "kl-ucb predicted", "kl-ucb bound"]
    print_table(
        [*theory, *(row.name for row in summary.policies)],
        rows,
        title="Pulls of each arm: the theory for kl-ucb, and each policy's mean over the runs",
    )
    if hidden := len(summary.arms) - len(rows):
        print_text(f"... and {hidden:,} more arms, which --json lists")


def _rounded(*figures: float) -> list[str]:
    return [f"{figure:,.0f}" if figure >= 10_000 else cell_text(figure, 5) for figure in figures]
