from io import StringIO

import matplotlib
import numpy as np
import pytest

from quantumkinf import InputError
from quantumkinf.plots import plot_qubit, plot_thresholds, save_figure
from quantumkinf.plots.style import K_INF
from tests.files.samples import RHO, random_state

UP = np.diag([1.0, 0.0])


def drawn(figure, marker):
    (line,) = (line for line in figure.axes[0].lines if line.get_marker() == marker)
    return line.get_xydata()[0]


def test_the_curves_have_the_known_values():
    upper, _, lower, *_ = plot_thresholds(RHO, UP, 0.95).axes[0].lines
    thresholds, k_inf = lower.get_data()
    np.testing.assert_allclose(k_inf, -np.log(4 * thresholds * (1 - thresholds)) / 2, atol=1e-13)
    assert upper.get_ydata()[thresholds == 0.95] == pytest.approx([1.117330054762])
    assert (thresholds[0], thresholds[-1]) == pytest.approx((0.5, 0.995))


def test_several_thresholds_are_marked():
    marks = plot_thresholds(RHO, UP, [0.9, 0.6]).axes[0].lines[3]
    np.testing.assert_allclose(marks.get_data(), [[0.6, 0.9], -np.log([0.96, 0.36]) / 2])


def test_the_qubit_is_drawn_in_the_frame_of_the_effect():
    _, turn = np.linalg.eigh(random_state(np.random.default_rng(0), 2))
    rho, effect = (turn @ matrix @ turn.conj().T for matrix in (RHO, 4 * UP - np.eye(2)))
    figure = plot_qubit(rho, effect, 4 * 0.95 - 1)
    assert drawn(figure, "o") == pytest.approx([0.9, 0])
    assert drawn(figure, "D") == pytest.approx([19 * np.log(19) / 200, 0.9])
    assert drawn(figure, "s") == pytest.approx([0.255924326, 0.9])
    curves = [line for line in figure.axes[0].lines if len(line.get_ydata()) > 1]
    assert [max(curve.get_ydata()) for curve in curves] == pytest.approx([0.9, 0.9], abs=1e-3)


@pytest.mark.parametrize(("threshold", "value"), [(0.1, "0"), (1.0, r"\infty"), (1.5, r"\infty")])
def test_thresholds_with_nothing_to_solve(threshold, value):
    for plot in plot_qubit, plot_thresholds:
        labels = plot([0.6, 0.8j], UP, threshold).axes[0].get_legend().get_texts()
        assert any(label.get_text().endswith(f"{K_INF} = {value}$") for label in labels)


@pytest.mark.parametrize("plot", [plot_qubit, plot_thresholds])
def test_names_stay_text(plot):
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        plot(RHO, UP, 0.9, name="_$\\bad{$ <b>\x1b").savefig(picture := StringIO(), format="svg")
    assert ">_$\\bad{$ &lt;b&gt;" in picture.getvalue()
    assert "\x1b" not in picture.getvalue()


@pytest.mark.parametrize(
    ("plot", "arguments", "message"),
    [
        (plot_qubit, (np.eye(3) / 3, np.eye(3), 1), "dimension 3"),
        (plot_qubit, (RHO, np.eye(2), 1), "multiple of the identity"),
        (plot_qubit, (RHO, UP, [0.8, 0.9]), "threshold"),
        (plot_thresholds, (UP, UP), "greatest possible mean"),
    ],
)
def test_what_cannot_be_drawn(plot, arguments, message):
    with pytest.raises(InputError, match=message):
        plot(*arguments)


def test_a_figure_shows_in_a_notebook_and_saves_to_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    figure = plot_qubit(RHO, UP, 0.95)
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert save_figure(figure, "~/qubit.svg") == tmp_path / "qubit.svg"
