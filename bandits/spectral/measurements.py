"""What a fixed measurement can learn about each arm."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bandits.spectral.bandit import Bandit, as_bandit
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.observables import as_measurement
from quantumkinf.base.results import Result
from quantumkinf.base.states import require_whole_states
from quantumkinf.base.types import ArmsLike, EffectLike, MeasurementLike
from quantumkinf.confusing_sets.menus import menu_constants


class BlindMeasurementWarning(UserWarning):
    """A fixed measurement cannot tell an arm from a state that is as good as the best."""


@dataclass(frozen=True, repr=False, eq=False)
class MeasurementConstants(Result):
    """What a fixed POVM M can learn about each arm; the result of `measurement_constants`.

    Attributes
    ----------
    name, gap, k_inf
        Each arm's name, its gap to the best mean, and its K_inf in nats.
    information
        For each arm, min KL(M(ρ)‖M(σ)) over the states σ that reach the best mean, in nats. It is
        at most K_inf, and 0 for a best arm.
    blind
        For each arm that is not best, whether such a state gives exactly the arm's outcome law.
    constant
        Σ gap / information, which takes the place of the single-copy constant; inf if M is blind.

    Examples
    --------
    >>> import numpy as np
    >>> from bandits import spectral
    >>> arms, effect = [np.diag([0.5, 0.5]), np.diag([0.9, 0.1])], np.diag([1, 0])
    >>> x_basis = spectral.tilted_basis(effect, angle=np.pi / 2)
    >>> spectral.measurement_constants(arms, effect, x_basis).blind.tolist()
    [True, False]
    """

    name: list[str] | list[int]
    gap: Array
    k_inf: Array
    information: Array
    blind: Array
    constant: float

    columns: ClassVar[tuple[str, ...]] = ("name", "gap", "k_inf", "information", "blind")

    def heading(self) -> str:
        return f"Regret constant of this measurement: {self.constant:.10g}"


def measurement_constants(
    arms: ArmsLike, effect: EffectLike, measurement: MeasurementLike
) -> MeasurementConstants:
    """The regret constant of the policies that always measure one POVM M.

    It is Σ gap / min KL(M(ρ)‖M(σ)), where σ ranges over the states that reach the best mean.
    This is `menu_constants` for a menu of one setting.

    Parameters
    ----------
    arms
        States of dimension d, in a sequence or by name.
    effect
        The reward observable, `(d, d)`.
    measurement
        The effects of M, `(outcomes, d, d)`.

    Returns
    -------
    MeasurementConstants
        The `constant`, and each arm's `information` and whether M is `blind` to it.

    Raises
    ------
    InputError
        If an argument is not valid, or the dimensions differ.

    Examples
    --------
    >>> import numpy as np
    >>> from bandits import spectral
    >>> arms, effect = [[[0.5, 0.45], [0.45, 0.5]], np.diag([0.95, 0.05])], np.diag([1, 0])
    >>> found = spectral.measurement_constants(arms, effect, spectral.complete_povm(effect))
    >>> round(found.constant, 3)
    1.337
    """
    return constants_of(as_bandit(arms, effect), measurement)


def constants_of(bandit: Bandit, measurement: MeasurementLike) -> MeasurementConstants:
    require_whole_states(bandit.states, "arms")
    effects = as_measurement(measurement, "measurement", bandit.states.dimension)
    found = menu_constants(bandit.states, bandit.observable, [effects])
    gaps = bandit.spectrum.gaps
    information = np.array([rate.value for rate in found.rates.values()])
    blind = (gaps > 0) & (information == 0)
    return MeasurementConstants(
        bandit.names, gaps, bandit.k_inf, information, blind, found.constant
    )
