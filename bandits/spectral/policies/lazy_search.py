"""Finding the arm of least score while computing as few scores as possible.

KL-UCB, UCB1 and IMED all pull the arm of least score. The score of an arm that is not being pulled
is convex and non-increasing in one quantity, called the position: the round for an index policy,
and the best mean loss for IMED. So the tangent taken when the score was last computed stays below
the score, and an arm whose tangent is above another arm's score cannot be chosen.

With K arms in the hundreds, two further steps keep a choice from costing K operations.

- The arms are cut into √K blocks. Each block keeps one line below all its arms' tangents, and is
  opened only when that line is the lowest.
- Arms with equal counts have equal scores. They form a group, of which only the head is searched.
  If the head is chosen, a member of the group is picked uniformly at random.
"""

from collections.abc import Callable
from functools import lru_cache
from math import inf, isqrt
from typing import Any, NamedTuple

import numpy as np

from bandits.spectral.policies.interface import (
    NO_ARM,
    Setting,
    inlined,
    kernel,
    new_records,
    totals,
)
from quantumkinf.base.linear_algebra import Array

#: The line `floor` − `rate` · (position − `anchor`), and the least mean loss, of an arm or a block.
_LINE = ("floor", "rate", "anchor", "mean")
#: An arm also has its `pulls`, their total `loss`, and its `score`, which is exact at `anchor`.
_FIELDS = (*_LINE, "pulls", "loss", "score")
#: Scores that agree to this relative accuracy are tied.
TIE = 1e-12
#: The score of an arm that has not been pulled yet, which is below every other.
UNTRIED = -1e9
#: Larger than every score, yet safe to compute with.
FAR = 1e120
#: If this many scores do not settle the choice, all the arms that may be tied are listed.
_MOST_SCANS = 8
#: With fewer arms than this, one pass over all of them is faster than blocks and groups.
_MANY_ARMS = 48
#: The rows of `links`: an arm's head, the next member of its group, the size of the group that
#: it heads, the hash of its counts, and a list of tied arms.
_HEAD, _NEXT, _SIZE, _HASH, _TIED = range(5)
#: The table of hashes is this much larger than the number of groups, so that few of them collide.
_SLOTS_PER_ARM = 16
#: The multiplier and the modulus of the hash of an arm's counts.
_HASH_FACTOR, _HASH_MASK = 1_000_003, 2**40 - 1


class SearchState(NamedTuple):
    """The state of a policy that pulls the arm of least score."""

    counts: Array  #: (arms, L)
    losses: Array  #: (L,)
    arms: Array  #: a record for each arm
    blocks: Array  #: a record for each block
    block_size: int
    links: Array  #: (5, arms)
    #: For each hash of counts, an arm that may have it. It is empty if no groups are formed.
    by_hash: Array
    scratch: Array  #: (2, max(L, 2)) working space for a score
    parameters: Any  #: the policy's own


#: refresh(state, arm, position) computes an arm's score and tangent.
Refresh = Callable[[SearchState, int, float], None]


def new_search(setting: Setting, parameters: Any, fields: tuple[str, ...] = ()) -> SearchState:
    """The state before any pull. `fields` are those that the policy adds to each arm's record."""
    arms, levels = setting.arms, len(setting.values)
    size = isqrt(arms) + 1 if arms >= _MANY_ARMS else arms
    # The order within a group depends on the history, which a `Learner` does not save.
    grouped = arms >= _MANY_ARMS and not setting.stepwise
    records, blocks, links = _untried(arms, size, grouped, fields)
    return SearchState(
        counts=np.zeros((arms, levels)),
        losses=setting.losses,
        arms=_copied(records),
        blocks=_copied(blocks),
        block_size=size,
        links=links.copy(),
        by_hash=np.zeros(_SLOTS_PER_ARM * arms + 1 if grouped else 0, dtype=np.int64),
        scratch=np.zeros((2, max(levels, 2))),
        parameters=parameters,
    )


def _copied(records: Array) -> Array:
    """`records.copy()` goes field by field, which takes several times as long."""
    return np.frombuffer(bytearray(records.tobytes()), records.dtype)


@lru_cache(maxsize=8)
def _untried(
    arms: int, block_size: int, grouped: bool, fields: tuple[str, ...]
) -> tuple[Array, Array, Array]:
    """The records, blocks and links before any pull. Copying them is faster than filling them."""
    records = new_records(arms, _FIELDS + fields)
    blocks = new_records(-(-arms // block_size), _LINE)
    for lines in records, blocks:
        lines["floor"], lines["mean"] = UNTRIED, 1.0
    links = np.zeros((5, arms), dtype=np.int64)
    if grouped:  # At first all the arms are one group, whose head is arm 0.
        links[_NEXT], links[_SIZE, 0] = np.append(np.arange(1, arms), NO_ARM), arms
        records["floor"][1:] = FAR
    else:
        links[_HEAD], links[_NEXT], links[_SIZE] = np.arange(arms), NO_ARM, 1
    return records, blocks, links


@inlined
def update(state: SearchState, arm: int, rng: np.random.Generator) -> None:
    """Take in an arm's new counts. Its tangent no longer holds."""
    grouped = len(state.by_hash) > 0
    if grouped:
        _leave_group(state, arm)
    record = state.arms[arm]
    pulls, loss = totals(state.counts, state.losses, arm)
    record["pulls"], record["loss"], record["mean"] = pulls, loss, loss / pulls if pulls else 1.0
    if grouped and _join_group(state, arm):
        record["floor"], record["rate"] = FAR, 0.0
    else:
        record["floor"] = -inf
        state.blocks[block_of(state, arm)]["floor"] = -inf


@inlined
def block_of(state: SearchState, arm: int) -> int:
    return arm // state.block_size if len(state.blocks) > 1 else 0


@inlined
def arms_of(state: SearchState, block: int) -> tuple[int, int]:
    """The first arm of a block, and the one after its last."""
    return block * state.block_size, min((block + 1) * state.block_size, len(state.arms))


@inlined
def set_tangent(record: np.void, score: float, rate: float, anchor: float) -> None:
    record["score"] = score
    record["floor"] = score
    record["rate"] = rate
    record["anchor"] = anchor


@inlined
def least_score(
    state: SearchState,
    position: float,
    refresh: Refresh,
    ceiling: Callable[[SearchState, int, float], float],
    rng: np.random.Generator,
) -> tuple[int, float, float]:
    """The arm of least score, a level below all other scores, and the highest tangent rate.

    `ceiling` is a cheap bound above an arm's score. The level is −FAR if there was a tie.
    """
    arm, settled, level, rate = 0, False, -FAR, 0.0
    for _ in range(_MOST_SCANS):
        arm, in_block, elsewhere, rate = _scan(state, position)
        level = min(in_block, elsewhere)
        level -= 4 * TIE * abs(level)
        settled = ceiling(state, arm, position) < level
        if settled:
            break
        record = state.arms[arm]
        was_exact = record["anchor"] == position and record["floor"] == record["score"]
        if not was_exact:
            refresh(state, arm, position)
            line = state.blocks[block_of(state, arm)]
            line["floor"] = min(in_block, record["score"])
            line["rate"] = max(line["rate"], record["rate"])
        settled = record["score"] < level
        if settled or was_exact:
            break
    if settled and state.links[_SIZE, arm] == 1:
        return arm, level, rate
    state.links[_TIED, 0], tied = arm, state.links[_SIZE, arm]
    if not settled:
        tied = _collect_ties(state, arm, position, refresh)
    return _member(state.links, int(rng.random() * tied) if tied > 1 else 0), -FAR, 0.0


@inlined
def _scan(state: SearchState, position: float) -> tuple[int, float, float, float]:
    """The arm with the lowest tangent, levels below the others in its block and below the other
    blocks, and the highest rate."""
    while True:
        block, others, highest_rate = 0, FAR, 0.0
        if len(state.blocks) > 1:
            block, _, others, highest_rate = _lowest_line(
                state.blocks, 0, len(state.blocks), position, 0.0
            )
        first, end = arms_of(state, block)
        arm, lowest, next_lowest, rate = _lowest_line(state.arms, first, end, position, -inf)
        line = state.blocks[block]
        line["floor"], line["rate"], line["anchor"] = lowest, rate, position
        if lowest <= others:
            return arm, next_lowest, others, max(rate, highest_rate)


@inlined
def _lowest_line(
    lines: np.ndarray, first: int, end: int, position: float, least_shift: float
) -> tuple[int, float, float, float]:
    """The lowest of some lines, its height, the next lowest height, and the highest rate.

    A block's line has the highest rate of its arms, so left of its anchor it must not rise: its
    `least_shift` is 0.
    """
    best, lowest, next_lowest, rate = first, FAR, FAR, 0.0
    for place in range(first, end):
        line = lines[np.uint64(place)]  # Unsigned, so that no negative index is checked for.
        # Unlike `min` and `max`, which look for NaN, each comparison here is one instruction.
        shift = position - line["anchor"]
        height = line["floor"] - line["rate"] * (shift if shift > least_shift else least_shift)
        rate = rate if rate > line["rate"] else line["rate"]
        higher = lowest if lowest > height else height
        next_lowest = next_lowest if next_lowest < higher else higher
        best = place if height < lowest else best
        lowest = lowest if lowest < height else height
    return best, lowest, next_lowest, rate


@kernel
def _collect_ties(state: SearchState, best: int, position: float, refresh: Refresh) -> int:
    """List the heads of least score, given the exact score of `best`; returns their members."""
    least, heads, members = state.arms[best]["score"], 0, 0
    slack = TIE * abs(least)
    for arm in range(len(state.arms)):
        record = state.arms[arm]
        if record["floor"] - record["rate"] * (position - record["anchor"]) > least + slack:
            continue
        if _same_counts(state.counts, arm, best):
            state.arms[arm] = state.arms[best]
        else:
            refresh(state, arm, position)
        if record["score"] < least - slack:
            best, least, heads, members = arm, record["score"], 0, 0
            slack = TIE * abs(least)
        if record["score"] <= least + slack:
            state.links[_TIED, heads] = arm
            heads, members = heads + 1, members + state.links[_SIZE, arm]
    return members


@inlined
def _member(links: Array, place: int) -> int:
    """The arm at `place` among the members of the listed groups."""
    listed = 0
    while place >= links[_SIZE, links[_TIED, listed]]:
        place -= links[_SIZE, links[_TIED, listed]]
        listed += 1
    head = before = arm = links[_TIED, listed]
    for _ in range(place):
        before, arm = arm, links[_NEXT, arm]
    if before != head:  # Next to the head, the arm is found at once when it leaves the group.
        links[_NEXT, before], links[_NEXT, arm] = links[_NEXT, arm], links[_NEXT, head]
        links[_NEXT, head] = arm
    return arm


@inlined
def _leave_group(state: SearchState, arm: int) -> None:
    """Make `arm` a group of its own. If it was a head, the next member takes over its tangent."""
    links = state.links
    head, successor = links[_HEAD, arm], links[_NEXT, arm]
    if head != arm:
        before = head
        while links[_NEXT, before] != arm:
            before = links[_NEXT, before]
        links[_NEXT, before] = successor
        links[_SIZE, head] -= 1
        state.by_hash[links[_HASH, arm]] = head
    elif successor != NO_ARM:
        state.arms[successor] = state.arms[arm]
        state.blocks[block_of(state, successor)]["floor"] = -inf
        links[_SIZE, successor] = links[_SIZE, arm] - 1
        state.by_hash[links[_HASH, arm]] = member = successor
        while member != NO_ARM:
            links[_HEAD, member] = successor
            member = links[_NEXT, member]
    links[_HEAD, arm], links[_NEXT, arm], links[_SIZE, arm] = arm, NO_ARM, 1


@inlined
def _join_group(state: SearchState, arm: int) -> bool:
    """Put `arm` in a group with its counts, if one is found. Missing one costs only time."""
    key, links = 0, state.links
    for level in range(len(state.losses)):
        key = (key * _HASH_FACTOR + int(state.counts[arm, level])) & _HASH_MASK
    slot = links[_HASH, arm] = key % len(state.by_hash)
    head = links[_HEAD, state.by_hash[slot]]
    state.by_hash[slot] = arm
    if head == arm or not _same_counts(state.counts, arm, head):
        return False
    links[_HEAD, arm], links[_NEXT, arm] = head, links[_NEXT, head]
    links[_NEXT, head] = arm
    links[_SIZE, head] += 1
    return True


@inlined
def _same_counts(counts: np.ndarray, one: int, other: int) -> bool:
    for level in range(counts.shape[1]):  # noqa: SIM110 (numba cannot compile `all` of a generator)
        if counts[one, level] != counts[other, level]:
            return False
    return True
