"""`link-model` as an agent that Python drives slot by slot."""

from functools import cached_property
from typing import Any

import numpy as np
from numba import types
from numba.experimental import structref

from bandits.experiments.compiling import compiled
from bandits.qdn.link_model.mind import SLOT, Mind, new_mind, select, update
from bandits.qdn.routes import Allocation, Integers, Routes
from quantumkinf.errors import InputError


@structref.register
class _HandleType(types.StructRef):
    pass


class _Handle(structref.StructRefProxy):
    """A `Mind` kept in numba's own form; converting its arrays would cost five slots a call."""


structref.define_proxy(_Handle, _HandleType, ["mind"])


def _new_handle(mind: Mind) -> _Handle:
    return _Handle(mind)


def _select(handle: Any, state: int) -> tuple[int, Integers]:
    mind = handle.mind
    if not 0 <= state < len(mind.planner.appraised) or mind.turn[SLOT] >= len(mind.draws):
        raise InputError("the state is not one of the network's, or the horizon has passed")
    return select(mind, state)


def _update(handle: Any, success: bool, attacked: bool) -> None:
    update(handle.mind, success, attacked)


new_handle = compiled(_new_handle, "link_model_handle")
select_by_handle = compiled(_select, "link_model_select")
update_by_handle = compiled(_update, "link_model_update")


class LinkModel:
    """Learns each link once, forecasts attacks, and hides from an attacker that outwits it."""

    def __init__(self, routes: Routes, horizon: int, rng: np.random.Generator) -> None:
        self.mind = new_mind(routes, horizon, rng)
        self.probabilities = self.mind.probabilities

    def select(self, state: int) -> tuple[int, Allocation]:
        path, allocation = select_by_handle(self._handle, state)
        return path, tuple(allocation.tolist())

    def update(self, success: bool, attacked: bool) -> None:
        update_by_handle(self._handle, bool(success), bool(attacked))

    @cached_property
    def _handle(self) -> _Handle:
        return new_handle(self.mind)

    def __getstate__(self) -> dict[str, Any]:
        return {"mind": self.mind, "probabilities": self.probabilities}
