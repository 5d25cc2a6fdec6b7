"""The path to play: experts propose, and observed attacks decide between them.

The experts are the forecast of attacks, the maximin law and each fixed path. They are combined by
EXP4 with a fixed share, so that none of them, the forecast included, is trusted for longer than
it pays.
"""

import math
from typing import NamedTuple

import numpy as np

from bandits.qdn.agents.link_model.forecast import Forecast
from bandits.qdn.agents.link_model.tactics import EVASIVE, UNIFORM
from bandits.qdn.routes import Floats
from quantumkinf.base.jit import jitable

#: The experts after these two are the fixed paths.
FORECAST, MAXIMIN, FIXED = range(3)
#: The prior weights of the forecast and of the maximin law. The fixed paths share the rest.
FORECAST_PRIOR = 0.88
MAXIMIN_PRIOR = 0.11
#: The learning rate is this over √horizon.
LEARNING_RATE = 3.0
#: This share of the weight, over the horizon, returns to the prior in each slot.
FIXED_SHARE = 0.2
#: With n plays of a path among t, the forecast is trusted to √(width × ln(t/n)) deviations.
FORECAST_WIDTH = 0.25
#: To the evasive tactic, a worthless path has this share of the best one's value.
EVASION = 0.7


class Experts(NamedTuple):
    weights: Floats
    """(direct or evasive tactic, expert)."""
    prior: Floats
    advice: Floats
    """(FORECAST or MAXIMIN, path): the two experts' laws for this slot."""
    values: Floats
    """(path,): the index of each path's best arm, as a fraction of the largest; 0 if closed."""
    plays: Floats
    learning_rate: float
    share: float


def new_experts(paths: int, horizon: int) -> Experts:
    rest = 1 - FORECAST_PRIOR - MAXIMIN_PRIOR
    prior = np.array([FORECAST_PRIOR, MAXIMIN_PRIOR, *[rest / paths] * paths])
    return Experts(
        np.array([prior, prior]),
        prior,
        advice=np.zeros((FIXED, paths)),
        values=np.zeros(paths),
        plays=np.zeros(paths),
        learning_rate=LEARNING_RATE / math.sqrt(horizon),
        share=FIXED_SHARE / (horizon + FIXED_SHARE),
    )


@jitable
def path_law(experts: Experts, tactic: int, index: Floats, forecast: Forecast, law: Floats) -> None:
    """Fill in `law`: uniform on the open paths, or else the weighted mean of the experts' laws."""
    if tactic == UNIFORM:
        for path in range(len(law)):
            law[path] = index[path] > 0
        law /= law.sum()
        return
    weights, advice, values = experts.weights[tactic], experts.advice, experts.values
    largest, least = index.max(), EVASION if tactic == EVASIVE else 0.0
    for path in range(len(law)):
        values[path] = least + (1 - least) * index[path] / largest if index[path] > 0 else 0.0
    _follow_forecast(values, forecast, experts.plays, advice[FORECAST])
    maximin(values, advice[MAXIMIN])
    # The expert of a closed path follows the maximin law.
    cautious = weights[MAXIMIN]
    for path in range(len(law)):
        cautious += weights[FIXED + path] * (values[path] == 0)
    for path in range(len(law)):
        law[path] = weights[FORECAST] * advice[FORECAST, path] + cautious * advice[MAXIMIN, path]
        law[path] += weights[FIXED + path] * (values[path] > 0)


@jitable
def weigh_experts(experts: Experts, tactic: int, law: Floats, played: int, attacked: bool) -> None:
    """One step of EXP4. A path loses 1 − value, which is known, and its value too if attacked."""
    experts.plays[played] += 1
    if tactic == UNIFORM:
        return
    weights, advice, values = experts.weights[tactic], experts.advice, experts.values
    forecast_loss = maximin_loss = 0.0
    for path in range(len(law)):
        loss = _estimated_loss(values, law, path, attacked and path == played)
        forecast_loss += advice[FORECAST, path] * loss
        maximin_loss += advice[MAXIMIN, path] * loss
    for expert in range(len(weights)):
        loss, path = forecast_loss if expert == FORECAST else maximin_loss, expert - FIXED
        if path >= 0 and values[path] > 0:
            loss = _estimated_loss(values, law, path, attacked and path == played)
        weights[expert] *= math.exp(-experts.learning_rate * loss)
    kept = (1 - experts.share) / weights.sum()
    for expert in range(len(weights)):
        weights[expert] = kept * weights[expert] + experts.share * experts.prior[expert]


@jitable
def maximin(values: Floats, law: Floats) -> float:
    """The value that can be guaranteed against one attack a slot. Fills in the `law` that does.

    It is (k − 1) / Σ 1/v over the k paths worth more than that, each played in proportion to 1/v.
    """
    value, used = 0.0, 0
    while True:  # The value only rises, so paths only drop out.
        count, total = 0, 0.0
        for path in range(len(values)):
            if values[path] > value:
                count += 1
                total += 1 / values[path]
        if count == used or (used and count < 2):
            return value
        for path in range(len(values)):
            law[path] = 1 / (values[path] * total) if values[path] > value else 0.0
        value, used = max(value, (count - 1) / total), count


@jitable
def _estimated_loss(values: Floats, law: Floats, path: int, seen_attacked: bool) -> float:
    return 1 - values[path] + (values[path] / law[path] if seen_attacked else 0.0)


@jitable
def _follow_forecast(values: Floats, forecast: Forecast, plays: Floats, law: Floats) -> None:
    """All on the largest upper bound of value × (1 − attack), shared among equals."""
    best, ties, slots = 0.0, 0, plays.sum()
    for path in range(len(law)):
        width = FORECAST_WIDTH * math.log(1 + slots / (plays[path] + 1))
        safety = 1 - forecast.attack[path] + math.sqrt(width * forecast.variance[path])
        law[path] = values[path] * min(safety, 1.0)
        if law[path] > best:
            best, ties = law[path], 0
        ties += law[path] == best
    for path in range(len(law)):
        law[path] = (law[path] == best) / ties
