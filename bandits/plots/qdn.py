"""Figures of routing agents, among them the counterparts of Figures 4 to 9 of arXiv:2411.00316."""

from collections.abc import Callable, Mapping

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bandits.plots.bands import Range, draw_band, runs_caption
from bandits.qdn.results import run_count, with_agent_axis
from quantumkinf.plots.style import (
    AxesLike,
    LegendEntries,
    add_legend,
    add_shared_legend,
    guide_style,
    panel_for,
    panels_for,
    plain,
)

PAPERS_AGENT = "exp-neural-ucb"
_MOST_PATHS = 8
_MOST_PANELS = 12
#: Path probabilities are averaged over this many stretches of the horizon.
_STRETCHES = 50
#: More changes than this are a drift, and are not marked.
_MOST_MARKS = 6
_STEADY = ("all-busy", "all-idle", "half-half")


def figures(results: xr.Dataset) -> dict[str, Figure]:
    """Every figure of a simulation, by the stem of its file name."""
    return {
        "reward": plot_reward(results),
        "regret": plot_regret(results),
        "paths": plot_paths(results),
    }


def plot_reward(results: xr.Dataset, *, ax: Axes | None = None) -> Figure:
    """Total expected reward with 95% bands, beside the best single path in hindsight.

    Parameters
    ----------
    results : xarray.Dataset
        From `qdn.simulate`, or a selection of its agents or runs.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from bandits import qdn
    >>> from bandits.plots.qdn import plot_reward
    >>> plot_reward(qdn.simulate("all-busy", "oracle", runs=2, horizon=100)).savefig("reward.pdf")
    """
    figure, panel = panel_for(ax)
    panel.set_title(_title(results))
    add_legend(panel, draw_reward(panel, with_agent_axis(results)))
    return figure


def plot_regret(results: xr.Dataset, *, ax: Axes | None = None) -> Figure:
    """The regret of Eq. 5 with 95% bands. Below 0, an agent has beaten every single path.

    Parameters
    ----------
    results : xarray.Dataset
        From `qdn.simulate`, or a selection of its agents or runs.
    ax : matplotlib Axes, optional
        Where to draw. By default, a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from bandits import qdn
    >>> from bandits.plots.qdn import plot_regret
    >>> plot_regret(qdn.simulate("all-busy", "oracle", runs=2, horizon=100)).savefig("regret.pdf")
    """
    figure, panel = panel_for(ax)
    panel.set_title(_title(results))
    add_legend(panel, draw_regret(panel, with_agent_axis(results)))
    return figure


def plot_paths(results: xr.Dataset, *, ax: AxesLike | None = None) -> Figure:
    """Each agent's probability of taking each path, for the eight paths that are taken most.

    Parameters
    ----------
    results : xarray.Dataset
        From `qdn.simulate`, or a selection of its agents or runs.
    ax : matplotlib Axes or a sequence of them, optional
        Where to draw: one for each agent, from the first on. By default, a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from bandits import qdn
    >>> from bandits.plots.qdn import plot_paths
    >>> plot_paths(qdn.simulate("all-busy", "oracle", runs=2, horizon=100)).savefig("paths.pdf")
    """
    results = with_agent_axis(results)
    agents = results["agent"].values[:_MOST_PANELS]
    figure, panels = panels_for(ax, len(agents))
    usage = results["probability"].mean(["agent", "run", "time"]).values
    shown = results.isel(path=np.sort(np.argsort(-usage, kind="stable")[:_MOST_PATHS]))
    for panel, agent in zip(panels, agents, strict=False):
        legend = draw_paths(panel, shown.sel(agent=agent))
        panel.set_title(plain(agent))
    if ax is None:
        figure.suptitle(_title(results))
    add_shared_legend(panels, legend)
    return figure


def draw_reward(panel: Axes, results: xr.Dataset, rival: str | None = None) -> LegendEntries:
    """An attacker that reacts gives each agent its own oracle; `rival`'s is drawn, or the first."""
    legend = _draw_agents(panel, results, "reward", "total expected reward", (0, results["time"]))
    oracles = results["oracle"]
    rival = str(results["agent"].values[0]) if rival is None else rival
    oracle = oracles.sel(agent=rival)
    (line,) = panel.plot(oracle["time"], oracle.mean("run"), **guide_style())
    shared = (oracles == oracle).all()
    return [*legend, (line, "oracle" if shared else plain(f"oracle for {rival}"))]


def draw_regret(panel: Axes, results: xr.Dataset) -> LegendEntries:
    panel.axhline(0, color="0.5", linewidth=0.8)
    return _draw_agents(panel, results, "regret", "regret", (-results["time"], results["time"]))


def draw_paths(panel: Axes, results: xr.Dataset) -> LegendEntries:
    """Draw the law over paths of one agent."""
    laws, times = results["probability"], results["time"].values
    stretch = xr.DataArray((times - 1) * _STRETCHES // times[-1], dims="time", name="stretch")
    ends = results["time"].groupby(stretch).max().values
    laws = laws.groupby(stretch).mean().rename(stretch="time").assign_coords(time=ends)
    legend: LegendEntries = [
        (draw_band(panel, laws.isel(path=place), place, (0, 1)), plain(f"{path}: {route}"))
        for place, (path, route) in enumerate(
            zip(results["path"].values, results["route"].values, strict=True)
        )
    ]
    # The margins keep a curve at 0 clear of the axis.
    panel.set(ylabel="probability", ylim=(-0.04, 1.04))
    _draw_time_axis(panel, results)
    return legend


def _draw_agents(
    panel: Axes, results: xr.Dataset, variable: str, label: str, possible: Range
) -> LegendEntries:
    values = results[variable]
    panel.set_ylabel(label)
    _draw_time_axis(panel, results)
    return [
        (draw_band(panel, values.isel(agent=place), place, possible), plain(name))
        for place, name in enumerate(values["agent"].values)
    ]


def _draw_time_axis(panel: Axes, results: xr.Dataset) -> None:
    """Label the slots, and mark those at which the scenario changes."""
    panel.set(xlabel="slot", xlim=(0, results["time"].values[-1]))
    changes = list(map(int, results.attrs.get("change_slots", "").split()))
    if len(changes) > _MOST_MARKS:
        return
    for slot in changes:
        panel.axvline(slot, **guide_style(":"))
    if len(changes) == 1:  # Text beside the line would cross the curves.
        panel.set_xlabel(f"slot (shift at {changes[0]})")


def _title(results: xr.Dataset) -> str:
    return f"{plain(results.attrs['scenario'])}\n{runs_caption(run_count(results))}"


def paper_figures(results: Mapping[str, xr.Dataset]) -> dict[str, Figure]:
    """Figures by the stem of their file names, from the results of each of the six scenarios."""
    steady = [results[name] for name in _STEADY]
    return {
        "figure-4": _side_by_side(steady, draw_regret, "Regret"),
        "figure-5": _side_by_side(steady, draw_reward, "Total reward"),
        "figure-6": _side_by_side(steady, _draw_paths, f"Paths of {PAPERS_AGENT}"),
        "figure-7": _reward_and_paths(results["state-shift"]),
        "figure-8": _reward_and_paths(results["adaptive"]),
        "figure-9": _reward_and_paths(results["attack-shift"]),
    }


def _side_by_side(
    scenarios: list[xr.Dataset], draw: Callable[[Axes, xr.Dataset], LegendEntries], title: str
) -> Figure:
    figure, panels = panels_for(None, len(scenarios))
    for panel, letter, results in zip(panels, "abc", scenarios, strict=True):
        legend = draw(panel, results)
        panel.set_title(f"({letter}) {results.attrs['scenario']}")
    figure.suptitle(f"{title}\n{runs_caption(run_count(scenarios[0]))}")
    add_shared_legend(panels, legend)
    return figure


def _reward_and_paths(results: xr.Dataset) -> Figure:
    figure, (left, right) = panels_for(None, 2, aspect=0.9)
    add_legend(left, draw_reward(left, results, PAPERS_AGENT))
    add_legend(right, _draw_paths(right, results))
    left.set_title("(a) total reward")
    right.set_title(f"(b) paths of {PAPERS_AGENT}")
    figure.suptitle(_title(results))
    return figure


def _draw_paths(panel: Axes, results: xr.Dataset) -> LegendEntries:
    """Paths are numbered from 1 here, as in the paper."""
    legend = draw_paths(panel, results.sel(agent=PAPERS_AGENT))
    return [(line, f"path {number}") for number, (line, _) in enumerate(legend, start=1)]
