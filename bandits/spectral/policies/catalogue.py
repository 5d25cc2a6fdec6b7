"""The built-in policies on spectral outcomes, by name."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from bandits.spectral.policies import imed, kernel, thompson, ucb
from bandits.spectral.policies.kernel import Select, State, Update, tally
from bandits.spectral.policies.thresholds import Threshold, kt_threshold
from bandits.spectral.policies.ucb import IndexRule
from quantumkinf.base.errors import InputError
from quantumkinf.base.linear_algebra import Array


class Family(NamedTuple):
    """Policies that differ only in their constants, and so share one compiled loop."""

    name: str
    select: Select
    update: Update
    fields: tuple[str, ...]


_INDEX = Family("index", ucb.select, kernel.update, ucb.FIELDS)
_IMED = Family("imed", imed.select, kernel.update, imed.FIELDS)
_THOMPSON = Family("thompson", thompson.select, tally, thompson.FIELDS)

#: The rule of each index policy, given the number of distinct eigenvalues.
INDEX_RULES: dict[str, Callable[[int], IndexRule]] = {
    "kl-ucb": lambda levels: IndexRule(kt_threshold(levels)),
    "kl-ucb-log": lambda levels: IndexRule(Threshold(log_log_time=1.0)),
    "kl-ucb-plus": lambda levels: IndexRule(Threshold(log_pulls=-1.0)),
    "kl-ucb-binary": lambda levels: IndexRule(Threshold(), ucb.BERNOULLI),
    "ucb1": lambda levels: IndexRule(Threshold(log_time=2.0), ucb.HOEFFDING),
}
_FAMILIES = dict.fromkeys(INDEX_RULES, _INDEX) | {"imed": _IMED, "thompson": _THOMPSON}
POLICIES = tuple(_FAMILIES)


def family_of(policy: str) -> Family:
    if policy not in POLICIES:
        raise InputError(f"policy {policy!r} is unknown; choose from {', '.join(POLICIES)}")
    return _FAMILIES[policy]


def new_state(policy: str, arms: int, losses: Array) -> State:
    """The state of a policy that has seen nothing."""
    levels = len(losses)
    return State(
        counts=np.zeros((arms, levels)),
        losses=losses,
        arms=_blank_records(family_of(policy), arms).copy(),
        scratch=np.zeros((2, max(levels, 2))),
        tied=np.zeros(arms, dtype=np.int64),
        rule=INDEX_RULES[policy](levels) if policy in INDEX_RULES else 0,
    )


@cache
def _blank_records(family: Family, arms: int) -> Array:
    records = np.zeros(arms, np.dtype([(name, float) for name in family.fields], align=True))
    if "floor" in family.fields:
        records["floor"] = kernel.UNTRIED
    return records
