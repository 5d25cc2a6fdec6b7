"""The counterparts of Figures 4 to 9 of arXiv:2411.00316."""

from collections.abc import Callable, Mapping

import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bandits.plots.qdn import PANEL_SIZE, Legend, caption, draw_paths, draw_regret, draw_reward
from quantumkinf.plots.style import add_legend, new_figure

PAPERS_AGENT = "exp-neural-ucb"
_STEADY = ("all-busy", "all-idle", "half-half")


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
