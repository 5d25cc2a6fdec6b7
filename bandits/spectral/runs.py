"""One run of one policy, as the task that the experiment runner calls, stores and sends away."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bandits.experiments.tasks import run_generator
from bandits.spectral.bandit import Bandit, as_bandit
from bandits.spectral.loop import Schedule, new_log, record_pulls, run_policy
from bandits.spectral.policies.interface import Policy
from bandits.spectral.python_loop import PolicyFactory, run_python_policy
from bandits.spectral.sampling import Source, as_source
from quantumkinf.base.linear_algebra import Array
from quantumkinf.base.types import ArmsLike, EffectLike


@dataclass(frozen=True)
class RandomInstance:
    """Arms that are drawn afresh for each run."""

    draw_arms: Callable[[np.random.Generator], ArmsLike]
    effect: EffectLike

    def draw(self, rng: np.random.Generator) -> Bandit:
        """The instance of the run whose generator is `rng`, which is the same for every policy."""
        return as_bandit(self.draw_arms(rng.spawn(1)[0]), self.effect)


@dataclass(frozen=True)
class Run:
    """A function from a run's generator to its regret and pulls."""

    policy: Policy | PolicyFactory
    instance: Bandit | RandomInstance
    schedule: Schedule
    #: Where the arms of the result's axes `arm` and `tracked` are among the instance's own. In a
    #: sweep an axis may have arms that this instance lacks; their place is `NO_ARM`.
    arms: Array
    tracked: Array

    def __call__(self, rng: np.random.Generator) -> dict[str, Array]:
        if isinstance(self.instance, RandomInstance):
            return replace(self, instance=self.instance.draw(rng))(rng)
        log = new_log(self.schedule.times, self._gaps, self.tracked)
        if isinstance(self.policy, Policy):
            ending = run_policy(self.policy, self._source, self.schedule, log, rng)
            if ending.stopped:
                record_pulls(
                    log, ending.answer, ending.rounds, self.schedule.horizon - ending.rounds
                )
        else:
            run_python_policy(self.policy, self.instance, self.schedule, log, rng)
        return {
            "regret": log.regret,
            "pulls": log.pulls[self.arms],
            "tracked_pulls": log.tracked_pulls,
        }

    def prepare(self) -> None:
        """Fill the cache of compiled code, and report a function that cannot be compiled."""
        if isinstance(self.policy, Policy):
            replace(self, schedule=self.schedule._replace(times=self.schedule.times[:1]))(
                run_generator(0, 0)
            )

    @cached_property
    def _gaps(self) -> Array:
        """With a last arm, never pulled, that stands for every arm which this instance lacks."""
        assert isinstance(self.instance, Bandit)
        return np.append(self.instance.spectrum.gaps, 0)

    @cached_property
    def _source(self) -> Source:
        assert isinstance(self.instance, Bandit)
        return as_source(self.instance.spectrum.laws, self.instance.spectrum.values)
