import numpy as np
import pytest

import quantumkinf as qk
from quantumkinf.base.linear_algebra import random_isometry
from quantumkinf.plots.search import plot_envelope, plot_measurement
from tests.blocks import plain
from tests.blocks.plain import BELL, BUILT_IN, EFFECT, RHO, X, Y, Z


def test_the_disc_is_drawn_in_the_frame_of_the_state_and_the_reward():
    turn = random_isometry(np.random.default_rng(0), 2, 2)
    rho, effect, observable = (turn @ matrix @ turn.conj().T for matrix in (RHO, EFFECT, Y + Z))
    figure = plot_measurement(BELL, rho, effect, 0.95, fixed=[(observable, 1.1)])
    orbit, cut = figure.axes[0].lines[:2]
    states = qk.orbit(*BUILT_IN).at(np.linspace(-3, 3, 601))
    assert np.allclose(orbit.get_data(), np.einsum("pij,tji->pt", [X, Y], states).real)
    assert np.allclose(cut.get_ydata(), 0.2)


def test_a_qutrit_has_only_the_orbit():
    rng = np.random.default_rng(1)
    problem, effects = plain.random_problem(rng, 3), plain.random_povm(rng, 9)
    (panel,) = plot_measurement(effects, *problem).axes
    time, value = panel.lines[0].get_xydata()[400]
    state = qk.orbit(*problem).at(time)
    assert value == pytest.approx(plain.per_copy(effects, problem[0], state, 2))


def test_the_envelope_is_sorted_and_names_stay_text():
    figure = plot_envelope([qk.block_envelope(*BUILT_IN, n) for n in (2, 1)], name=r"$\nothing$")
    figure.draw_without_rendering()
    # The source of K^(2) is given in test_envelope.py.
    assert np.allclose(figure.axes[0].lines[1].get_xydata(), [[1, plain.K_INF], [2, 0.871754045]])


def test_nothing_to_draw():
    with pytest.raises(qk.InputError, match="K_inf is 0"):
        plot_measurement(BELL, RHO, EFFECT, 0.1)
    with pytest.raises(qk.InputError, match="nothing to draw"):
        plot_envelope([qk.block_envelope(RHO, EFFECT, 1)])
