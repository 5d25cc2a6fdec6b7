"""Whether to trust the forecast, or to hide from the attacker behind a random choice.

Against an attacker who knows its law, the best that a player can do is the maximin law, under
which every path in use is worth the same to attack. Each slot is scored by its advantage over that
law's guaranteed value. Following the forecast spends a small credit whenever it does worse than
hiding does, and earns it back when it does better. With no credit left, the agent hides.
"""

import math
from typing import NamedTuple

import numpy as np

from bandits.experiments.compiling import jitable
from bandits.qdn.routes import Floats

# Credit is counted in unattacked slots on the best path.
MOST_CREDIT, TRIAL_CREDIT = 10.0, 4.0
ALLOWANCE = 0.3  # While hiding, slot t adds this much over √t.
OPENING_SLOTS = 40
HIDING_OPTIMISM = 0.5
HIDING_MEMORY, TRUSTING_MEMORY, TILT_MEMORY = 2000, 100, 1000
TILT_RATE = 0.1
LEAST_SHARE = 1e-3

LEDGER = np.dtype(
    [
        ("hiding", np.bool_),
        ("credit", float),
        ("hiding_slots", float),
        ("hiding_advantage", float),
        ("trusting_slots", float),
        ("trusting_advantage", float),
    ],
    align=True,
)


class Guard(NamedTuple):
    ledger: np.ndarray
    tilts: Floats
    """(path,): logarithms of the weights by which hiding departs from the maximin law."""


def new_guard(paths: int) -> Guard:
    ledger = np.zeros(1, LEDGER)
    ledger["hiding"] = True
    return Guard(ledger, np.zeros(paths))


@jitable
def maximin(values: Floats) -> tuple[float, int]:
    """The value that can be guaranteed against one attack, and how many paths that takes.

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
            return value, used
        value, used = max(value, (count - 1) / total), count


@jitable
def hiding_law(guard: Guard, values: Floats, law: Floats) -> None:
    """Exponential weights that start from the maximin law. Closed paths have the value 0."""
    guaranteed, top, total = maximin(values)[0], -np.inf, 0.0
    for path in range(len(values)):
        if values[path] > 0:
            share = 1 / values[path] if values[path] >= guaranteed else LEAST_SHARE
            law[path] = math.log(share) + guard.tilts[path]
            top = max(top, law[path])
    for path in range(len(values)):
        law[path] = math.exp(law[path] - top) if values[path] > 0 else 0.0
        total += law[path]
    for path in range(len(values)):
        law[path] /= total


@jitable
def settle(guard: Guard, values: Floats, law: Floats, path: int, attacked: bool, slot: int) -> None:
    """Score a slot, counted from 1, and decide whether to hide in the next."""
    ledger = guard.ledger[0]
    guaranteed, used = maximin(values)
    advantage = (0.0 if attacked else values[path]) - guaranteed
    ledger["hiding_slots"] = max(ledger["hiding_slots"] * (1 - 1 / HIDING_MEMORY), 1e-3)
    if ledger["hiding"]:
        _tilt(guard.tilts, values, law, path, attacked, TILT_RATE / used)
        ledger["hiding_slots"] += 1
        ledger["hiding_advantage"] += (advantage - ledger["hiding_advantage"]) / ledger[
            "hiding_slots"
        ]
        lead = ledger["trusting_advantage"] - max(ledger["hiding_advantage"], 0.0)
        ledger["credit"] += ALLOWANCE / math.sqrt(slot) + max(lead, 0.0)
        if slot == OPENING_SLOTS:
            ledger["credit"] = MOST_CREDIT
        ledger["hiding"] = slot < OPENING_SLOTS or ledger["credit"] < TRIAL_CREDIT
    else:
        ledger["trusting_slots"] = min(ledger["trusting_slots"] + 1, TRUSTING_MEMORY)
        ledger["trusting_advantage"] += (advantage - ledger["trusting_advantage"]) / ledger[
            "trusting_slots"
        ]
        # Hiding gets the benefit of the doubt, so it is tried again when little is known of it.
        rival = ledger["hiding_advantage"] + HIDING_OPTIMISM / math.sqrt(ledger["hiding_slots"])
        ledger["credit"] = min(ledger["credit"] + advantage - max(rival, 0.0), MOST_CREDIT)
        ledger["hiding"] = ledger["credit"] < 0


@jitable
def _tilt(
    tilts: Floats, values: Floats, law: Floats, path: int, attacked: bool, rate: float
) -> None:
    """EXP3 on the attacks alone, as the values are known; what was learnt fades."""
    earned = 0.0
    for other in range(len(values)):
        earned += law[other] * values[other]
    for other in range(len(values)):
        gain = values[other] - earned if values[other] > 0 else 0.0
        tilts[other] += rate * gain - tilts[other] / TILT_MEMORY
    if attacked:
        tilts[path] -= rate * values[path] / (law[path] + rate / 10)
