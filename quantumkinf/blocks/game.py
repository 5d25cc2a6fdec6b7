"""The checked arguments of a many-copy game, and the adversaries that they define."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from quantumkinf.arrays import Array
from quantumkinf.blocks.adversaries import Adversary, ListAdversary, RegionAdversary
from quantumkinf.blocks.limits import MAX_STATE_DIMENSION
from quantumkinf.blocks.orbits import orbit_of
from quantumkinf.blocks.region import Region, half_space_region
from quantumkinf.blocks.setting import Setting
from quantumkinf.blocks.slices import sliced
from quantumkinf.errors import InputError
from quantumkinf.inputs import as_arms, as_observable, as_real
from quantumkinf.limits import check_dimension


class Game(NamedTuple):
    """`adversary` is the one asked for; `unrestricted` has the whole half-space, if not empty."""

    setting: Setting
    copies: int
    against: str
    adversary: Adversary | None
    unrestricted: Adversary | None

    @property
    def is_restricted(self) -> bool:
        return self.against != "the half-space"


def new_game(setting: Setting, copies: int, fixed: Any, alternatives: Any) -> Game:
    """Check the restriction, if there is one, and set up the adversaries."""
    dimension = setting.rho.dimension
    check_dimension(dimension, "rho", MAX_STATE_DIMENSION)
    zeros = as_fixed(fixed, dimension)
    if alternatives is not None and len(zeros):
        raise InputError("give either fixed or alternatives, not both")
    unrestricted = _whole_half_space(setting, copies)
    if alternatives is not None:
        states = as_arms(alternatives, "alternatives")
        if states.dimension != dimension:
            raise InputError(f"alternatives have dimension {states.dimension}, rho {dimension}")
        return Game(setting, copies, "a list", ListAdversary(states, copies), unrestricted)
    if len(zeros):
        misses = abs(np.einsum("zij,ji->z", zeros, setting.rho.matrices))
        holds_rho = setting.inside and misses.max() <= setting.rho.tolerance
        adversary = unrestricted if holds_rho else _roaming(_slice_region(setting, zeros), copies)
        return Game(setting, copies, "a slice", adversary, unrestricted)
    return Game(setting, copies, "the half-space", unrestricted, unrestricted)


def _slice_region(setting: Setting, zeros: Array) -> Region:
    """The states of the half-space in which each of `zeros` has mean zero."""
    region = None if setting.empty else sliced(half_space_region(setting), zeros)
    if region is None:
        raise InputError(
            "the slice is empty: no state has the fixed values and a mean reward of at least "
            f"{setting.threshold:.13g}"
        )
    return region


def _whole_half_space(setting: Setting, copies: int) -> Adversary | None:
    if setting.empty:
        return None
    if setting.inside:
        return ListAdversary(setting.rho.pick(None), copies)
    landmarks = orbit_of(setting).landmarks(copies) if setting.solvable else None
    return _roaming(half_space_region(setting), copies, landmarks)


def _roaming(region: Region, copies: int, landmarks: Array | None = None) -> Adversary:
    if region.freedom:
        return RegionAdversary(region, copies, landmarks)
    return ListAdversary(as_arms(region.states(region.centre[None])), copies)


def as_fixed(fixed: Any, dimension: int) -> Array:
    """For each pair (O, v), the observable O − vI, scaled to a norm of at most one."""
    usage = "fixed must be a list of (observable, value) pairs, such as [(Y, 0.0)]"
    if fixed is not None and not isinstance(fixed, Iterable):
        raise InputError(usage)
    zeros = []
    for index, pair in enumerate(() if fixed is None else fixed):
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            raise InputError(usage)
        observable = as_observable(pair[0], f"the observable of fixed[{index}]", dimension)
        value = as_real(pair[1], f"the value of fixed[{index}]")
        size = observable.norm + abs(value)
        zeros.append((observable.matrix - value * np.eye(dimension)) / (size or 1))
    return np.array(zeros)
