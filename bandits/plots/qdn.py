"""Figures of routing agents, among them the counterparts of Figures 4 to 9 of arXiv:2411.00316."""

from collections.abc import Callable, Mapping
from math import ceil

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bandits.plots.bands import draw_band
from bandits.qdn.results import run_count, with_agent_axis
from quantumkinf.plots.style import GUIDE_COLOUR, add_legend, new_figure, plain

PAPERS_AGENT = "exp-neural-ucb"
PANEL_SIZE = (4.6, 3.6)
_MOST_PATHS = 8
_MOST_PANELS = 12
#: Path probabilities are averaged over this many stretches of the horizon.
_STRETCHES = 50
#: More changes than this are a drift, and are not marked.
_MOST_MARKS = 6
_STEADY = ("all-busy", "all-idle", "half-half")

Legend = list[tuple[Artist, str]]


def figures(results: xr.Dataset) -> dict[str, Figure]:
    """Every figure of a simulation, by the stem of its file name."""
    return {
        "reward": plot_reward(results),
        "regret": plot_regret(results),
        "paths": plot_paths(results),
    }


def plot_reward(results: xr.Dataset) -> Figure:
    """Total expected reward with 95% bands, beside the best single path in hindsight."""
    figure, (panel,) = new_figure(panel_size=(7.0, 4.5))
    add_legend(panel, draw_reward(panel, with_agent_axis(results)), "upper left")
    panel.set_title(_title(results))
    return figure


def plot_regret(results: xr.Dataset) -> Figure:
    """The regret of Eq. 5 with 95% bands. Below 0, an agent has beaten every single path."""
    figure, (panel,) = new_figure(panel_size=(7.0, 4.5))
    add_legend(panel, draw_regret(panel, with_agent_axis(results)), "upper left")
    panel.set_title(_title(results))
    return figure


def plot_paths(results: xr.Dataset) -> Figure:
    """Each agent's probability of taking each path, for the paths that are taken most."""
    results = with_agent_axis(results)
    agents = results["agent"].values[:_MOST_PANELS]
    columns = 2 if len(agents) == 4 else min(len(agents), 3)
    figure, panels = new_figure(ceil(len(agents) / columns), columns, panel_size=PANEL_SIZE)
    usage = results["probability"].mean(["agent", "run", "time"]).values
    shown = results.isel(path=np.sort(np.argsort(-usage, kind="stable")[:_MOST_PATHS]))
    for panel, agent in zip(panels, agents, strict=False):
        legend = draw_paths(panel, shown.sel(agent=agent))
        panel.set_title(plain(agent))
    for panel in panels[len(agents) :]:
        panel.remove()
    figure.legend(
        [line for line, _ in legend],
        [plain(name) for _, name in legend],
        loc="outside lower center",
        frameon=False,
    )
    figure.set_size_inches(
        max(figure.get_figwidth(), 7.0), figure.get_figheight() + 0.25 * len(legend)
    )
    figure.suptitle(_title(results))
    return figure


def draw_reward(panel: Axes, results: xr.Dataset, rival: str | None = None) -> Legend:
    """An attacker that reacts gives each agent its own oracle; `rival`'s is drawn, or the first."""
    legend = _draw_agents(panel, results, "reward", "total expected reward")
    oracles = results["oracle"]
    rival = str(results["agent"].values[0]) if rival is None else rival
    oracle = oracles.sel(agent=rival)
    (line,) = panel.plot(oracle["time"], oracle.mean("run"), color=GUIDE_COLOUR, linestyle="--")
    shared = (oracles == oracle).all()
    return [*legend, (line, "oracle" if shared else f"oracle for {rival}")]


def draw_regret(panel: Axes, results: xr.Dataset) -> Legend:
    panel.axhline(0, color=GUIDE_COLOUR, linewidth=0.8)
    return _draw_agents(panel, results, "regret", "regret")


def draw_paths(panel: Axes, results: xr.Dataset) -> Legend:
    """Draw the law over paths of one agent."""
    laws, times = results["probability"], results["time"].values
    stretch = xr.DataArray((times - 1) * _STRETCHES // times[-1], dims="time", name="stretch")
    ends = results["time"].groupby(stretch).max().values
    laws = laws.groupby(stretch).mean().rename(stretch="time").assign_coords(time=ends)
    legend: Legend = [
        (draw_band(panel, laws.isel(path=place), place), f"{path}: {route}")
        for place, (path, route) in enumerate(
            zip(results["path"].values, results["route"].values, strict=True)
        )
    ]
    # The margins keep a curve at 0 clear of the axis.
    panel.set(ylabel="probability of each path", ylim=(-0.04, 1.04))
    _draw_time_axis(panel, results)
    return legend


def caption(results: xr.Dataset) -> str:
    runs = run_count(results)
    return f"mean of {runs:,} runs, with 95% confidence bands" if runs > 1 else "one run"


def _draw_agents(panel: Axes, results: xr.Dataset, variable: str, label: str) -> Legend:
    values = results[variable]
    panel.set_ylabel(label)
    _draw_time_axis(panel, results)
    return [
        (draw_band(panel, values.isel(agent=place), place), str(name))
        for place, name in enumerate(values["agent"].values)
    ]


def _draw_time_axis(panel: Axes, results: xr.Dataset) -> None:
    """Label the slots, and mark those at which the scenario changes."""
    panel.set(xlabel="slot", xlim=(0, results["time"].values[-1]))
    changes = list(map(int, results.attrs.get("change_slots", "").split()))
    if len(changes) > _MOST_MARKS:
        return
    for slot in changes:
        panel.axvline(slot, color=GUIDE_COLOUR, linestyle=":", linewidth=1)
    if len(changes) == 1:
        panel.annotate(
            f"shift at slot {changes[0]}",
            (changes[0], 1),
            xycoords=("data", "axes fraction"),
            xytext=(4, -2),
            textcoords="offset points",
            verticalalignment="top",
            color=GUIDE_COLOUR,
            fontsize="small",
        )


def _title(results: xr.Dataset) -> str:
    return f"{plain(results.attrs['scenario'])}: {caption(results)}"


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
    scenarios: list[xr.Dataset], draw: Callable[[Axes, xr.Dataset], Legend], title: str
) -> Figure:
    figure, panels = new_figure(1, len(scenarios), panel_size=PANEL_SIZE)
    for panel, letter, results in zip(panels, "abc", scenarios, strict=True):
        legend = draw(panel, results)
        panel.set_title(f"({letter}) {results.attrs['scenario']}")
        if letter == "a":
            add_legend(panel, legend, "upper left")
    figure.suptitle(f"{title}: {caption(scenarios[0])}")
    return figure


def _reward_and_paths(results: xr.Dataset) -> Figure:
    figure, (left, right) = new_figure(1, 2, panel_size=(5.6, 4.0))
    add_legend(left, draw_reward(left, results, PAPERS_AGENT), "upper left")
    add_legend(right, _draw_paths(right, results), "upper left")
    left.set_title("(a) total reward")
    right.set_title(f"(b) paths of {PAPERS_AGENT}")
    figure.suptitle(f"{results.attrs['scenario']}: {caption(results)}")
    return figure


def _draw_paths(panel: Axes, results: xr.Dataset) -> Legend:
    """Paths are numbered from 1 here, as in the paper."""
    legend = draw_paths(panel, results.sel(agent=PAPERS_AGENT))
    return [(line, f"path {number}") for number, (line, _) in enumerate(legend, start=1)]
