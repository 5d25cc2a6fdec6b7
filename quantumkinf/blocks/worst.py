"""The state that is hardest for a given measurement on several copies."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from quantumkinf.arrays import Array
from quantumkinf.blocks.adversaries import Adversary
from quantumkinf.blocks.descent import THOROUGH, Effort
from quantumkinf.blocks.game import Game, new_game
from quantumkinf.blocks.laws import block_laws
from quantumkinf.blocks.limits import MAX_STARTS
from quantumkinf.blocks.setting import as_block_measurement, as_setting
from quantumkinf.errors import ConvergenceError
from quantumkinf.inputs import as_count
from quantumkinf.results import Result

_ROUND_OFF = 1e-9


@dataclass(frozen=True, repr=False, eq=False)
class WorstCase(Result):
    """A measurement's divergence per copy against the hardest state found, the `witness`.

    The witness attains `value`, so the true worst case is never higher. `status` says how far it
    can be trusted not to be lower: "exact", "global search" or "best local minimum".
    """

    value: float
    witness: Array
    copies: int
    against: str
    status: str
    k_inf: float
    half_space: "WorstCase | None"  #: for a slice or a list, the same measurement against all

    def __float__(self) -> float:
        return self.value

    def heading(self) -> str:
        return f"Worst case of a {self.copies}-copy measurement, in nats per copy"

    def table_columns(self) -> dict[str, Any]:
        rows = [self] if self.half_space is None else [self, self.half_space]
        names = "against", "value", "status", "k_inf"
        return {name: [getattr(row, name) for row in rows] for name in names}


def worst_case(
    measurement: Any,
    rho: Any,
    effect: Any,
    threshold: Any,
    copies: int | None = None,
    *,
    fixed: Any = None,
    alternatives: Any = None,
    starts: int = THOROUGH.starts,
) -> WorstCase:
    """The least KL(M(ρ^⊗n) ‖ M(σ^⊗n)) / n over the states σ with Tr σF ≥ threshold.

    `measurement` holds effects `(outcomes, d^n, d^n)`, whose size gives the default for `copies`.
    `fixed=[(observable, value), ...]` keeps σ to the slice with those means, and
    `alternatives=[states]` replaces the half-space by that list.

    The problem is not convex. Thousands of states are scanned, and Newton's method runs from up to
    `starts` of them. On the half-space they include the orbit, so the value never exceeds K_inf.
    """
    setting = as_setting(rho, effect, threshold)
    effort = Effort(as_count(starts, "starts", most=MAX_STARTS))
    effects, copies = as_block_measurement(measurement, setting.rho.dimension, copies)
    return worst_case_in(new_game(setting, copies, fixed, alternatives), effects, effort)


def worst_case_in(
    game: Game, effects: Array, effort: Effort = THOROUGH, hint: Array | None = None
) -> WorstCase:
    """`worst_case` for checked arguments; `hint` is a state that is known to be hard."""
    law = block_laws(effects, game.setting.rho.pick(None), game.copies)[0]
    hints = None if hint is None else hint[None]
    k_inf = game.setting.single_copy.value

    def against(adversary: Adversary | None, name: str, whole: WorstCase | None) -> WorstCase:
        if adversary is None:
            nothing = game.setting.single_copy.witness
            return WorstCase(np.inf, nothing, game.copies, name, "exact", k_inf, whole)
        values, states = adversary.reply(effects, law, effort, hints)
        status = adversary.status if 0 < values[0] < np.inf else "exact"
        value = float(values[0]) / game.copies
        return WorstCase(value, states[0], game.copies, name, status, k_inf, whole)

    whole = against(game.unrestricted, "the half-space", None)
    if whole.value > k_inf + _ROUND_OFF * (1 + k_inf):
        raise ConvergenceError(
            f"no state was found below {whole.value:.13g}, though K_inf is {k_inf:.13g}: the "
            "effects are too coarsely rounded for a threshold this close to the top eigenvalue"
        )
    return against(game.adversary, game.against, whole) if game.is_restricted else whole
