"""A figure for a paper: regret against the gap, for a policy of one's own and built-in ones."""

import matplotlib.pyplot as plt
import numpy as np

from bandits import experiments, spectral

HORIZON = 30_000


def ucb_v(counts, values, t):
    pulls = counts.sum()
    mean, radius = counts @ values / pulls, np.log(t) / pulls
    return mean + np.sqrt(2 * radius * (counts @ (values - mean) ** 2) / pulls) + 3 * radius


def two_qubits(delta):
    return {"arms": [np.diag([0.9, 0.1]), [[0.9 - delta, 0.2], [0.2, 0.1 + delta]]]}


policies = {"KL-UCB": "kl-ucb", "IMED": "imed", "UCB-V": spectral.IndexPolicy(ucb_v, rising=True)}
gaps = {"delta": np.geomspace(0.03, 0.6, 7)}
results = spectral.sweep(
    gaps, two_qubits, effect=np.diag([1, 0]), policies=policies, horizon=HORIZON, runs=40
)
final = experiments.confidence_band(results.regret.sel(time=HORIZON) / np.log(HORIZON))

figure, ax = plt.subplots(figsize=(3.4, 2.6), layout="constrained")
for name, marker in zip(policies, "os^", strict=True):
    band = final.sel(policy=name)
    ax.errorbar(band.delta, band["mean"], band.high - band["mean"], marker=marker, ms=3, label=name)
ax.plot(results.delta, results.single_copy, "k--", label=r"$\Delta / K_\mathrm{inf}$")
ax.set(xscale="log", yscale="log", xlabel=r"gap $\Delta$", ylabel=r"regret / $\ln T$")
ax.legend(fontsize=7, frameon=False)
with plt.rc_context({"pdf.fonttype": 42}):  # Journals refuse Type 3 fonts.
    figure.savefig("gap_sweep.pdf")
