"""`quantumkinf qdn`. The library is imported only when needed, so that `--help` is quick."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from quantumkinf.base.errors import InputError
from quantumkinf.base.writing import check_output, write_file
from quantumkinf_cli.experiment_arguments import (
    DEFAULT_EXPERIMENT,
    Count,
    ExperimentArguments,
    compiling_notice,
)
from quantumkinf_cli.output import (
    FigureFormat,
    JsonFlag,
    print_json,
    print_saved,
    print_status,
    print_table,
    print_text,
)
from quantumkinf_cli.saved_files import check_tables_of_means, foreign_table, write_figures

if TYPE_CHECKING:
    from bandits.qdn.attackers import Attacker
    from bandits.qdn.costs import Cost
    from bandits.qdn.results import Summary

#: The scenario in which --paper measures time and memory, as Table II does.
TIMED_SCENARIO = "all-idle"
_SHOWN_STATES = 4


def qdn(
    scenario: str | None = None,
    *,
    agent: Annotated[tuple[str, ...], Parameter(alias="--agents", show_default=False)] = (),
    attacker: str | None = None,
    horizon: Count | None = None,
    runs: Count = 10,
    paper: bool = False,
    experiment: ExperimentArguments = DEFAULT_EXPERIMENT,
    suffix: FigureFormat = "png",
    json: JsonFlag = False,
) -> None:
    """Simulate entanglement routing under attack in a quantum data network.

    Parameters
    ----------
    scenario
        A scenario file, or one of all-busy (the default), all-idle, half-half, state-shift,
        adaptive, attack-shift.
    agent
        Names, separated by commas: link-model and exp-neural-ucb (the default), g-neural-ucb,
        exp-ucb, neural-ucb-random, the baselines even-thompson, even-exp3, random and oracle,
        or "all".
    attacker
        Replaces the scenario's attacker: none, adaptive, most-used, or most-used:WINDOW.
    horizon
        Replaces the scenario's number of slots.
    runs
        The runs of each agent.
    paper
        Run every agent in the six scenarios of arXiv:2411.00316, and write the counterparts of
        its Figures 4 to 9 and Table II to --out.
    """
    from bandits.qdn import simulate, summarise
    from bandits.qdn.simulation import DEFAULT_AGENTS, MEASURED
    from quantumkinf_cli.experiment_files import write_files

    if paper:
        if scenario or agent or attacker:
            raise InputError("--paper sets the scenarios, agents and attackers: leave those out")
        return _reproduce_paper(runs, horizon, experiment, suffix, json)
    check_tables_of_means(experiment.out, MEASURED)
    with compiling_notice():
        results = simulate(
            "all-busy" if scenario is None else scenario,
            _named(agent) if agent else DEFAULT_AGENTS,
            runs,
            attacker=None if attacker is None else _attacker(attacker),
            horizon=horizon,
            **experiment.options(),
        )
    summary = summarise(results)
    files = write_files(results, experiment.out, suffix) if experiment.out else []
    if json:
        return print_json(summary.to_dict() | {"files": files})
    _print_summary(summary)
    return print_saved(files)


def _named(lists: tuple[str, ...]) -> dict[str, str]:
    from bandits.qdn import AGENTS

    words = " ".join(lists).lower().replace(",", " ").split()
    every = [*AGENTS, "oracle"]
    return {name: name for word in words for name in (every if word == "all" else [word])}


def _attacker(text: str) -> "Attacker | str":
    from bandits.qdn import MostUsed

    kind, _, window = text.lower().partition(":")
    if kind in ("markov", "periodic"):
        raise InputError(f"a {kind} attacker needs more than a name: give it in a scenario file")
    if kind != "most-used" or not window:
        return text.lower()
    if not window.isdecimal():
        raise InputError(f"the window must be a whole number, as in most-used:50; found {window!r}")
    return MostUsed(int(window))


def _print_summary(summary: "Summary") -> None:
    print_table(
        ["agent", "expected reward", "regret", "slots attacked"],
        zip(*summary.printed_columns().values(), strict=True),
        title=summary.heading(),
    )
    print_text("± is a standard error.\n" if summary.runs > 1 else "")
    states = list(summary.paths[0].best_success)[:_SHOWN_STATES]
    print_table(
        ["path", *states, *(row.name for row in summary.agents)],
        (
            [
                f"{place}: {path.route}",
                *(f"{path.best_success[state]:#.4g}" for state in states),
                *(f"{row.shares[place]:.1%}" for row in summary.agents),
            ]
            for place, path in enumerate(summary.paths)
        ),
        title="Each path's best success rate by state, and its share of each agent's slots",
    )


def _reproduce_paper(
    runs: int, horizon: int | None, experiment: ExperimentArguments, suffix: str, json: bool
) -> None:
    """Each scenario is stored in a folder of its own under `experiment.out`."""
    from bandits.experiments.results import RESULTS_FILE
    from bandits.plots.qdn import paper_figures
    from bandits.qdn import AGENTS, SCENARIOS, load_scenario, simulate, summarise
    from bandits.qdn.costs import Cost, measure_costs
    from bandits.qdn.results import AgentSummary
    from bandits.qdn.simulation import check_saving
    from quantumkinf.files.csv_tables import csv_text

    if experiment.out is None:
        raise InputError("--paper needs --out, a folder for its figures and tables")
    folder = experiment.out.expanduser()
    scenarios = {name: load_scenario(name) for name in SCENARIOS}
    if horizon is not None:
        scenarios = {name: replace(each, horizon=horizon) for name, each in scenarios.items()}
    headers = {
        "table-2.csv": Cost._fields,
        "totals.csv": ("scenario", "agent", *AgentSummary._fields[1:-1]),
    }
    for name, header in headers.items():
        check_output(folder / name, foreign_table(header))
    results = {}
    with compiling_notice():
        for name, scenario in scenarios.items():
            check_saving(
                scenario, list(AGENTS), runs, experiment.seed, folder / name / RESULTS_FILE
            )
        for name, scenario in scenarios.items():
            options = replace(experiment, out=folder / name).options()
            results[name] = simulate(scenario, list(AGENTS), runs, **options)
            print_status(f"finished {name}, {len(results)} of {len(scenarios)}")
        costs = measure_costs(scenarios[TIMED_SCENARIO], list(AGENTS), experiment.seed)
    summaries = list(map(summarise, results.values()))
    totals = [[each.scenario, *row[:-1]] for each in summaries for row in each.agents]
    files = write_figures(paper_figures(results), folder, suffix)
    tables: list[list[list[object]]] = [[list(cost) for cost in costs], totals]
    for (name, header), rows in zip(headers.items(), tables, strict=True):
        files.append(write_file(folder / name, csv_text(header, rows), foreign_table(header)))
    if json:
        return print_json({"scenarios": summaries, "costs": costs, "files": files})
    _print_paper_tables(summaries, costs)
    return print_saved(files)


def _print_paper_tables(summaries: list["Summary"], costs: list["Cost"]) -> None:
    for variable, title in [("reward", "Total expected reward"), ("regret", "Regret")]:
        cells = [each.printed_columns()[variable] for each in summaries]
        print_table(
            ["agent", *(each.scenario for each in summaries)],
            zip((row.name for row in summaries[0].agents), *cells, strict=True),
            title=f"{title}, ± a standard error over the runs",
        )
        print_text()
    print_table(
        ["agent", "ms a slot", "peak MB"],
        (
            [cost.agent, f"{cost.seconds_per_slot * 1e3:.3g}", f"{cost.peak_bytes / 1e6:.3g}"]
            for cost in costs
        ),
        title=f"Table II: the cost of a run of {TIMED_SCENARIO}",
    )
