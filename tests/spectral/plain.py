"""The policies as their definitions state them, with nothing skipped and no code shared."""

import numpy as np


def least(convex, low, high):
    """The minimum of a unimodal function of an array, by golden sections."""
    for _ in range(50):
        left, right = high - 0.618034 * (high - low), low + 0.618034 * (high - low)
        keep_left = convex(left) < convex(right)
        low, high = np.where(keep_left, low, left), np.where(keep_left, right, high)
    return convex((low + high) / 2)


def kl_index(laws, values, radius):
    """min over ν ≥ f_max of ν − exp(Σ q ln(ν − f) − radius)."""

    def dual(log_excess):
        excess = np.exp(log_excess)
        mean_log = (laws * np.log(excess[..., None] + (values[-1] - values))).sum(-1)
        return excess - np.exp(mean_log - radius)

    return values[-1] + least(dual, np.full(radius.shape, -60.0), np.full(radius.shape, 8.0))


def k_inf(laws, values, threshold):
    """max over 0 ≤ λ ≤ 1/(f_max − μ) of Σ q ln(1 − λ(f − μ)), for values up to 1."""
    steps = (values - threshold[..., None]) / np.maximum(1 - threshold[..., None], 1e-300)

    def loss(share):
        return -(laws * np.log1p(-share[..., None] * steps)).sum(-1)

    return -least(loss, np.zeros(laws.shape[:-1]), np.ones(laws.shape[:-1]))


def scores(policy, counts, values):
    """What the policy maximises, from counts (..., arms, levels) with every arm tried."""
    values = (values - values[0]) / (values[-1] - values[0])
    pulls = counts.sum(-1)
    laws = counts / pulls[..., None]
    means = laws @ values
    log_time = np.log(np.maximum(pulls.sum(-1, keepdims=True) + 1, 3))
    if policy == "imed":
        return -pulls * k_inf(laws, values, means.max(-1, keepdims=True)) - np.log(pulls)
    if policy == "ucb1":
        return means + np.sqrt(2 * log_time / pulls)
    if policy == "kl-ucb-binary":
        laws, values = np.stack([1 - means, means], -1), np.array([0.0, 1.0])
    redundancy = (len(values) - 1) / 2 * np.log(pulls) + np.log(len(values))
    threshold = {
        "kl-ucb": log_time + 2 * np.log(log_time) + redundancy,
        "kl-ucb-log": log_time + np.log(log_time),
        "kl-ucb-plus": log_time - np.log(pulls),
        "kl-ucb-binary": log_time,
    }[policy]
    return kl_index(laws, values, threshold / pulls)


def assert_follows_rule(policy, history, instance):
    """Every (arm, level) of `history` pulls an untried arm or, after those, one of best score."""
    arms, levels = np.transpose(history)
    steps = np.zeros((len(arms), *instance.laws.shape))
    steps[np.arange(len(arms)), arms, levels] = 1
    first = len(instance.laws)
    assert sorted(arms[:first]) == list(range(first))
    table = scores(policy, steps.cumsum(0)[first - 1 : -1], instance.values)
    chosen = table[np.arange(len(table)), arms[first:]]
    assert (table.max(-1) - chosen).max() < (1e-6 if policy == "imed" else 1e-9)


def thompson_pulls(instance, horizon, runs, rng):
    """(runs, arms)."""
    counts, each = np.zeros((runs, *instance.laws.shape)), np.arange(runs)
    for _ in range(horizon):
        draws = rng.standard_gamma(1 + counts)
        arms = (draws @ instance.values / draws.sum(-1)).argmax(-1)
        levels = (rng.random((runs, 1)) > instance.laws.cumsum(-1)[arms, :-1]).sum(-1)
        counts[each, arms, levels] += 1
    return counts.sum(-1)
