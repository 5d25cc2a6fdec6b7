"""`quantumkinf analyze`."""

from typing import TYPE_CHECKING

from quantumkinf_cli.commands.constants import (
    CONSTANTS_FILE,
    check_constants_output,
    constants_of,
    print_constants,
    write_constants,
)
from quantumkinf_cli.commands.verify import check_arms, check_collapse_dimension, left_out_note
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
    from bandits.spectral import Summary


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

    loaded = instance.load(notes_in_report=not json, partial_allowed=True)
    arms, effect = loaded.checked_arms, loaded.checked_effect
    has_whole_states = len(loaded.partial_arms) < len(arms)
    if has_whole_states:
        check_collapse_dimension(loaded)
    found = None
    if experiment.out and (experiment.out.expanduser() / CONSTANTS_FILE).exists():
        # Only the constants can tell whether that table is of this instance.
        found = constants_of(loaded, instance.minimise, seed=experiment.seed)
        check_constants_output(found, experiment.out)
    # Otherwise the simulation comes first, so that a fault in its options wastes no solver time.
    with compiling_notice():
        results = spectral.simulate(arms, effect, ["kl-ucb"], horizon, runs, **experiment.options())
    summary = spectral.summarise(results)
    found = found or constants_of(loaded, instance.minimise, seed=experiment.seed)
    check = check_arms(loaded, experiment.seed) if has_whole_states else None
    files = []
    if experiment.out:
        files += write_files(results, experiment.out)
        files += write_constants(found, loaded, experiment.out, minimise=instance.minimise)
    if json:
        parts = {"collapse": check.to_dict() if check else None, "simulation": summary}
        print_json(found.to_dict() | parts | {"adjustments": loaded.adjustments, "files": files})
    else:
        print_constants(found)
        print_text()
        if check:
            check.print_minimum()
            check.print_verdict()
        else:
            print_text(f"note: {left_out_note(loaded.partial_arms)}")
        print_text()
        _print_simulation(summary)
        print_saved(files)
    return int(check is not None and not check.holds)


def _print_simulation(summary: "Summary") -> None:
    (policy,) = summary.policies
    printed = summary.printed_columns()
    regret = [printed[name][0] for name in ("regret", "low", "high")]
    theory = [cell_text(figure, digits=5) for figure in (summary.asymptote, summary.regret_bound)]
    print_table(
        ["policy", "regret", "95% from", "to", "constant x ln T", "finite-time bound"],
        [[policy.name, *regret, *theory]],
        title=summary.heading(),
    )
