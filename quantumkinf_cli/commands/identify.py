"""`quantumkinf identify`."""

import re
from typing import Annotated

from cyclopts import Parameter

from quantumkinf.base.errors import InputError
from quantumkinf_cli.commands.decide import listed_settings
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
    print_json,
    print_saved,
    print_table,
    print_text,
)
from quantumkinf_cli.saved_files import check_tables_of_means


def identify(
    instance: InstanceArguments = BUILT_IN,
    *,
    rule: Annotated[tuple[str, ...], Parameter(alias="--rules", show_default=False)] = (),
    delta: str = "0.05",
    epsilon: float = 0.0,
    settings: str | None = None,
    batch: Count = 100,
    runs: Count = 100,
    max_shots: Count = 10**9,
    experiment: ExperimentArguments = DEFAULT_EXPERIMENT,
    suffix: FigureFormat = "png",
    json: JsonFlag = False,
) -> None:
    """Simulate how many shots it takes to find the best arm.

    Parameters
    ----------
    rule
        Names, separated by commas: best-arm (the default, and the rule of decide), uniform,
        elimination, lucb, kl-lucb, or "all".
    delta
        The greatest chance of a wrong answer, or several separated by commas.
    epsilon
        An arm whose mean is less than this below the best is a right answer too.
    settings
        Measure each qubit on its own, and not the effect itself: "pauli", or a list such as
        XX,YY,ZZ.
    batch
        The shots in a job.
    runs
        The runs of each rule.
    max_shots
        The budget of a run. A run that reaches it is reported as undecided.
    """
    from bandits import spectral
    from bandits.spectral.identification.simulation import MEASURED
    from quantumkinf_cli.experiment_files import averaged, write_files

    check_tables_of_means(experiment.out, averaged(MEASURED))
    try:
        deltas = list(map(float, _words(delta)))
    except ValueError:
        raise InputError(f"--delta must be numbers such as 0.05,1e-6, not {delta!r}") from None
    loaded = instance.load(notes_in_report=not json, partial_allowed=settings is None)
    with compiling_notice():
        results = spectral.identify(
            loaded.checked_arms,
            loaded.checked_effect,
            deltas[0] if len(deltas) == 1 else deltas,
            epsilon,
            batch,
            runs,
            max_shots=max_shots,
            rules=_words(" ".join(rule)) or "best-arm",
            settings=listed_settings(settings),
            **experiment.options(),
        )
    summary = spectral.summarise_identification(results)
    files = write_files(results, experiment.out, suffix) if experiment.out else []
    if json:
        print_json(summary.to_dict() | {"adjustments": loaded.adjustments, "files": files})
        return
    columns = summary.printed_columns()
    print_table(list(columns), zip(*columns.values(), strict=True), title=summary.heading())
    for note in summary.footnotes():
        print_text(f"\n{note}")
    print_saved(files)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\s,]+", text.lower())
