"""What every plot promises, tried on results that need no simulation."""

from functools import cache
from io import BytesIO
from pathlib import Path

import matplotlib
import numpy as np
import pytest
import xarray as xr
from cycler import cycler
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

import quantumkinf as qk
from bandits import experiments
from bandits.plots import figures, qdn, spectral
from quantumkinf.plots.style import figure_bytes

RELEASED = Path(__file__).parents[1] / "data/released/46a62d1"
PROBLEM = [[0.5, 0.45], [0.45, 0.5]], np.diag([1, 0]), 0.95


@cache
def stored(name):
    return experiments.load(RELEASED / name)


def swept():
    """Three points out of order, whose regrets are 3, 1 and 2 times the stored ones."""
    results = stored("spectral")
    points = [results.assign(regret=results.regret * share / 10) for share in (3, 1, 2)]
    return xr.concat(points, xr.DataArray([3, 1, 2], dims="size", name="size"), data_vars="all")


PLOTS = {
    "thresholds": lambda **ax: qk.plots.plot_thresholds(*PROBLEM, points=5, **ax),
    "qubit": lambda **ax: qk.plots.plot_qubit(*PROBLEM, **ax),
    "regret": lambda **ax: spectral.plot_regret(stored("spectral"), **ax),
    "pulls": lambda **ax: spectral.plot_pulls(stored("spectral"), **ax),
    "sweep": lambda **ax: spectral.plot_sweep(swept(), **ax),
    "tail": lambda **ax: spectral.plot_final_regret(stored("spectral"), **ax),
    "reward": lambda **ax: qdn.plot_reward(stored("routing"), **ax),
    "paths": lambda **ax: qdn.plot_paths(stored("routing"), **ax),
}


@pytest.mark.parametrize("name", PLOTS)
def test_a_plot_draws_in_the_users_axes_alone(name):
    figure = Figure()
    left, right = figure.subplots(1, 2)
    assert PLOTS[name](ax=right) is figure
    assert right.lines and not left.lines
    assert (len(figure.axes), figure.legends, figure.get_suptitle()) == (2, [], "")
    assert figure.get_size_inches().tolist() == matplotlib.rcParams["figure.figsize"]


@pytest.mark.parametrize("name", PLOTS)
def test_a_plot_fits_a_column_and_embeds_no_type_3_font(name):
    with matplotlib.rc_context({"figure.figsize": (3.4, 2.6), "font.size": 9}):
        figure = PLOTS[name]()
        figure.savefig(pdf := BytesIO(), format="pdf")
        drawn = figure.get_tightbbox()
    assert b"/FontFile2" in pdf.getvalue() and b"/Type3" not in pdf.getvalue()
    assert figure.get_figwidth() == 3.4
    assert min(drawn.min) >= 0 and (drawn.max <= figure.get_size_inches()).all()
    assert matplotlib.rcParams["pdf.fonttype"] == 3


def test_the_fonts_of_other_figures():
    figure = Figure()
    PLOTS["tail"](ax=figure.subplots())
    assert b"/Type3" not in figure_bytes(figure, "pdf")
    # A page of PdfPages must be written for the fonts that the file will embed.
    with PdfPages(pdf := BytesIO()) as pages:
        pages.savefig(PLOTS["tail"]())
    assert b"/FontFile2" not in pdf.getvalue()


def test_curves_take_the_users_colours_and_differ_without_them():
    with matplotlib.rc_context({"axes.prop_cycle": cycler(color=["black"]), "lines.linewidth": 3}):
        first, second = PLOTS["regret"]().axes[0].lines[:2]
    assert (first.get_color(), second.get_color(), first.get_linewidth()) == ("black", "black", 3)
    assert first.get_marker() != second.get_marker()


def test_bands_stay_in_their_range():
    routing = stored("routing").copy(deep=True)
    routing["probability"][:, 0], routing["probability"][:, 1] = 0, 1
    for band in qdn.plot_paths(routing).axes[0].collections:
        heights = band.get_paths()[0].vertices[:, 1]
        assert (heights.min(), heights.max()) == (0, 1)
    results = stored("spectral")
    for band in spectral.plot_regret(results).axes[0].collections:
        times, regrets = band.get_paths()[0].vertices.T
        assert ((regrets >= 0) & (regrets <= results.gap.max().item() * times)).all()


def test_a_sweep_is_drawn_in_the_order_of_its_parameter():
    final = stored("spectral").regret[0, :, -1].mean().item()
    (figure,) = figures(swept()).values()
    np.testing.assert_allclose(
        figure.axes[0].lines[0].get_xydata(), np.outer([1, 2, 3], [1, final / 10])
    )
    assert list(figures(swept().sel(size=[2]))) == ["regret", "pulls"]
    assert list(figures(swept().expand_dims(lab=["a", "b"]))) == ["sweep-0", "sweep-1"]
    with pytest.raises(qk.InputError, match=r"isel\(lab=0\)"):
        spectral.plot_sweep(swept().expand_dims(lab=["a", "b"]), along="size")


def test_theory_is_drawn_only_where_it_holds():
    def labels(results, **options):
        legend = spectral.plot_regret(results, **options).axes[0].get_legend()
        return " ".join(text.get_text() for text in legend.get_texts())

    assert "bound" in labels(stored("spectral"))
    assert "bound" not in labels(stored("spectral").assign(batch_size=10))
    assert r"worst-case regret $\leq 20$" in labels(stored("spectral"), regret_budget=20)
