"""Whether to trust the forecast, or to hide from the attacker behind a random choice.

Each slot is scored by its advantage over the value that the maximin law guarantees. Trusting spends
a credit whenever it does worse than hiding, and earns it back when it does better. With no credit
left the agent hides, until an allowance that keeps shrinking pays for another trial.
"""

import math

import numpy as np

from bandits.experiments.compiling import jitable

OPENING_SLOTS = 40
# Credit is counted in unattacked slots on the best path.
FIRST_CREDIT = 6.0
TRIAL_CREDIT = 3.0
MOST_CREDIT = 20.0
#: Slot number n of hiding adds this much over n.
ALLOWANCE = 2.2
HIDING_OPTIMISM = 0.3
HIDING_MEMORY = 3000.0
TRUSTING_MEMORY = 400.0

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


def new_guard() -> np.ndarray:
    guard = np.zeros(1, LEDGER)
    guard["hiding"] = True
    return guard


@jitable
def settle(guard: np.ndarray, advantage: float, slot: int) -> None:
    """Score a slot, counted from 1, and decide whether to hide in the next."""
    ledger = guard[0]
    ledger["hiding_slots"] = max(ledger["hiding_slots"] * (1 - 1 / HIDING_MEMORY), 1e-3)
    if ledger["hiding"]:
        slots = ledger["hiding_slots"] = ledger["hiding_slots"] + 1
        ledger["hiding_advantage"] += (advantage - ledger["hiding_advantage"]) / slots
        lead = ledger["trusting_advantage"] - max(ledger["hiding_advantage"], 0.0)
        ledger["credit"] += ALLOWANCE / slots + max(lead, 0.0)
        if slot <= OPENING_SLOTS:
            ledger["credit"] = FIRST_CREDIT
        ledger["hiding"] = slot < OPENING_SLOTS or ledger["credit"] < TRIAL_CREDIT
    else:
        slots = ledger["trusting_slots"] = min(ledger["trusting_slots"] + 1, TRUSTING_MEMORY)
        ledger["trusting_advantage"] += (advantage - ledger["trusting_advantage"]) / slots
        # Hiding gets the benefit of the doubt, so it is tried again when little is known of it.
        rival = ledger["hiding_advantage"] + HIDING_OPTIMISM / math.sqrt(ledger["hiding_slots"])
        ledger["credit"] = min(ledger["credit"] + advantage - max(rival, 0.0), MOST_CREDIT)
        ledger["hiding"] = ledger["credit"] < 0
