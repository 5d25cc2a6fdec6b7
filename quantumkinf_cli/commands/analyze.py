"""`quantumkinf analyze`."""

from typing import TYPE_CHECKING

from quantumkinf.regret.constants import regret_constants
from quantumkinf_cli.commands.constants import (
    CONSTANTS_FILE,
    check_constants_output,
    print_constants,
    write_constants,
)
from quantumkinf_cli.commands.verify import check_arms, check_size
from quantumkinf_cli.experiment_arguments import (
    DEFAULT_EXPERIMENT,
    Count,
    ExperimentArguments,
    compiling_notice,
)
from quantumkinf_cli.instance_arguments import BUILT_IN, InstanceArguments
from quantumkinf_cli.output import (
    JsonFlag,
    cell_text,
    print_json,
    print_saved,
    print_table,
    print_text,
)

if TYPE_CHECKING:
    from bandits.spectral.results import Summary


def analyze(
    instance: InstanceArguments = BUILT_IN,
    *,
    horizon: Count = 10_000,
    runs: Count = 100,
    experiment: ExperimentArguments = DEFAULT_EXPERIMENT,
    json: JsonFlag = False,
) -> int:
    """Regret constants, the collapse check and a KL-UCB simulation, in one run.

    Parameters
    ----------
    horizon
        The rounds in a simulated run, such as 1e6.
    runs
        The simulated runs.
    """
    from bandits import spectral
    from quantumkinf_cli.experiment_files import write_files

    loaded = instance.load(notes_in_report=not json)
    check_size(loaded)
    found = None
    if experiment.out and (experiment.out.expanduser() / CONSTANTS_FILE).exists():
        # Only the constants can tell whether that table is of this instance.
        found = regret_constants(loaded.arms, loaded.effect)
        check_constants_output(found, experiment.out)
    # Otherwise the simulation comes first, so that a fault in its options wastes no solver time.
    with compiling_notice():
        results = spectral.simulate(
            loaded.arms, loaded.effect, ["kl-ucb"], horizon, runs, **experiment.options()
        )
    summary = spectral.summarise(results)
    found = found or regret_constants(loaded.arms, loaded.effect)
    check = check_arms(loaded, experiment.seed)
    files = []
    if experiment.out:
        files += write_files(results, experiment.out)
        files += write_constants(found, loaded, experiment.out)
    if json:
        parts = {"collapse": check.to_dict(), "simulation": summary}
        print_json(found.to_dict() | parts | {"adjustments": loaded.adjustments, "files": files})
    else:
        print_constants(found)
        print_text()
        check.print_minimum()
        check.print_verdict()
        print_text()
        _print_simulation(summary)
        print_saved(files)
    return int(not check.holds)


def _print_simulation(summary: "Summary") -> None:
    (policy,) = summary.policies
    figures = policy.regret, policy.low, policy.high, summary.asymptote, summary.regret_bound
    print_table(
        ["policy", "regret", "95% from", "to", "constant x ln T", "finite-time bound"],
        [[policy.name, *(cell_text(figure, digits=5) for figure in figures)]],
        title=summary.heading(),
    )
