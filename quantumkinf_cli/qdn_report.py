"""The tables that `quantumkinf qdn` prints."""

from math import isnan

from bandits.qdn.summary import Summary
from quantumkinf_cli.output import print_table, print_text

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
