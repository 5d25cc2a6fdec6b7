"""A scenario as a Gymnasium environment. It needs the extra `gym`."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from bandits.qdn.attackers import Informed
from bandits.qdn.episode import Episode, start_episode
from bandits.qdn.routes import Integers
from bandits.qdn.scenario import Scenario
from bandits.qdn.scenario_file import load_scenario
from quantumkinf.base.errors import InputError, require_extra

require_extra("gym", "gymnasium")

import gymnasium  # noqa: E402

ENVIRONMENT_ID = "quantumkinf/Routing-v0"


class RoutingEnv(gymnasium.Env):
    """One run of a scenario as an episode, under the same rules as in `simulate`.

    An action is the path's index, followed by the channels beyond the first for each link of the
    longest path. Every action is allowed: each link in turn gets what it asks for or what is left,
    and a closed path earns nothing. The observation is the index of the coming slot's state, and
    whether the last slot gave a pair and whether it was attacked. The reward is 1 for a pair and 0
    otherwise. The episode is truncated at the horizon.

    `info` has the `allocation` played and its `expected_reward`, which is the `reward` of
    `simulate`. That is for evaluation: the agents of `simulate` never see it.

    Parameters
    ----------
    scenario : Scenario, str or path
        A scenario, one of `SCENARIOS`, or a scenario file.

    Raises
    ------
    InputError
        For an `Informed` attacker, since an action has no probabilities to show it.

    Examples
    --------
    >>> import gymnasium
    >>> from bandits.qdn import environment
    >>> env = gymnasium.make("quantumkinf/Routing-v0", scenario="adaptive")
    >>> observation, info = env.reset(seed=0)
    >>> observation, reward, terminated, truncated, info = env.step([2, 5, 4, 5])
    >>> info["allocation"], round(info["expected_reward"], 4)
    ((6, 5, 6), 0.9656)
    """

    def __init__(self, scenario: Scenario | str | os.PathLike[str] = "all-busy") -> None:
        self.scenario = scenario if isinstance(scenario, Scenario) else load_scenario(scenario)
        if isinstance(self.scenario.attacker, Informed):
            raise InputError("an Informed attacker needs the agent's probabilities: use simulate")
        self.routes = routes = self.scenario.network.routes
        most_channels = routes.channels.max(axis=(0, 1)).clip(min=1)
        self.action_space = gymnasium.spaces.MultiDiscrete([routes.path_count, *most_channels])
        self.observation_space = gymnasium.spaces.MultiDiscrete([routes.state_count, 2, 2])
        self._episode: Episode | None = None
        self._slot = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Integers, dict[str, Any]]:
        """Start a run, and return its first observation."""
        super().reset(seed=seed)
        self._episode, self._slot = start_episode(self.scenario, *self.np_random.spawn(2)), 0
        return np.array([self._episode.trace.states[0], 0, 0]), {}

    def step(self, action: Sequence[int]) -> tuple[Integers, float, bool, bool, dict[str, Any]]:
        """Play one slot."""
        slot, horizon = self._slot, self.scenario.horizon
        if self._episode is None or slot == horizon:
            raise InputError("call reset first: no run has started, or its horizon has passed")
        if not self.action_space.contains(np.asarray(action)):
            raise InputError(f"the action must be in {self.action_space}, found {action!r:.60}")
        play_slot, attacker, rates, trace = self._episode
        path, *extra = np.asarray(action).tolist()
        state, law = trace.states[slot], np.zeros(self.routes.path_count)
        wanted = [1 + count for count in extra]
        is_open = self.routes.is_open[state, path]
        allocation = self.routes.cut_to_fit(state, path, wanted) if is_open else ()
        success, attacked = play_slot(attacker, rates, trace, slot, path, allocation, law)
        self._slot += 1
        observation = np.array([trace.states[min(slot + 1, horizon - 1)], success, attacked])
        info = {"allocation": allocation, "expected_reward": float(trace.rewards[slot])}
        return observation, float(success), False, self._slot == horizon, info


gymnasium.register(ENVIRONMENT_ID, entry_point=f"{__name__}:RoutingEnv")
