"""`quantumkinf qdn`, with the tables that it prints."""

from math import isnan
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from bandits.qdn.results import Summary
from quantumkinf.base.errors import InputError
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
    print_table,
    print_text,
)

# The tables that `quantumkinf qdn` prints.


_SHOWN_STATES = 4


def print_summary(summary: Summary) -> None:
    print_table(
        ["agent", "expected reward", "regret", "slots attacked"],
        (
            [
                row.name,
                with_error(row.reward, row.reward_error),
                with_error(row.regret, row.regret_error),
                f"{row.attacked:.1%}",
            ]
            for row in summary.agents
        ),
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


def with_error(mean: float, error: float) -> str:
    """A mean and its standard error, to the decimals that the mean's size calls for."""
    if 0 < abs(mean) < 1:
        return f"{mean:.3g}" + ("" if isnan(error) else f" ± {error:.2g}")
    return f"{mean:.1f}" + ("" if isnan(error) else f" ± {error:.1f}")


# `quantumkinf qdn`.


if TYPE_CHECKING:
    from bandits.qdn.attackers import Attacker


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
        exp-ucb, neural-ucb-random, or "all".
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
    from bandits.qdn.simulation import DEFAULT_AGENTS
    from quantumkinf_cli.experiment_files import write_files

    if paper:
        from quantumkinf_cli.qdn_paper import reproduce

        if scenario or agent or attacker:
            raise InputError("--paper sets the scenarios, agents and attackers: leave those out")
        return reproduce(runs, horizon, experiment, suffix, json)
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
    print_summary(summary)
    return print_saved(files)


def _named(lists: tuple[str, ...]) -> dict[str, str]:
    from bandits.qdn import AGENTS

    words = " ".join(lists).lower().replace(",", " ").split()
    return {name: name for word in words for name in (AGENTS if word == "all" else [word])}


def _attacker(text: str) -> "Attacker | str":
    from bandits.qdn import MostUsed

    kind, _, window = text.lower().partition(":")
    if kind == "markov":
        raise InputError("a Markov attacker needs its transitions: give them in a scenario file")
    if kind != "most-used" or not window:
        return text.lower()
    if not window.isdecimal():
        raise InputError(f"the window must be a whole number, as in most-used:50; found {window!r}")
    return MostUsed(int(window))
