"""What `search` is asked: one arm, a threshold, and perhaps a slice or a list of rivals."""

from typing import NamedTuple

import numpy as np

from quantumkinf.base.errors import InputError
from quantumkinf.base.limits import check_dimension
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.numbers import parse_number
from quantumkinf.base.observables import spectral_laws
from quantumkinf.base.states import as_arms
from quantumkinf.blocks.regions import qubit_frame
from quantumkinf.blocks.setting import MAX_STATE_DIMENSION, as_setting
from quantumkinf.confusing_sets.k_inf import k_inf
from quantumkinf.files import Instance, read_observable


class Question(NamedTuple):
    arm: str
    problem: tuple[Array, Array, float]  #: rho, effect and threshold
    restriction: str | None = None  #: in words
    fixed: list[tuple[Array, complex]] | None = None
    alternatives: list[Array] | None = None


def pose(
    instance: Instance,
    arm: str | None,
    threshold: float | None,
    fixed: tuple[str, ...],
    rivals: tuple[str, ...],
) -> Question:
    """Read the options, and fill in what they leave open."""
    check_dimension(len(instance.effect), "for a search, each arm", MAX_STATE_DIMENSION)
    if fixed and rivals:
        raise InputError("give either --fixed or --alternative, not both")
    if threshold is None:
        threshold = instance.threshold
    if threshold is None:
        threshold = spectral_laws(instance.arms, instance.effect).best_mean
    arm = _costliest(instance, threshold) if arm is None else arm
    problem = instance.arm(arm), instance.effect, threshold
    if rivals:
        states = [instance.arm(name) for name in rivals]
        return Question(arm, problem, f"the list {', '.join(rivals)}", alternatives=states)
    if fixed:
        return Question(arm, problem, f"the slice {', '.join(fixed)}", list(map(_pair, fixed)))
    if len(instance.effect) == 2 and (setting := as_setting(*problem)).solvable:
        normal = qubit_frame(setting)[1]
        return Question(arm, problem, "the plane of the arm and the reward", [(normal, 0)])
    return Question(arm, problem)


def _costliest(instance: Instance, threshold: float) -> str:
    """The arm with the greatest gap / K_inf, or the first that is below the threshold."""
    arms = as_arms(instance.arms)
    gaps = threshold - np.einsum("aij,ji->a", arms.matrices, instance.effect).real
    values = k_inf(arms, instance.effect, threshold).value
    costs = np.divide(gaps, values, out=np.full(len(gaps), -1.0), where=values > 0)
    return list(instance.arms)[costs.argmax()]


def _pair(text: str) -> tuple[Array, complex]:
    observable, _, number = text.rpartition("=")
    value = parse_number(number.strip())
    if not observable.strip() or value is None:
        raise InputError(f'--fixed must be an observable and its mean, such as "Y=0", not {text!r}')
    return read_observable(observable.strip()), value
