"""The instances on which claims about states are checked."""

from dataclasses import dataclass

import numpy as np

from quantumkinf.base.conversion import as_real
from quantumkinf.base.linear_algebra import Array, from_spectrum
from quantumkinf.base.observables import as_observable, spectral_laws
from quantumkinf.base.rounding import round_off
from quantumkinf.base.states import as_arms
from quantumkinf.base.types import ArmsLike, EffectLike
from quantumkinf.files import built_in_instance

#: The most arms in one case. More would make the time for an instance quadratic in its arms.
MOST_ARMS = 4


@dataclass(frozen=True, eq=False)
class Case:
    """One instance on which a claim about states is checked.

    Attributes
    ----------
    arms : ndarray
        Two or more states `(arms, d, d)`. The first two are `rho` and `sigma`.
    effect : ndarray
        The reward observable F, `(d, d)`.
    threshold : float
        The mean μ, in the units of F.
    seed : int
        Fixes whatever else a check draws, such as measurements, channels and policies.

    Examples
    --------
    >>> import numpy as np
    >>> from proofs_check import Case
    >>> case = Case(np.array([np.eye(2) / 2, np.diag([0.9, 0.1])]), np.diag([1.0, 0.0]), 0.9)
    >>> case.dimension, round(case.gap, 6), round(case.room, 6)
    (2, 0.4, 0.1)
    """

    arms: Array
    effect: Array
    threshold: float
    seed: int = 0

    @property
    def rho(self) -> Array:
        return self.arms[0]

    @property
    def sigma(self) -> Array:
        return self.arms[1]

    @property
    def dimension(self) -> int:
        return len(self.effect)

    @property
    def problem(self) -> tuple[Array, Array, float]:
        """The arguments of `k_inf` and `d_inf`."""
        return self.rho, self.effect, self.threshold

    @property
    def gap(self) -> float:
        """μ − Tr ρF."""
        return self.threshold - mean_of(self.rho, self.effect)

    @property
    def room(self) -> float:
        """f_max − μ."""
        return float(np.linalg.eigvalsh(self.effect)[-1]) - self.threshold

    @property
    def scale(self) -> float:
        """‖F‖."""
        return float(np.linalg.norm(self.effect, 2))

    def is_interior(self, share: float) -> bool:
        """Whether μ is more than `share` · ‖F‖ from both the mean and the top eigenvalue."""
        return min(self.gap, self.room) > share * self.scale

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)


def mean_of(state: Array, observable: Array) -> float:
    return float(np.vdot(observable, state).real)


def cases_of(arms: ArmsLike, effect: EffectLike, threshold: float | None = None) -> list[Case]:
    """A case for each arm as ρ, with the arms after it and the best one.

    The threshold defaults to the best mean.
    """
    states = as_arms(arms)
    observable = as_observable(effect, "effect", states.dimension)
    laws = spectral_laws(states, observable)
    threshold = laws.best_mean if threshold is None else as_real(threshold, "threshold")
    # Tolerances assume float64 round-off, so anything coarser is removed first.
    stack = from_spectrum(states.eigenvalues, states.eigenvectors)
    if abs(stack - states.matrices).max() <= round_off(states.dimension):
        stack = states.matrices
    if len(stack) == 1:
        stack = np.stack([stack[0], np.eye(states.dimension) / states.dimension])
    cases, best = [], laws.means.argmax()
    for first in range(len(states.matrices)):
        chosen = (first + np.arange(min(len(stack), MOST_ARMS))) % len(stack)
        if best not in chosen:
            chosen[-1] = best
        cases.append(Case(stack[chosen], observable.matrix, threshold))
    return cases


_BUILT_IN = built_in_instance()
#: The built-in instance, which is the example of Ng's paper: ρ = (I + 0.9X)/2, F = |0⟩⟨0| and μ =
#: 0.95.
BUILT_IN_CASE = Case(np.stack(list(_BUILT_IN.arms.values())), _BUILT_IN.effect, 0.95)
