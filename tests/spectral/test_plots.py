import io

import numpy as np
import pytest
import xarray as xr

from bandits import spectral
from bandits.plots import figures
from bandits.plots.spectral import plot_pulls, plot_regret
from quantumkinf.base.errors import InputError
from tests.spectral.instances import AWKWARD, QUBITS, UP, bernoulli


def test_regret_is_drawn_beside_the_bound_and_the_asymptote():
    results = spectral.simulate(QUBITS, UP, runs=5)
    mean, bound, asymptote = (line.get_ydata() for line in plot_regret(results).axes[0].lines)
    np.testing.assert_allclose(mean, results.regret[0].mean("run"))
    assert bound[-1] == pytest.approx(15.44, abs=0.01)
    assert asymptote[-1] == pytest.approx(0.54193 * np.log(1e4), rel=1e-5)


def test_pulls_are_drawn_beside_the_prediction_and_the_limit():
    results = spectral.simulate(QUBITS, UP, runs=5).sel(policy="kl-ucb")
    (panel,) = plot_pulls(results).axes
    mean, predicted, limit = (line.get_ydata()[-1] for line in panel.lines)
    assert mean == pytest.approx(results.pulls[:, 0].mean().item() / np.log(1e4))
    assert limit == pytest.approx(1 / 0.830366, rel=1e-5)
    pulls = predicted * np.log(1e4)
    assert pulls / limit == pytest.approx(spectral.exploration_threshold(1e4, pulls, 2))


def test_names_stay_text():
    results = spectral.simulate({r"$\oops$": UP[::-1, ::-1], "b": UP}, UP, {"_$x^$": "imed"}, 99, 2)
    figure = plot_pulls(results)
    figure.savefig(io.BytesIO(), format="svg")
    assert figure.axes[0].get_legend().get_texts()[0].get_text() == r"_\$x^\$"


@pytest.mark.parametrize(
    ("instance", "horizon"),
    [(AWKWARD["top"], 50), (AWKWARD["one arm"], 50), (bernoulli(0.5, 0.4), 1)],
)
def test_edge_cases_can_be_drawn(instance, horizon):
    for figure in figures(instance.simulate("kl-ucb", horizon, 1)).values():
        figure.draw_without_rendering()
        assert np.isfinite(figure.axes[0].get_ylim()).all()


def test_other_data_is_refused():
    with pytest.raises(InputError, match=r"spectral\.simulate"):
        figures(xr.Dataset())
