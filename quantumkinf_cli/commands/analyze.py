"""`quantumkinf analyze`."""

from typing import TYPE_CHECKING, cast

from quantumkinf_cli.commands.constants import constants_of, print_constants
from quantumkinf_cli.commands.verify import check_arms, check_collapse_dimension, left_out_note
from quantumkinf_cli.constants_files import (
    CONSTANTS_FILE,
    check_constants_output,
    check_same_constants,
    constants_figures,
    write_constants,
)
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
from quantumkinf_cli.report import Analysis, check_report_output, write_report
from quantumkinf_cli.saved_files import check_tables_of_means, write_figures

if TYPE_CHECKING:
    from bandits.spectral import Summary

#: The floor at finite time takes about 0.05 s an arm to draw.
_MOST_ARMS_FOR_FLOOR = 20


def analyze(
    instance: InstanceArguments = BUILT_IN,
    *,
    horizon: Count = 10_000,
    runs: Count = 100,
    experiment: ExperimentArguments = DEFAULT_EXPERIMENT,
    suffix: FigureFormat = "png",
    json: JsonFlag = False,
) -> int:
    """Regret constants, the collapse check and a KL-UCB simulation, in one run.

    With --out, it also writes all of this as one page, report.html.

    Parameters
    ----------
    horizon
        The rounds in a simulated run, such as 1e6.
    runs
        The simulated runs.
    """
    from bandits import spectral
    from bandits.spectral.results import MEASURED
    from quantumkinf_cli.experiment_files import write_tables

    out = experiment.out and experiment.out.expanduser()
    check_tables_of_means(out, MEASURED)
    loaded = instance.load(notes_in_report=not json, partial_allowed=True)
    arms, effect = loaded.checked_arms, loaded.checked_effect
    has_whole_states = len(loaded.partial_arms) < len(arms)
    if has_whole_states:
        check_collapse_dimension(loaded)
    found = None
    if out and out.exists():
        check_report_output(out)
        check_constants_output(loaded, instance.minimise, out)
        if (out / CONSTANTS_FILE).exists():
            # Only the constants tell apart two instances whose arms have the same means.
            found = constants_of(loaded, instance.minimise, seed=experiment.seed)
            check_same_constants(found, loaded, out)
    # Otherwise the simulation comes first, so that a fault in its options wastes no solver time.
    with compiling_notice():
        results = spectral.simulate(arms, effect, ["kl-ucb"], horizon, runs, **experiment.options())
    summary = cast("Summary", spectral.summarise(results))
    found = found or constants_of(loaded, instance.minimise, seed=experiment.seed)
    check = check_arms(loaded, experiment.seed) if has_whole_states else None
    files = []
    if out:
        from bandits.plots.spectral import plot_pulls, plot_regret

        files += [write_constants(found, loaded, out), *write_tables(results, out)]
        figures = {
            "regret": plot_regret(results, floor=len(arms) <= _MOST_ARMS_FOR_FLOOR),
            "pulls": plot_pulls(results),
            **constants_figures(found, loaded, instance.minimise),
        }
        files += write_figures(figures, out, suffix)
        analysis = Analysis(instance, loaded, found, check, summary, figures)
        files.append(write_report(analysis, out, suffix))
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
