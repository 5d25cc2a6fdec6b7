"""`quantumkinf qdn --paper`: the experiments of section VI of arXiv:2411.00316."""

from dataclasses import replace
from pathlib import Path

import xarray as xr

from bandits import qdn
from bandits.plots.qdn import paper_figures
from bandits.qdn.costs import Cost, measure_costs
from bandits.qdn.results import AgentSummary, Summary
from quantumkinf.base.errors import InputError
from quantumkinf.files.csv_tables import write_rows
from quantumkinf.plots.style import save_figure
from quantumkinf_cli.commands.qdn import with_error
from quantumkinf_cli.experiment_arguments import ExperimentArguments, compiling_notice
from quantumkinf_cli.output import print_json, print_saved, print_status, print_table, print_text

TIMED_SCENARIO = "all-idle"


def reproduce(
    runs: int, horizon: int | None, experiment: ExperimentArguments, suffix: str, json: bool
) -> None:
    """Each scenario is stored in a folder of its own under `experiment.out`."""
    if experiment.out is None:
        raise InputError("--paper needs --out, a folder for its figures and tables")
    folder = experiment.out.expanduser()
    scenarios = {name: qdn.load_scenario(name) for name in qdn.SCENARIOS}
    if horizon is not None:
        scenarios = {name: replace(each, horizon=horizon) for name, each in scenarios.items()}
    results: dict[str, xr.Dataset] = {}
    with compiling_notice():
        for name, scenario in scenarios.items():
            options = replace(experiment, out=folder / name).options()
            results[name] = qdn.simulate(scenario, list(qdn.AGENTS), runs, **options)
            print_status(f"finished {name}, {len(results)} of {len(scenarios)}")
        costs = measure_costs(scenarios[TIMED_SCENARIO], list(qdn.AGENTS), experiment.seed)
    summaries = list(map(qdn.summarise, results.values()))
    files = [
        save_figure(figure, folder / f"{stem}.{suffix}")
        for stem, figure in paper_figures(results).items()
    ]
    files += [write_rows(folder / "table-2.csv", Cost._fields, costs), _write(summaries, folder)]
    if json:
        return print_json({"scenarios": summaries, "costs": costs, "files": files})
    _print_tables(summaries, costs)
    return print_saved(files)


def _write(summaries: list[Summary], folder: Path) -> Path:
    rows = ([each.scenario, *row[:-1]] for each in summaries for row in each.agents)
    header = ["scenario", "agent", *AgentSummary._fields[1:-1]]
    return write_rows(folder / "totals.csv", header, rows)


def _print_tables(summaries: list[Summary], costs: list[Cost]) -> None:
    for variable, title in [("reward", "Total expected reward"), ("regret", "Regret")]:
        cells = [
            [
                with_error(getattr(row, variable), getattr(row, f"{variable}_error"))
                for row in each.agents
            ]
            for each in summaries
        ]
        print_table(
            ["scenario", *qdn.AGENTS],
            ([each.scenario, *row] for each, row in zip(summaries, cells, strict=True)),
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
