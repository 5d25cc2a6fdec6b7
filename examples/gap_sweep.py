"""A figure for a paper: regret against the gap, for a policy of one's own and built-in ones."""

import matplotlib
import numpy as np

from bandits import spectral
from bandits.plots.spectral import plot_sweep
from quantumkinf.plots import COLUMN_STYLE


def ucb_v(counts, values, t):
    pulls = counts.sum()
    mean, radius = counts @ values / pulls, np.log(t) / pulls
    return mean + np.sqrt(2 * radius * (counts @ (values - mean) ** 2) / pulls) + 3 * radius


def two_qubits(delta):
    return {"arms": [np.diag([0.9, 0.1]), [[0.9 - delta, 0.2], [0.2, 0.1 + delta]]]}


policies = {"KL-UCB": "kl-ucb", "IMED": "imed", "UCB-V": spectral.IndexPolicy(ucb_v, rising=True)}
gaps = {"delta": [0.05, 0.1, 0.2, 0.3, 0.45, 0.6]}
results = spectral.sweep(
    gaps, two_qubits, effect=np.diag([1, 0]), policies=policies, horizon=30_000, runs=20
)
print(spectral.summarise(results))

with matplotlib.rc_context(COLUMN_STYLE):
    figure = plot_sweep(results)
    figure.axes[0].set(xlabel=r"gap $\Delta$", title="")
    figure.savefig("gap_sweep.pdf")
