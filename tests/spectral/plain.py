"""The policies as their definitions state them, with nothing skipped and no code shared."""

import numpy as np

WITH_PARAMETERS = ["imed(alpha=0.3)", "ucb1(alpha=0.25)", "kl-ucb-plus(log_time=1.5, constant=2)"]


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


def scores(policy, counts, values, time=None):
    """What the policy maximises, from counts (..., arms, levels) with every arm tried."""
    values = (values - values[0]) / (values[-1] - values[0])
    pulls = counts.sum(-1)
    laws = counts / pulls[..., None]
    means = laws @ values
    log_time = np.log(np.maximum(pulls.sum(-1, keepdims=True) + 1 if time is None else time, 3))
    if alpha := {"imed": 1, "imed(alpha=0.3)": 0.3}.get(policy):
        return -pulls * k_inf(laws, values, means.max(-1, keepdims=True)) - alpha * np.log(pulls)
    if alpha := {"ucb1": 2, "ucb1(alpha=0.25)": 0.25}.get(policy):
        return means + np.sqrt(alpha * log_time / pulls)
    if policy == "kl-ucb-binary":
        laws, values = np.stack([1 - means, means], -1), np.array([0.0, 1.0])
    redundancy = (len(values) - 1) / 2 * np.log(pulls) + np.log(len(values))
    threshold = {
        "kl-ucb": log_time + 2 * np.log(log_time) + redundancy,
        "kl-ucb-log": log_time + np.log(log_time),
        "kl-ucb-plus": log_time - np.log(pulls),
        "kl-ucb-binary": log_time,
        "kl-ucb-plus(log_time=1.5, constant=2)": 1.5 * log_time - np.log(pulls) + 2,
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
    assert (table.max(-1) - chosen).max() < (1e-6 if "imed" in policy else 1e-9)


def pulls_of(policy, instance, horizon, runs, rng, batch=1, delay=0, prior=1.0):
    """(runs, arms), with a decision before every job. The horizon is a multiple of `batch`."""
    counts, each = np.zeros((runs, *instance.laws.shape)), np.arange(runs)
    pulls, waiting = np.zeros(counts.shape[:2]), []
    for time in range(0, horizon, batch):
        while waiting and waiting[0][0] <= time:
            _, arms, outcomes = waiting.pop(0)
            counts[each, arms] += outcomes
        if policy == "thompson":
            draws = rng.standard_gamma(prior + counts)
            table = draws @ instance.values / draws.sum(-1)
        else:
            untried = counts.sum(-1) == 0
            table = scores(policy, counts + untried[..., None], instance.values, time + 1)
            table = np.where(untried.any(-1, keepdims=True), untried, table)
            table += 1e-7 * rng.random(table.shape)
        arms = table.argmax(-1)
        pulls[each, arms] += batch
        waiting.append((time + batch + delay, arms, rng.multinomial(batch, instance.laws[arms])))
    return pulls
